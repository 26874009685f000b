global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - ../prometheus/alerts.yml
  - alerts.yml

# All the workers are one job.
scrape_configs:
  - job_name: sentinel
    dns_sd_configs:
      - {names: [worker], type: A, port: 8470}
