rule_files:
  - ../../deploy/prometheus-rules.yml

tests:
  - interval: 1m
    input_series:
      - series: tokenpace_budget_broken{instance="w", target="a"}
        values: 0 0 1 1 0+0x30
      - series: tokenpace_latency_shifted{instance="w", target="a"}
        values: 0 1 1 1 0+0x30
      - series: tokenpace_last_probe_timestamp_seconds{instance="w", target="a"}
        values: 0+60x4 240+0x30
      - series: tokenpace_probe_interval_seconds{instance="w"}
        values: 60+0x35
    promql_expr_test:
      - expr: count by (alertname) (ALERTS)
        eval_time: 1m
        exp_samples: [{ labels: '{alertname="LatencyShifted"}', value: 1 }]
      - expr: count by (alertname) (ALERTS)
        eval_time: 3m
        exp_samples: [{ labels: '{alertname="LatencyBudgetBroken"}', value: 1 }]
      - expr: count by (alertname) (ALERTS)
        eval_time: 18m
        exp_samples: []
      - expr: count by (alertname) (ALERTS)
        eval_time: 21m
        exp_samples: [{ labels: '{alertname="ProbesStopped"}', value: 1 }]
