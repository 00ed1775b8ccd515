rule_files:
  - ../../deploy/prometheus-gateway-rules.yml

tests:
  - name: misses that all come before the first scrape of their series
    interval: 1m
    input_series:
      - &up
        series: up{job="tokenpace-gateway", instance="g"}
        values: 1+0x40
      - &admin
        series: tokenpace_passed_through_total{job="tokenpace-gateway", instance="g"}
        values: 0+0x40
      - &allowed
        series: tokenpace_clause_allowed_miss_ratio{job="tokenpace-gateway", instance="g", route="r", clause="c"}
        values: 0.05+0x40
      - &met
        series: tokenpace_clause_requests_total{job="tokenpace-gateway", instance="g", route="r", clause="c", outcome="met"}
        values: 0+10x40
      - series: tokenpace_clause_requests_total{job="tokenpace-gateway", instance="g", route="r", clause="c", outcome="missed"}
        values: _x15 30+0x25
    promql_expr_test:
      - &quiet
        expr: count by (alertname) (ALERTS)
        eval_time: 14m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 21m
        exp_samples: [{ labels: '{alertname="GatewayMissesBudget"}', value: 1 }]
      - <<: *quiet
        eval_time: 27m

  - name: old misses that Prometheus finds when it starts
    interval: 1m
    input_series:
      - *up
      - *admin
      - *allowed
      - *met
      - series: tokenpace_clause_requests_total{job="tokenpace-gateway", instance="g", route="r", clause="c", outcome="missed"}
        values: 30+0x40
    promql_expr_test:
      - <<: *quiet
        eval_time: 7m

  - name: a key that is no admin's
    interval: 1m
    input_series: [*up]
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 3m
        exp_samples: [{ labels: '{alertname="GatewayScrapeKeyIsNotAdmin"}', value: 1 }]
