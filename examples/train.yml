# Trains on your own code, waits for room, and resumes from a checkpoint after an interruption.
# Arguments after -- reach the script: berth apply -f train.yml -- --epochs 3
type: task
name: train
python: "3.12"
repos:
  - ..
env:
  - HF_TOKEN=${{ secrets.hf_token }}
checkpoint: ckpt/ # follows the run from host to host
outputs: [model/] # berth download train
commands:
  - uv pip install -r requirements.txt
  - python train.py --resume-from ckpt/ ${{ run.args }}
resources:
  gpu: 40GB..:1
  shm_size: 16GB
priority: 50
retry:
  on_events: [no-capacity, interruption] # a bug in the code is not run again
  duration: off
max_duration: 24h
stop_duration: 2m # time to write a last checkpoint
