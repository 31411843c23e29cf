# hasrund with Prometheus and Grafana. See docs/operating.md.
name: hasrun

x-confined: &confined
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  hasrund:
    <<: *confined
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    # Metrics need no token, so their port isn't published.
    command: [--config, /var/lib/hasrun/hasrund.toml, --metrics, "0.0.0.0:9433"]
    ports: ["7433:7433"]
    read_only: true
    stop_grace_period: 30s
    volumes:
      - store:/var/lib/hasrun

  prometheus:
    <<: *confined
    image: prom/prometheus:v2.53.0
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

  grafana:
    <<: *confined
    image: grafana/grafana:11.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?choose a password for the Grafana user admin}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/hasrun.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/datasources.yaml:/etc/grafana/provisioning/datasources/hasrun.yaml:ro
      - ./grafana/dashboards.yaml:/etc/grafana/provisioning/dashboards/hasrun.yaml:ro
      - ./grafana/hasrun.json:/etc/grafana/dashboards/hasrun.json:ro
      - grafana:/var/lib/grafana

volumes:
  store:
  prometheus:
  grafana:
