# Mails the alerts of ../prometheus/alerts.yml. Change the addresses, then: amtool check-config THIS_FILE
# It needs Alertmanager 0.25 or later. The rules give one alert for one cause, so nothing is inhibited here.

global:
  smtp_smarthost: mail.example.com:587
  smtp_from: sentinel@example.com
  smtp_auth_username: sentinel@example.com
  smtp_auth_password_file: /etc/alertmanager/smtp-password

route:
  receiver: maintenance
  # Not by source, so that devices which fail together share a message.
  group_by: [alertname, job, stream]
  group_wait: 1m
  group_interval: 1h
  repeat_interval: 3d
  routes:
    - matchers: [severity="critical"]
      receiver: on-call
      group_interval: 10m
      repeat_interval: 4h
    # Bookkeeping, which shows in Prometheus and wakes nobody.
    - matchers: [severity="info"]
      receiver: nobody

receivers:
  - name: maintenance
    email_configs:
      - &mail
        to: maintenance@example.com
        send_resolved: true
        # The default subject has the labels in it, and a source's name is chosen by whoever publishes.
        headers:
          Subject: "{{ .GroupLabels.alertname }}: {{ .Status }}"
        html: ""
        text: |
          {{ range .Alerts }}{{ .Status }}: {{ .Annotations.summary }} See {{ .Annotations.runbook }}
          {{ end }}
  - name: on-call
    email_configs:
      - <<: *mail
        to: on-call@example.com
  - name: nobody
