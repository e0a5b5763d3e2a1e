# Alerts show at http://127.0.0.1:9093, and go nowhere else until `team` has a chat or a pager.
route:
  receiver: team
  group_by: [alertname, rule]

receivers:
  - name: team
