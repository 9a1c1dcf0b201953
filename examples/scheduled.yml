# Runs each weekday at 02:00 UTC. It waits half an hour for your own machines before it rents one.
type: task
name: nightly-eval
python: "3.12"
repos:
  - ..
commands:
  - uv pip install -r requirements.txt
  - python evaluate.py
resources:
  gpu: 24GB..:1
schedule:
  cron: "0 2 * * mon-fri"
retry:
  on_events: [no-capacity, interruption]
  duration: 4h
rent_after: 30m
max_price: 1.50
max_duration: 2h
utilization_policy:
  min_gpu_utilization: 10
  time_window: 30m
