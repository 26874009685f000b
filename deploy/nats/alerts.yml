# What only workers can suffer. Load it beside ../prometheus/alerts.yml; alerts_test.yml holds its cases.
groups:
  - name: sentinel-cluster
    rules:
      - alert: SentinelJetStreamDown
        expr: max by (job) (sentinel_cluster_jetstream_available) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No worker can reach JetStream, so nothing is being judged.
          runbook: docs/cluster.md#alerts

      - alert: SentinelJournalGap
        expr: time() - (max by (job, stream) (sentinel_cluster_gap_timestamp_seconds) > 0) < 86400
        labels: {severity: critical}
        annotations:
          summary: The journal's retention passed {{ $labels.stream }}, so some messages were never judged.
          runbook: docs/cluster.md#alerts

      - alert: SentinelStreamStopped
        expr: |
          group by (job) (sentinel_cluster_streams_unowned > 0 or sentinel_cluster_stream_running == 0)
          and on (job) sentinel_cluster_jetstream_available == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A stream has no owner, or its owner cannot restore it.
          runbook: docs/cluster.md#alerts

      - alert: SentinelStreamBehind
        expr: |
          max by (job, stream) (sentinel_cluster_behind_seconds) > 300
          and on (job) sentinel_cluster_jetstream_available == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.stream }} is more than five minutes behind."
          runbook: docs/cluster.md#alerts

      - alert: SentinelIntakeRefuses
        expr: |
          group by (job) (
            increase(sentinel_cluster_streams_refused_total[15m]) > 0
            or increase(sentinel_cluster_messages_dropped_total[15m]) > 0
          )
        labels: {severity: warning}
        annotations:
          summary: Messages are not judged, because they are too large for NATS or would make too many streams.
          runbook: docs/cluster.md#alerts
