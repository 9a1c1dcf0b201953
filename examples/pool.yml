# Two projects share the fleet of ssh-fleet.yml and one queue. A server admin applies it, after berth project create vision.
type: pool
name: campus
fleets: [main/lab]
projects:
  - {name: main, gpus: 16} # guaranteed; beyond that its runs borrow idle GPUs
  - {name: vision, gpus: 8, max_priority: 50}
shared_login: true # accepts that jobs on one host can read each other's secrets
