# Streams, gateways and sources that go quiet.
# A value stands for a minute. `pages` counts every time that any alert fired, so it allows no others.
rule_files: [../alerts.yml]
evaluation_interval: 1m
tests:
  - name: a stream that stops is not also silence, nor is its return
    interval: 1m
    input_series:
      - &up {series: 'up{job="sentinel"}', values: '1x300'}
      - &ready {series: 'sentinel_ready{job="sentinel"}', values: '1x300'}
      - &connected {series: 'sentinel_broker_connected{job="sentinel"}', values: '1x300'}
      - &tick {series: 'sentinel_fleet_tick_seconds{job="sentinel", stream="r", fleet="temp"}', values: '5x300'}
      - &readings {series: 'sentinel_fleets{job="sentinel", stream="r"}', values: '1x300'}
      - {series: 'sentinel_last_message_timestamp_seconds{job="sentinel", stream="r"}', values: '1+60x20 1201x39 3661+60x40'}
      - {series: 'sentinel_fleet_condition{job="sentinel", stream="r", fleet="temp", condition="silent"}', values: '0x20 1x41 0x40'}
      - {series: 'sentinel_source_flagged{job="sentinel", stream="r", fleet="temp", source="a", state="silent", reason="silent"}', values: '_x21 1x41 stale'}
    promql_expr_test:
      - expr: &pages |
          sum by (alertname) (
            changes(ALERTS_FOR_STATE[1d]) + 1 and ignoring (alertstate) max_over_time(ALERTS{alertstate="firing"}[1d])
          )
        eval_time: 100m
        exp_samples:
          - {labels: '{alertname="SentinelInputStale"}', value: 1}
    alert_rule_test:
      - alertname: SentinelInputStale
        eval_time: 30m
        exp_alerts: []
      - alertname: SentinelInputStale
        eval_time: 32m
        exp_alerts:
          - exp_labels: {severity: critical, job: sentinel, stream: r}
            exp_annotations:
              summary: "No message has come on r for 11m 59s, though the broker is connected."
              runbook: docs/runbook.md#sentinelinputstale
      - alertname: SentinelInputStale
        eval_time: 64m
        exp_alerts: []

  - name: hourly sensors may be quiet for hours
    interval: 1m
    input_series:
      - *up
      - *ready
      - *connected
      - &stops {series: 'sentinel_last_message_timestamp_seconds{job="sentinel", stream="r"}', values: '1+60x20 1201x300'}
      - {series: 'sentinel_fleet_tick_seconds{job="sentinel", stream="r", fleet="temp"}', values: '3600x300'}
    promql_expr_test:
      - expr: *pages
        eval_time: 200m
        exp_samples: []

  - name: a pause that has been seen before raises nothing
    interval: 1m
    input_series:
      - *up
      - *ready
      - *connected
      - *tick
      - {series: 'sentinel_last_message_timestamp_seconds{job="sentinel", stream="r"}', values: '1+60x5 301x7 841+60x5 1141x14 2101+60x30'}
    promql_expr_test:
      - expr: *pages
        eval_time: 60m
        exp_samples: []

  - name: a pause that a dead broker caused teaches nothing
    interval: 1m
    input_series:
      - *up
      - *tick
      - {series: 'sentinel_ready{job="sentinel"}', values: '1x5 0x39 1x60'}
      - {series: 'sentinel_broker_connected{job="sentinel"}', values: '1x5 0x39 1x60'}
      - {series: 'sentinel_last_message_timestamp_seconds{job="sentinel", stream="r"}', values: '1+60x5 301x39 2761+60x5 3061x60'}
    promql_expr_test:
      - expr: *pages
        eval_time: 70m
        exp_samples:
          - {labels: '{alertname="SentinelBrokerDown"}', value: 1}
          - {labels: '{alertname="SentinelInputStale"}', value: 1}

  - name: a filter that never matches
    interval: 1m
    input_series:
      - *up
      - *ready
      - *connected
      - {series: 'sentinel_last_message_timestamp_seconds{job="sentinel", stream="r"}', values: '0x90'}
    promql_expr_test:
      - expr: *pages
        eval_time: 70m
        exp_samples:
          - {labels: '{alertname="SentinelInputStale"}', value: 1}
    alert_rule_test:
      - alertname: SentinelInputStale
        eval_time: 60m
        exp_alerts: []

  - name: labellers may go home in their first week
    interval: 1m
    input_series:
      - *up
      - *ready
      - *connected
      - *stops
    promql_expr_test:
      - expr: *pages
        eval_time: 200m
        exp_samples: []

  - name: a stream with no ticks that has not paused in a week
    interval: 1m
    input_series:
      - *up
      - *ready
      - *connected
      - *stops
      - {series: 'sentinel:watched_since{job="sentinel", stream="r"}', values: '-691200'}
    promql_expr_test:
      - expr: *pages
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="SentinelInputStale"}', value: 1}
    alert_rule_test:
      - alertname: SentinelInputStale
        eval_time: 80m
        exp_alerts: []

  - name: an only gateway that goes offline is not also stale input
    interval: 1m
    input_series:
      - *up
      - *ready
      - *connected
      - *stops
      - *tick
      - {series: 'sentinel_gateways{job="sentinel", stream="r"}', values: '1x90'}
      - {series: 'sentinel_gateways_offline{job="sentinel", stream="r"}', values: '0x20 1x70'}
    promql_expr_test:
      - expr: *pages
        eval_time: 80m
        exp_samples:
          - {labels: '{alertname="SentinelGatewayOffline"}', value: 1}
    alert_rule_test:
      - alertname: SentinelGatewayOffline
        eval_time: 26m
        exp_alerts:
          - exp_labels: {severity: warning, job: sentinel, stream: r}
            exp_annotations:
              summary: "A gateway of r says that it is offline, so its devices are not heard."
              runbook: docs/runbook.md#sentinelgatewayoffline

  - name: one gateway long offline does not hide stale input
    interval: 1m
    input_series:
      - *up
      - *ready
      - *connected
      - *stops
      - *tick
      - {series: 'sentinel_gateways{job="sentinel", stream="r"}', values: '2x90'}
      - {series: 'sentinel_gateways_offline{job="sentinel", stream="r"}', values: '1x90'}
    promql_expr_test:
      - expr: *pages
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="SentinelGatewayOffline"}', value: 1}
          - {labels: '{alertname="SentinelInputStale"}', value: 1}

  - name: a gateway that reboots raises nothing
    interval: 1m
    input_series:
      - *up
      - *ready
      - *connected
      - &flowing {series: 'sentinel_last_message_timestamp_seconds{job="sentinel", stream="r"}', values: '1+60x300'}
      - *tick
      - *readings
      - {series: 'sentinel_gateways_offline{job="sentinel", stream="r"}', values: '0x5 1x2 0x30'}
    promql_expr_test:
      - expr: *pages
        eval_time: 30m
        exp_samples: []

  - name: part of two fleets falls silent
    interval: 1m
    input_series:
      - *up
      - *ready
      - *connected
      - *flowing
      - *tick
      - *readings
      - {series: 'sentinel_fleet_condition{job="sentinel", stream="r", fleet="temp", condition="silent"}', values: '0x9 1x40'}
      - {series: 'sentinel_fleet_condition{job="sentinel", stream="r", fleet="damp", condition="silent"}', values: '0x9 1x40'}
      - {series: 'sentinel_source_flagged{job="sentinel", stream="r", fleet="temp", source="a", state="silent", reason="silent"}', values: '_x9 1x40'}
    promql_expr_test:
      - expr: *pages
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="SentinelFleetSilent"}', value: 1}
    alert_rule_test:
      - alertname: SentinelFleetSilent
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: sentinel, stream: r}
            exp_annotations:
              summary: "Many sources fell silent together while others go on, in: damp temp"
              runbook: docs/runbook.md#sentinelfleetsilent

  - name: a device with two metrics stops
    interval: 1m
    input_series:
      - *up
      - *ready
      - *connected
      - *flowing
      - *tick
      - *readings
      - {series: 'sentinel_source_flagged{job="sentinel", stream="r", fleet="temp", source="a", state="silent", reason="silent"}', values: '_x10 1x40'}
      - {series: 'sentinel_source_flagged{job="sentinel", stream="r", fleet="damp", source="a", state="silent", reason="silent"}', values: '_x11 1x40'}
    promql_expr_test:
      - expr: *pages
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="SentinelSourceSilent"}', value: 1}
    alert_rule_test:
      - alertname: SentinelSourceSilent
        eval_time: 19m
        exp_alerts: []
      - alertname: SentinelSourceSilent
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: sentinel, stream: r, source: a, state: silent}
            exp_annotations:
              summary: "a has stopped sending."
              runbook: docs/runbook.md#sentinelsourcesilent

  - name: a short silence raises nothing
    interval: 1m
    input_series:
      - *up
      - *ready
      - *connected
      - *flowing
      - *tick
      - *readings
      - {series: 'sentinel_source_flagged{job="sentinel", stream="r", fleet="temp", source="a", state="silent", reason="silent"}', values: '_x10 1x5 stale'}
    promql_expr_test:
      - expr: *pages
        eval_time: 40m
        exp_samples: []

  - name: a labeller may stop
    interval: 1m
    input_series:
      - *up
      - *ready
      - *connected
      - *flowing
      - {series: 'sentinel_source_flagged{job="sentinel", stream="r", fleet="items", source="a", state="silent", reason="silent"}', values: '1x40'}
    promql_expr_test:
      - expr: *pages
        eval_time: 40m
        exp_samples: []

  - name: devices that stop together are one alert
    interval: 1m
    input_series:
      - *up
      - *ready
      - *connected
      - *flowing
      - *tick
      - *readings
      - {series: 'sentinel_source_flagged{job="sentinel", stream="r", fleet="temp", source="a", state="silent", reason="silent"}', values: '_x10 1x40'}
      - {series: 'sentinel_source_flagged{job="sentinel", stream="r", fleet="temp", source="b", state="silent", reason="silent"}', values: '_x12 1x40'}
      - {series: 'sentinel_source_flagged{job="sentinel", stream="r", fleet="temp", source="c", state="silent", reason="silent"}', values: '_x14 1x40'}
    promql_expr_test:
      - expr: *pages
        eval_time: 45m
        exp_samples:
          - {labels: '{alertname="SentinelManySourcesSilent"}', value: 1}
    alert_rule_test:
      - alertname: SentinelManySourcesSilent
        eval_time: 24m
        exp_alerts:
          - exp_labels: {severity: warning, job: sentinel, stream: r, wave: "840"}
            exp_annotations:
              summary: "Sources of r stopped sending in a wave. It holds 3, among them: a b c"
              runbook: docs/runbook.md#sentinelmanysourcessilent

  - name: silences that were known are not told again after a broker outage
    interval: 1m
    input_series:
      - *up
      - *tick
      - *readings
      - {series: 'sentinel_ready{job="sentinel"}', values: '1x30 0x19 1x40'}
      - {series: 'sentinel_broker_connected{job="sentinel"}', values: '1x30 0x19 1x40'}
      - {series: 'sentinel_last_message_timestamp_seconds{job="sentinel", stream="r"}', values: '1+60x30 1801x19 3061+60x40'}
      - {series: 'sentinel_fleet_condition{job="sentinel", stream="r", fleet="damp", condition="silent"}', values: '1x90'}
      - {series: 'sentinel_source_flagged{job="sentinel", stream="r", fleet="temp", source="a", state="silent", reason="silent"}', values: '1x90'}
    promql_expr_test:
      - expr: *pages
        eval_time: 85m
        exp_samples:
          - {labels: '{alertname="SentinelBrokerDown"}', value: 1}
          - {labels: '{alertname="SentinelFleetSilent"}', value: 1}
          - {labels: '{alertname="SentinelSourceSilent"}', value: 1}
