# A disk that outlives machines. A run mounts it with `volumes: [checkpoints:/checkpoints]`, and then rents in its zone.
type: volume
name: checkpoints
backend: aws
region: us-east-1
size: 500GB
