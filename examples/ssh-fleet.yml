# Your own machines, one block per GPU. Replace the user, the key and the addresses.
type: fleet
name: lab
placement: cluster
blocks: auto
reserve_after: 15m # small runs cannot starve a large one
ssh_config:
  user: ubuntu
  identity_file: ~/.ssh/id_ed25519
  hosts:
    - 192.0.2.11
    - 192.0.2.12
    - hostname: 192.0.2.13
      port: 2222
      blocks: 2
