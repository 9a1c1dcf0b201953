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

  - name: nothing is scraped at all
    interval: 1m
    alert_rule_test:
      - eval_time: 5m
        alertname: BerthDown
        exp_alerts:
          - exp_labels: {severity: critical, job: berthd}
            exp_annotations: {summary: "berthd cannot be scraped. Jobs run on, but nothing starts and no idle machine is given back."}
