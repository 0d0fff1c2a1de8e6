# export NEUROSWEEP_TOKEN=$(openssl rand -hex 24)
# docker compose -f serving/compose.yaml up --build
# MLFLOW_TRACKING_URI=http://127.0.0.1:5000 neurosweep run -C STUDY
# The server restarts until that run has registered a champion. Every port is published on loopback only.
name: neurosweep

x-neurosweep: &neurosweep
  build: {context: .., dockerfile: serving/Dockerfile}
  restart: unless-stopped

services:
  server:
    <<: *neurosweep
    command: [--name, "${NEUROSWEEP_NAME:-neurosweep}"]
    environment:
      MLFLOW_TRACKING_URI: http://mlflow:5000
      NEUROSWEEP_TOKEN: ${NEUROSWEEP_TOKEN:?export a token of at least 16 characters}
    ports: ["127.0.0.1:8000:8000"]
    volumes: [server:/state]
    stop_grace_period: 70s
    depends_on:
      mlflow: {condition: service_healthy}

  mlflow:
    <<: *neurosweep
    entrypoint: [mlflow, server]
    command:
      - --host=0.0.0.0
      - --workers=1
      - --backend-store-uri=sqlite:////state/mlflow.db
      - --artifacts-destination=/state/artifacts
      - --allowed-hosts=mlflow:5000,localhost:5000,127.0.0.1:5000
    environment:
      MLFLOW_DISABLE_TELEMETRY: "true"
      MLFLOW_MODEL_CATALOG_URI: ""
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:5000/health')"]
      interval: 10s
      start_period: 60s
    ports: ["127.0.0.1:5000:5000"]
    volumes: [mlflow:/state]

  prometheus:
    image: prom/prometheus:v2.53.0
    restart: unless-stopped
    secrets: [token]
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../monitoring/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus

  grafana:
    image: grafana/grafana:11.2.0
    restart: unless-stopped
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${NEUROSWEEP_TOKEN}
      GF_SECURITY_DISABLE_GRAVATAR: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED: "true"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ../monitoring/grafana/datasources.yml:/etc/grafana/provisioning/datasources/neurosweep.yml:ro
      - ../monitoring/grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/neurosweep.yml:ro
      - ../monitoring/grafana/dashboard.json:/etc/neurosweep/dashboards/neurosweep.json:ro

secrets:
  token: {environment: NEUROSWEEP_TOKEN}

volumes: {server: {}, mlflow: {}, prometheus: {}}
