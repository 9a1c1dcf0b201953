rule_files: [../alerts.yml]
evaluation_interval: 1m
tests:
  - name: two web processes report one fleet that is paid for and idle, and one that is busy
    interval: 1m
    input_series:
      - {series: 'up{job="berthd", instance="web-1"}', values: 1x180}
      - {series: 'berth_spend_dollars_per_hour{project="main", fleet="idle", instance="web-1"}', values: 12x180}
      - {series: 'berth_spend_dollars_per_hour{project="main", fleet="idle", instance="web-2"}', values: 12x180}
      - {series: 'berth_blocks{project="main", fleet="idle", state="busy", instance="web-1"}', values: 0x180}
      - {series: 'berth_spend_dollars_per_hour{project="main", fleet="busy", instance="web-1"}', values: 30x180}
      - {series: 'berth_blocks{project="main", fleet="busy", state="busy", instance="web-1"}', values: 8x180}
    alert_rule_test:
      - {eval_time: 1h, alertname: BerthPayingForIdleMachines}
      - {eval_time: 3h, alertname: BerthDown}
      - eval_time: 3h
        alertname: BerthPayingForIdleMachines
        exp_alerts:
          - exp_labels: {severity: warning, project: main, fleet: idle}
            exp_annotations: {summary: Fleet idle of main costs 12 dollars an hour and runs nothing.}

  - name: one host has had a bad GPU for a while, and another was unhealthy for a moment
    interval: 1m
    input_series:
      - {series: 'berth_instance_health{project="main", fleet="lab", health="healthy"}', values: 3x20}
      - {series: 'berth_instance_health{project="main", fleet="lab", health="degraded"}', values: 1x20}
      - {series: 'berth_instance_health{project="main", fleet="lab", health="unhealthy"}', values: 0x10 1x10}
    alert_rule_test:
      - eval_time: 15m
        alertname: BerthHostNotHealthy
        exp_alerts:
          - exp_labels: {severity: warning, project: main, fleet: lab, health: degraded}
            exp_annotations: {summary: "Fleet lab of main has degraded hosts. `berth fleet` names the findings."}

  - name: nothing is scraped at all
    interval: 1m
    alert_rule_test:
      - eval_time: 5m
        alertname: BerthDown
        exp_alerts:
          - exp_labels: {severity: critical, job: berthd}
            exp_annotations: {summary: "berthd cannot be scraped. Jobs run on, but nothing starts and no idle machine is given back."}

  - name: a broker is replaced between two scrapes, and a run stays stuck
    interval: 1m
    input_series:
      - {series: 'berth_stuck_workflows{project="main", kind="broker", instance="web-1"}', values: 0x60}
      - {series: 'berth_broker_replacements_total{project="main", instance="worker-1"}', values: 0x9 1x50}
      - {series: 'berth_stuck_workflows{project="main", kind="run", instance="web-1"}', values: 0x9 2x50}
    alert_rule_test:
      - {eval_time: 9m, alertname: BerthBrokerStuck}
      - {eval_time: 50m, alertname: BerthBrokerStuck}
      - {eval_time: 12m, alertname: BerthRunsStuck}
      - eval_time: 12m
        alertname: BerthBrokerStuck
        exp_alerts:
          - exp_labels: {severity: critical, project: main}
            exp_annotations: {summary: "The broker of main is stuck, or was and has been replaced. berthd's log has the cause."}
      - eval_time: 20m
        alertname: BerthRunsStuck
        exp_alerts:
          - exp_labels: {severity: critical, project: main}
            exp_annotations: {summary: "Runs of main are stuck, and keep their blocks. berthd's log names them, and `berth why` gives the cause."}
