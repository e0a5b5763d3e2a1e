apiVersion: 1
providers:
  - name: weir
    folder: weir
    type: file
    options:
      path: /var/lib/grafana/dashboards/weir
