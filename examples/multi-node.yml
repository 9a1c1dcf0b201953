# Two nodes of eight GPUs, placed all at once on a fleet with placement: cluster.
type: task
name: multi-node
python: "3.12"
nodes: 2
repos:
  - ..
commands:
  - uv pip install -r requirements.txt
  - >-
    torchrun
    --nnodes "$BERTH_NODES_NUM"
    --node-rank "$BERTH_NODE_RANK"
    --nproc-per-node "$BERTH_GPUS_PER_NODE"
    --master-addr "$BERTH_MASTER_NODE_IP"
    --master-port "$BERTH_MASTER_PORT"
    train.py
resources:
  gpu: H100:8
  shm_size: 32GB
retry: no-capacity
