type: volume
name: data
backend: runpod
region: EU-RO-1
volume_id: agv6w2qcg7
