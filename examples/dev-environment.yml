# A GPU to work on from your editor. It stops after two hours without a connection.
type: dev-environment
name: workbench
ide: vscode
python: "3.12"
repos:
  - ..
init:
  - uv pip install ipykernel
inactivity_duration: 2h
resources:
  gpu: 1
retry: no-capacity
