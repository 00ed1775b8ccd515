# Alerts for `tokenpace watch`, scraped as the job "tokenpace".
groups:
  - name: tokenpace
    rules:
      # These two need no `for`: the watch has already weighed the evidence.
      - alert: LatencyBudgetBroken
        expr: tokenpace_budget_broken == 1
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.target }} has broken its latency budget, or is failing"

      - alert: LatencyShifted
        expr: tokenpace_latency_shifted == 1 unless on (instance, target) tokenpace_budget_broken == 1
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.target }} is well above its usual latency"

      - alert: WatchDown
        expr: up{job="tokenpace"} == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The watch at {{ $labels.instance }} is not answering"

      - alert: ProbesStopped
        expr: >-
          time() - tokenpace_last_probe_timestamp_seconds
          > on (instance) group_left () 5 * tokenpace_probe_interval_seconds + 600
        labels:
          severity: warning
        annotations:
          summary: "No probe of {{ $labels.target }} has ended for {{ $value | humanizeDuration }}"

      - alert: ProbesRefused
        expr: tokenpace_probes_refused == 1
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.target }} is not being measured: your rate limit refuses every probe"

      - alert: DailyCapHoldingProbes
        expr: tokenpace_daily_cap_holding == 1
        labels:
          severity: info
        annotations:
          summary: "The daily cap is spacing probes out, so alerts will come later"

      - alert: WatchCannotStore
        expr: tokenpace_store_failing == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The watch at {{ $labels.instance }} cannot write to its store"

      - alert: WatchWebhookFailing
        expr: tokenpace_webhook_failing == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "The webhook of the watch at {{ $labels.instance }} is not taking alerts"
