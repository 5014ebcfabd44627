# The endpoint with its review database and monitoring, on one machine. See docs/deploy.md.
name: goodform

services:
  goodform:
    build: {context: .., dockerfile: infra/Dockerfile, target: cpu}
    image: goodform:cpu
    command: [serve, --host, 0.0.0.0]
    init: true
    restart: unless-stopped
    shm_size: 2gb
    stop_grace_period: 1m
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    environment:
      GOODFORM_API_KEYS: ${GOODFORM_API_KEYS:?set it to one or more keys, with commas between}
      GOODFORM_REVIEWERS: ${GOODFORM_REVIEWERS:?set it to JSON of each reviewer's name and token}
      GOODFORM_CONTRACTS: /contracts
      GOODFORM_DATABASE: postgresql://goodform@postgres/goodform
      PGPASSWORD: &password ${POSTGRES_PASSWORD:?set it to a password for the database}
      # These are passed on if they are set.
      GOODFORM_MODEL:
      GOODFORM_REVIEW_HOSTS:
      HF_TOKEN:
      OTEL_EXPORTER_OTLP_ENDPOINT:
      OTEL_EXPORTER_OTLP_HEADERS:
      OTEL_EXPORTER_OTLP_PROTOCOL:
    ports: ["127.0.0.1:8000:8000"]
    volumes:
      - ${CONTRACTS:-../examples/invoices}:/contracts:ro
      - models:/home/goodform/.cache
    depends_on:
      postgres: {condition: service_healthy}

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: goodform
      POSTGRES_PASSWORD: *password
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, since the server that first sets the database up answers on its socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, goodform]
      interval: 5s
      retries: 12

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it to a password for Grafana's admin}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/goodform.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    depends_on: [prometheus]

volumes:
  grafana:
  models:
  postgres:
  prometheus:
