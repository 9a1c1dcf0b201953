type: fleet
name: lab
placement: cluster
blocks: auto
env: {NCCL_DEBUG: INFO}
reserve_after: 15m
preemption: true
max_gpus_per_user: 16
default_image: ubuntu:24.04
allow_host_access: false
ssh_config:
  user: ubuntu
  port: 2222
  identity_file: ~/.ssh/fleet
  proxy_jump: gate@jump.example.com
  network: 10.0.0.0/16
  hosts:
    - node-1
    - root@[2001:db8::1]:22
    - {hostname: node-3, identity_file: ~/.ssh/third, blocks: 2, proxy_jump: {hostname: other, port: 23, ssh_key: "jump key\n"}}
