# For a server on this machine:
#   prometheus --config.file monitoring/prometheus.yml --web.listen-address 127.0.0.1:9090 \
#     --storage.tsdb.path .neurosweep/prometheus
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: neurosweep
    static_configs:
      - targets: ["127.0.0.1:8000"]
