# A Ray cluster whose head needs no GPU. It is given back after eight hours.
type: task
name: ray
python: "3.12"
startup_order: master-first
max_duration: 8h
retry: no-capacity
groups:
  - name: head
    resources:
      cpu: 4..
    commands:
      - uv pip install "ray[default]"
      - ray start --head --port 6379 --block
    ports:
      - 8265
  - name: workers
    nodes: 2
    resources:
      gpu: 4
    commands:
      - uv pip install "ray[default]"
      - ray start --address ${{ groups[0].nodes[0].IP_ADDRESS }}:6379 --block
