# Scrapes a watch on this machine: prometheus --config.file=deploy/prometheus.yml
# A gateway needs an admin key: see prometheus-gateway.yml.
global:
  scrape_interval: 30s
  evaluation_interval: 30s

rule_files:
  - prometheus-rules.yml

scrape_configs:
  - job_name: tokenpace
    static_configs:
      - targets: ["127.0.0.1:4001"]
