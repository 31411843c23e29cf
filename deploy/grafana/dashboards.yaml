apiVersion: 1
providers:
  - name: hasrun
    type: file
    options:
      path: /etc/grafana/dashboards
