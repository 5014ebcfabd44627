global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  # Any gateway answers for the whole cluster, so each cluster is one target.
  - job_name: goodform
    static_configs:
      - targets: ["goodform:8000"]
