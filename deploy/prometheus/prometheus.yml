global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

# One job is one deployment: a daemon, or all the workers that share its streams.
scrape_configs:
  - job_name: sentinel
    static_configs:
      - targets: ["sentinel:8470"]

# Until an Alertmanager is named, alerts show at /alerts and page nobody. See ../alertmanager/.
# alerting:
#   alertmanagers:
#     - static_configs:
#         - targets: ["alertmanager:9093"]
