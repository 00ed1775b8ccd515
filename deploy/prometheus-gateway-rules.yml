# Alerts for `tokenpace serve`, scraped with an admin key as the job "tokenpace-gateway".
groups:
  - name: tokenpace-gateway
    rules:
      # A series appears with its first request, which increase() alone would miss. So one that is
      # new in the window counts in full, unless it is only the scraping that is new.
      - record: tokenpace:clause_requests:increase10m
        expr: >-
          (
            (tokenpace_clause_requests_total{job="tokenpace-gateway"}
              unless tokenpace_clause_requests_total offset 10m)
            and on (job, instance) up offset 10m == 1
          )
          or increase(tokenpace_clause_requests_total{job="tokenpace-gateway"}[10m])

      # Fewer than five misses say little about a rate.
      - alert: GatewayMissesBudget
        expr: >-
          (sum by (route, clause) (tokenpace:clause_requests:increase10m{outcome="missed"}) >= 5)
          / sum by (route, clause) (tokenpace:clause_requests:increase10m)
          > max by (route, clause) (tokenpace_clause_allowed_miss_ratio{job="tokenpace-gateway"})
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $value | humanizePercentage }} of the requests on {{ $labels.route }} miss {{ $labels.clause }}"

      - alert: GatewayDown
        expr: up{job="tokenpace-gateway"} == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "The gateway at {{ $labels.instance }} is not answering, or refuses the scrape's key"

      # Only an admin is shown this series, and it is there from the start.
      - alert: GatewayScrapeKeyIsNotAdmin
        expr: up{job="tokenpace-gateway"} == 1 unless on (job, instance) tokenpace_passed_through_total
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "The scrape of {{ $labels.instance }} sees only its own key's requests: give that key admin = true"

      - alert: GatewayTargetEjected
        expr: tokenpace_target_ejected{job="tokenpace-gateway"} == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.target }} keeps failing, and {{ $labels.instance }} leaves it out"

      - alert: GatewayDropsRecords
        expr: increase(tokenpace_records_dropped_total{job="tokenpace-gateway"}[10m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "The gateway at {{ $labels.instance }} cannot store all its records"
