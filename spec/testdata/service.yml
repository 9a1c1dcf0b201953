type: service
python: "3.10"
nvcc: true
commands: [serve]
env: [KEY=k]
port: 8000
replicas: 3
model: {name: team/model, prefix: /api/v1}
auth: false
strip_prefix: false
probes:
  - url: /health?key=${{ env.KEY }}
    method: post
    headers: [{name: X-Key, value: "${{ secrets.key }}"}]
    body: "{}"
    timeout: 0.5s
    interval: 1m
    ready_after: 2
    until_ready: true
  - {}
