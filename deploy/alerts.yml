# Prometheus rules for berthd processes that are scraped as the job "berthd".
# Every web process reports the same gauges, so the rules take their max and not their sum.
groups:
  - name: berth
    rules:
      - alert: BerthDown
        expr: up{job="berthd"} == 0 or absent(up{job="berthd"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: berthd cannot be scraped. Jobs run on, but nothing starts and no idle machine is given back.

      - alert: BerthRunsNotQueued
        expr: max by (project) (berth_runs{status="submitted"}) > 0 and max by (project) (changes(berth_runs{status="submitted"}[10m])) == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Runs of {{ $labels.project }} do not reach the queue. Check the workers, Temporal and any admit hook.

      - alert: BerthBrokerStuck
        expr: |
          max by (project) (berth_stuck_workflows{kind="broker"}) > 0
            or sum by (project) (increase(berth_broker_replacements_total[30m])) > 0
        labels: {severity: critical}
        annotations:
          summary: The broker of {{ $labels.project }} is stuck, or was and has been replaced. berthd's log has the cause.

      - alert: BerthRunsStuck
        expr: max by (project) (berth_stuck_workflows{kind="run"}) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Runs of {{ $labels.project }} are stuck, and keep their blocks. berthd's log names them, and `berth why` gives the cause.

      - alert: BerthStrayMachines
        expr: max by (project) (berth_stray_machines) > 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: A cloud of {{ $labels.project }} bills for machines that no instance records. Berth will not delete them.

      - alert: BerthMachineNotDeleted
        expr: max by (project, fleet) (berth_instances{status="terminating"}) > 0
        for: 1h
        labels: {severity: critical}
        annotations:
          summary: Fleet {{ $labels.fleet }} of {{ $labels.project }} has been deleting machines for an hour, and they may still be billed.

      - alert: BerthPayingForIdleMachines
        expr: max by (project, fleet) (berth_spend_dollars_per_hour) > 0 and max by (project, fleet) (berth_blocks{state="busy"}) == 0
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: Fleet {{ $labels.fleet }} of {{ $labels.project }} costs {{ $value }} dollars an hour and runs nothing.

      - alert: BerthHostUnreachable
        expr: max by (project, fleet) (berth_instances{status="unreachable"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Fleet {{ $labels.fleet }} of {{ $labels.project }} has hosts that do not answer.

      - alert: BerthHostFailed
        expr: max by (project, fleet) (berth_instances{status="failed"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Fleet {{ $labels.fleet }} of {{ $labels.project }} has hosts that answer but cannot be used. `berth fleet` says why.

      - alert: BerthHostNotHealthy
        expr: max by (project, fleet, health) (berth_instance_health{health!="healthy"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Fleet {{ $labels.fleet }} of {{ $labels.project }} has {{ $labels.health }} hosts. `berth fleet` names the findings.

      - alert: BerthLongWait
        expr: max by (project) (berth_queue_oldest_seconds) > 6 * 3600
        labels: {severity: warning}
        annotations:
          summary: A run of {{ $labels.project }} has waited for over six hours. `berth why` gives the reason.

      - alert: BerthProviderErrors
        expr: sum by (backend, kind) (rate(berth_provider_errors_total{kind!="NoCapacity"}[15m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Calls to {{ $labels.backend }} keep failing as {{ $labels.kind }}. Try `berthd check-backends`.

      - alert: BerthNotificationsFailing
        expr: |
          sum by (project, notification) (increase(berth_notifications_total{outcome="failed"}[15m])) > 0
            unless sum by (project, notification) (increase(berth_notifications_total{outcome="delivered"}[15m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Notification {{ $labels.notification }} of {{ $labels.project }} takes no messages, and they are given up after a day. berthd's log has the cause.

      - alert: BerthServerErrors
        expr: |
          sum(rate(berth_http_request_seconds_count{code=~"5..", route=~"/api/.*"}[5m]))
            / sum(rate(berth_http_request_seconds_count{route=~"/api/.*"}[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 5% of API requests fail. Check the database, its disk and berthd's log.
