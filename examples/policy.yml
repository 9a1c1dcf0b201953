# A project's rules, which its admin applies. They replace those in force.
type: policy
fair_share: true # within a priority, whoever has used the least goes next
max_priority: 50 # admins may go higher
max_duration: 7d
max_waiting_per_user: 2000
defaults:
  retry: {on_events: [no-capacity, interruption], duration: off}
  max_duration: 24h
budgets:
  - {period: month, dollars: 5000} # rented machines only
  - {period: week, per_user: true, gpu_hours: 500}
