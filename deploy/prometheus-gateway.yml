# Scrapes a gateway on this machine: prometheus --config.file=deploy/prometheus-gateway.yml
global:
  scrape_interval: 30s
  evaluation_interval: 30s

rule_files:
  - prometheus-gateway-rules.yml

scrape_configs:
  - job_name: tokenpace-gateway
    authorization:
      # A file beside this one, with a key that has admin = true. Any other key is shown only the
      # requests that were made with it.
      credentials_file: tokenpace-admin.key
    # List every replica, and not a load balancer: each reports its own requests.
    static_configs:
      - targets: ["127.0.0.1:4000"]
