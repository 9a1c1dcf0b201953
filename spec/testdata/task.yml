type: task
name: every-key
priority: 7
image: ghcr.io/team/train:v2
privileged: true
user: "1000:1000"
registry_auth: {username: "${{ env.LOGIN }}", password: "${{ secrets.registry }}"}
entrypoint: /bin/sh -c
shell: bash
working_dir: /srv
env: {LOGIN: robot, EMPTY: "", BARE: null, TEXT: "größe: 😀 <a> \n\tb "}
volumes: ["/a:/b", {instance_path: "/c:d", path: /e, optional: true}, "data:/f", {name: [eu, "us-${{ dstack.node_rank }}"], path: /g}]
files: [a.py, "b:~/c", {local_path: d, path: /e, upload: 0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef}]
repos: [{url: "git@example.com:team/repo.git", branch: main, hash: abc123, path: /repo, if_exists: skip}]
single_branch: false
commands: ["true", "echo a\necho b", "null"]
ports: [8080, "80:22", "*:6006"]
nodes: 2
resources:
  cpu: arm:4..
  memory: 512MB..1.5TB
  shm_size: 8GB
  disk: ..200
  gpu: {vendor: nvidia, name: [a100, h100], count: 2..8, memory: 40GB.., total_memory: 160GB.., compute_capability: 8.0}
fleets: [lab, main/cloud]
instances: [lab-0, {hostname: 192.0.2.1}, {fleet: lab, instance: 0}]
retry: {on_events: [error], duration: 0, max_attempts: 3}
max_duration: 1h30m
stop_duration: 0
idle_duration: off
rent_after: 30m
creation_policy: reuse
utilization_policy: {min_gpu_utilization: 0, time_window: 5m}
startup_order: workers-first
stop_criteria: master-done
schedule: {cron: ["*/5 * * * *", "@daily"]}
backends: [aws, vastai]
regions: [EU-RO-1]
availability_zones: [eu-west-1a]
instance_types: [p5.48xlarge, "12345"]
spot_policy: auto
max_price: 2.5
tags: {team: vision, "true": "null"}
offer_order: price
min_reliability: 0
min_score: 10
min_download_mbps: 200
min_cuda: 12.4
dependable_reliability: 0.95
dependable_download_mbps: 0
backend_options: [{type: vastai, offer_order: score, min_reliability: 0.99}]
