# A value stands for a minute. `firing` lists every alert, so it allows no others.
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: a handover and an election raise nothing
    interval: 1m
    input_series:
      - {series: 'sentinel_cluster_jetstream_available{job="s", instance="a"}', values: '1x5 0 1x30'}
      - {series: 'sentinel_cluster_streams_unowned{job="s", instance="a"}', values: '0x9 2 0x26'}
      - {series: 'sentinel_cluster_stream_running{job="s", instance="a", stream="r"}', values: '_x11 0 1x24'}
      - {series: 'sentinel_cluster_behind_seconds{job="s", instance="a", stream="r"}', values: '_x12 400 0x23'}
      - {series: 'sentinel_cluster_gap_timestamp_seconds{job="s", instance="a", stream="r"}', values: '0x36'}
      - {series: 'sentinel_cluster_streams_refused_total{job="s", instance="a"}', values: '3x36'}
    promql_expr_test:
      - expr: &firing count by (alertname) (max_over_time(ALERTS{alertstate="firing"}[1h]))
        eval_time: 35m
        exp_samples: []

  - name: JetStream is down, and that explains the rest
    interval: 1m
    input_series:
      - {series: 'sentinel_cluster_jetstream_available{job="s", instance="a"}', values: '0x30'}
      - {series: 'sentinel_cluster_stream_running{job="s", instance="a", stream="r"}', values: '0x30'}
      - {series: 'sentinel_cluster_behind_seconds{job="s", instance="a", stream="r"}', values: '400x30'}
    promql_expr_test:
      - {expr: *firing, eval_time: 30m, exp_samples: [{labels: '{alertname="SentinelJetStreamDown"}', value: 1}]}

  - name: a gap that a new owner finds, and hands on
    interval: 1m
    input_series:
      - {series: 'sentinel_cluster_gap_timestamp_seconds{job="s", instance="a", stream="r"}', values: '_x5 300x5 stale'}
      - {series: 'sentinel_cluster_gap_timestamp_seconds{job="s", instance="b", stream="r"}', values: '_x11 300x20'}
    promql_expr_test:
      - {expr: *firing, eval_time: 30m, exp_samples: [{labels: '{alertname="SentinelJournalGap"}', value: 1}]}

  - name: a stream that cannot be restored
    interval: 1m
    input_series:
      - &available {series: 'sentinel_cluster_jetstream_available{job="s", instance="a"}', values: '1x30'}
      - {series: 'sentinel_cluster_stream_running{job="s", instance="a", stream="r"}', values: '0x30'}
    promql_expr_test:
      - {expr: *firing, eval_time: 30m, exp_samples: [{labels: '{alertname="SentinelStreamStopped"}', value: 1}]}

  - name: a stream that falls behind
    interval: 1m
    input_series:
      - *available
      - {series: 'sentinel_cluster_behind_seconds{job="s", instance="a", stream="r"}', values: '0+30x30'}
    promql_expr_test:
      - {expr: *firing, eval_time: 30m, exp_samples: [{labels: '{alertname="SentinelStreamBehind"}', value: 1}]}

  - name: one site too many
    interval: 1m
    input_series:
      - {series: 'sentinel_cluster_streams_refused_total{job="s", instance="a"}', values: '0x5 1+1x24'}
      - {series: 'sentinel_cluster_messages_dropped_total{job="s", instance="a", reason="too_many_streams"}', values: '0x5 1+9x24'}
    promql_expr_test:
      - {expr: *firing, eval_time: 30m, exp_samples: [{labels: '{alertname="SentinelIntakeRefuses"}', value: 1}]}
