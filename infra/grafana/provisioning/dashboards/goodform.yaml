apiVersion: 1
providers:
  - name: goodform
    type: file
    options: {path: /etc/grafana/dashboards}
