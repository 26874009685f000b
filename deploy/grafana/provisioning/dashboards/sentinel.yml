apiVersion: 1
providers:
  - name: sentinel
    type: file
    options:
      path: /etc/grafana/dashboards
