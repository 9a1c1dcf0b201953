type: fleet
nodes: {min: 1, target: 2, max: 4}
blocks: 4
resources: {gpu: 0}
idle_duration: 1d
max_hourly_spend: 20
spot_policy: spot
min_cuda: 13
