"""Fits a small network, with a checkpoint. Given a file's name, it idles halfway until that file exists."""
import json
import os
import signal
import sys
import time

import torch

STEPS = 400
CHECKPOINT = "ckpt/last.pt"

torch.manual_seed(0)
torch.set_num_threads(1)
model = torch.nn.Sequential(torch.nn.Linear(8, 64), torch.nn.Tanh(), torch.nn.Linear(64, 1))
optimizer = torch.optim.Adam(model.parameters(), lr=1e-2)
step = 0
if os.path.exists(CHECKPOINT):
    state = torch.load(CHECKPOINT)
    model.load_state_dict(state["model"])
    optimizer.load_state_dict(state["optimizer"])
    torch.set_rng_state(state["random"])
    step = state["step"]
print("starting from step", step)

stops = []
signal.signal(signal.SIGINT, lambda *_: stops.append(True))
while step < STEPS:
    if step == STEPS // 2 and len(sys.argv) > 1:
        print("halfway")
        while not stops and not os.path.exists(sys.argv[1]):
            time.sleep(0.05)
    if stops:
        os.makedirs("ckpt", exist_ok=True)
        torch.save({"model": model.state_dict(), "optimizer": optimizer.state_dict(), "random": torch.get_rng_state(), "step": step}, CHECKPOINT)
        sys.exit(130)
    x = torch.randn(256, 8)
    loss = torch.nn.functional.mse_loss(model(x), x.sin().sum(1, keepdim=True))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    step += 1

torch.save(model.state_dict(), "model.pt")
with open(os.environ["BERTH_RESULTS"], "w") as results:
    json.dump({"loss": loss.item()}, results)
