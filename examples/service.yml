# Two replicas of a model behind the server's proxy. Neither gets traffic before its probe passes.
type: service
name: chat
image: vllm/vllm-openai:latest
commands:
  - vllm serve Qwen/Qwen2.5-7B-Instruct --port 8000
port: 8000
model: Qwen/Qwen2.5-7B-Instruct
replicas: 2
probes:
  - url: /health
    interval: 10s
resources:
  gpu: 24GB..:1
retry: always
