# Rents up to four machines as runs need them, from backends that server.yml lists.
type: fleet
name: cloud
nodes: 0..4
backends: [runpod, vastai, lambda]
resources:
  gpu: 24GB..
idle_duration: 10m
max_price: 3
max_hourly_spend: 8
min_download_mbps: 300
min_cuda: 12.4
