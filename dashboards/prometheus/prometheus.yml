global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["127.0.0.1:9093"]

scrape_configs:
  - job_name: weir # WeirDown goes by this name
    # If weir has a token:
    # authorization: { credentials_file: /etc/prometheus/weir-token }
    static_configs:
      - targets: ["127.0.0.1:9347"]
