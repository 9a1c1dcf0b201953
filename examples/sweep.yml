# Twelve runs, one for each learning rate and seed. If train.py writes {"loss": …} to $BERTH_RESULTS,
# then berth results lr --sort loss ranks them.
type: task
name: lr
sweep:
  grid:
    lr: [1e-4, 3e-4, 1e-3]
    seed: 0..3
  max_running: 4
  max_failures: 3 # give up early if the code is broken
python: "3.12"
repos:
  - ..
commands:
  - uv pip install -r requirements.txt
  - python train.py --lr ${{ sweep.lr }} --seed ${{ sweep.seed }}
outputs: [model/]
resources:
  gpu: 1
