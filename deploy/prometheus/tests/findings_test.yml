# Sources, fleets, items and ratings.
# A value stands for a minute. `pages` counts every time that any alert fired, so it allows no others.
rule_files: [../alerts.yml]
evaluation_interval: 1m
tests:
  - name: a device with two bad metrics, whose diagnosis changes
    interval: 1m
    input_series:
      - &up {series: 'up{job="sentinel"}', values: '1x300'}
      - &ready {series: 'sentinel_ready{job="sentinel"}', values: '1x300'}
      - &connected {series: 'sentinel_broker_connected{job="sentinel"}', values: '1x300'}
      - &flowing {series: 'sentinel_last_message_timestamp_seconds{job="sentinel", stream="r"}', values: '1+60x300'}
      - &tick {series: 'sentinel_fleet_tick_seconds{job="sentinel", stream="r", fleet="temp"}', values: '5x300'}
      - &readings {series: 'sentinel_fleets{job="sentinel", stream="r"}', values: '1x300'}
      - {series: 'sentinel_source_flagged{job="sentinel", stream="r", fleet="temp", source="a", state="quarantined", reason="drift"}', values: '_x10 1x9 stale'}
      - {series: 'sentinel_source_flagged{job="sentinel", stream="r", fleet="temp", source="a", state="quarantined", reason="inverted"}', values: '_x20 1x19 stale'}
      - {series: 'sentinel_source_flagged{job="sentinel", stream="r", fleet="damp", source="a", state="quarantined", reason="stuck"}', values: '_x11 1x28 stale'}
    promql_expr_test:
      - expr: &pages |
          sum by (alertname) (
            changes(ALERTS_FOR_STATE[1d]) + 1 and ignoring (alertstate) max_over_time(ALERTS{alertstate="firing"}[1d])
          )
        eval_time: 50m
        exp_samples:
          - {labels: '{alertname="SentinelSourceQuarantined"}', value: 1}
    alert_rule_test:
      - alertname: SentinelSourceQuarantined
        eval_time: 11m
        exp_alerts: []
      - alertname: SentinelSourceQuarantined
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, job: sentinel, stream: r, source: a, state: quarantined}
            exp_annotations:
              summary: "a is quarantined (damp: stuck) (temp: drift)."
              runbook: docs/runbook.md#sentinelsourcequarantined
      - alertname: SentinelSourceQuarantined
        eval_time: 40m
        exp_alerts: []

  - name: a name stays text
    interval: 1m
    input_series:
      - *up
      - *ready
      - *connected
      - *flowing
      - *tick
      - *readings
      - {series: 'sentinel_source_flagged{job="sentinel", stream="r", fleet="temp", source="a\"} or {{ . }}", state="quarantined", reason="offset"}', values: '1x9'}
    promql_expr_test:
      - expr: *pages
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="SentinelSourceQuarantined"}', value: 1}
    alert_rule_test:
      - alertname: SentinelSourceQuarantined
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, job: sentinel, stream: r, source: 'a"} or {{ . }}', state: quarantined}
            exp_annotations:
              summary: "a\"} or {{ . }} is quarantined (temp: offset)."
              runbook: docs/runbook.md#sentinelsourcequarantined

  - name: a suspect raises nothing, even in a fleet of nine
    interval: 1m
    input_series:
      - *up
      - *ready
      - *connected
      - *flowing
      - *tick
      - *readings
      - {series: 'sentinel_source_flagged{job="sentinel", stream="r", fleet="temp", source="a", state="suspect", reason="offset"}', values: '1x60'}
      - {series: 'sentinel_sources{job="sentinel", stream="r", fleet="temp", state="quarantined"}', values: '0x60'}
      - {series: 'sentinel_clean_batch_assumption_holds{job="sentinel", stream="r", fleet="temp"}', values: '1x9 0x200'}
    promql_expr_test:
      - expr: *pages
        eval_time: 60m
        exp_samples: []

  - name: a quarantine in a fleet of nine is one alert, before and after its release
    interval: 1m
    input_series:
      - *up
      - *ready
      - *connected
      - *flowing
      - *tick
      - *readings
      - {series: 'sentinel_source_flagged{job="sentinel", stream="r", fleet="temp", source="a", state="quarantined", reason="offset"}', values: '_x10 1x49 stale'}
      - {series: 'sentinel_sources{job="sentinel", stream="r", fleet="temp", state="quarantined"}', values: '0x9 1x49 0x60'}
      - {series: 'sentinel_clean_batch_assumption_holds{job="sentinel", stream="r", fleet="temp"}', values: '1x9 0x200'}
    promql_expr_test:
      - expr: *pages
        eval_time: 110m
        exp_samples:
          - {labels: '{alertname="SentinelSourceQuarantined"}', value: 1}

  - name: an old quarantine does not hide a new one
    interval: 1m
    input_series:
      - *up
      - *ready
      - *connected
      - *flowing
      - *tick
      - *readings
      - {series: 'sentinel_source_flagged{job="sentinel", stream="r", fleet="temp", source="a", state="quarantined", reason="offset"}', values: '1x90'}
      - {series: 'sentinel_source_flagged{job="sentinel", stream="r", fleet="temp", source="b", state="quarantined", reason="offset"}', values: '_x20 1x70'}
      - {series: 'sentinel_source_flagged{job="sentinel", stream="r", fleet="temp", source="c", state="quarantined", reason="offset"}', values: '_x40 1x50'}
    promql_expr_test:
      - expr: *pages
        eval_time: 80m
        exp_samples:
          - {labels: '{alertname="SentinelSourceQuarantined"}', value: 3}

  - name: a quarantine is not told again after the daemon was down
    interval: 1m
    input_series:
      - {series: 'up{job="sentinel"}', values: '1x20 0x29 1x40'}
      - {series: 'sentinel_ready{job="sentinel"}', values: '1x20 stale _x29 1x40'}
      - {series: 'sentinel_last_message_timestamp_seconds{job="sentinel", stream="r"}', values: '1+60x20 stale _x29 3061+60x40'}
      - {series: 'sentinel_source_flagged{job="sentinel", stream="r", fleet="temp", source="a", state="quarantined", reason="offset"}', values: '1x20 stale _x29 1x40'}
    promql_expr_test:
      - expr: *pages
        eval_time: 80m
        exp_samples:
          - {labels: '{alertname="SentinelDown"}', value: 1}
          - {labels: '{alertname="SentinelSourceQuarantined"}', value: 1}

  - name: a wave is one alert for as long as it lasts, and a later fault has its own
    interval: 1m
    input_series:
      - *up
      - *ready
      - *connected
      - *flowing
      - *tick
      - *readings
      - {series: 'sentinel_source_flagged{job="sentinel", stream="r", fleet="temp", source="a", state="quarantined", reason="colluding"}', values: '_x10 1x120 stale'}
      - {series: 'sentinel_source_flagged{job="sentinel", stream="r", fleet="temp", source="b", state="quarantined", reason="colluding"}', values: '_x10 1x120 stale'}
      - {series: 'sentinel_source_flagged{job="sentinel", stream="r", fleet="temp", source="c", state="quarantined", reason="colluding"}', values: '_x11 1x120 stale'}
      - {series: 'sentinel_source_flagged{job="sentinel", stream="r", fleet="temp", source="d", state="quarantined", reason="colluding"}', values: '_x11 1x120 stale'}
      - {series: 'sentinel_source_flagged{job="sentinel", stream="r", fleet="temp", source="z", state="quarantined", reason="stuck"}', values: '_x90 1x60'}
      - {series: 'sentinel_sources{job="sentinel", stream="r", fleet="temp", state="quarantined"}', values: '0x9 9x120 1x30'}
      - {series: 'sentinel_clean_batch_assumption_holds{job="sentinel", stream="r", fleet="temp"}', values: '1x9 0x200'}
    promql_expr_test:
      - expr: *pages
        eval_time: 140m
        exp_samples:
          - {labels: '{alertname="SentinelManySourcesQuarantined"}', value: 1}
          - {labels: '{alertname="SentinelSourceQuarantined"}', value: 1}
    alert_rule_test:
      - alertname: SentinelManySourcesQuarantined
        eval_time: 100m
        exp_alerts:
          - exp_labels: {severity: critical, job: sentinel, stream: r, wave: "660"}
            exp_annotations:
              summary: "Sources of r were quarantined in a wave. It holds 4, among them: a b c d"
              runbook: docs/runbook.md#sentinelmanysourcesquarantined
      - alertname: SentinelManySourcesQuarantined
        eval_time: 140m
        exp_alerts: []

  - name: a second wave is a second alert
    interval: 1m
    input_series:
      - *up
      - *ready
      - *connected
      - *flowing
      - *tick
      - *readings
      - {series: 'sentinel_source_flagged{job="sentinel", stream="r", fleet="temp", source="a", state="quarantined", reason="offset"}', values: '_x5 1x100'}
      - {series: 'sentinel_source_flagged{job="sentinel", stream="r", fleet="temp", source="b", state="quarantined", reason="offset"}', values: '_x5 1x100'}
      - {series: 'sentinel_source_flagged{job="sentinel", stream="r", fleet="temp", source="c", state="quarantined", reason="offset"}', values: '_x5 1x100'}
      - {series: 'sentinel_source_flagged{job="sentinel", stream="r", fleet="temp", source="d", state="quarantined", reason="offset"}', values: '_x85 1x100'}
      - {series: 'sentinel_source_flagged{job="sentinel", stream="r", fleet="temp", source="e", state="quarantined", reason="offset"}', values: '_x85 1x100'}
      - {series: 'sentinel_source_flagged{job="sentinel", stream="r", fleet="temp", source="f", state="quarantined", reason="offset"}', values: '_x85 1x100'}
    promql_expr_test:
      - expr: *pages
        eval_time: 95m
        exp_samples:
          - {labels: '{alertname="SentinelManySourcesQuarantined"}', value: 2}

  - name: a frozen gateway is one alert, not one for each source or fleet
    interval: 1m
    input_series:
      - *up
      - *ready
      - *connected
      - *flowing
      - *tick
      - *readings
      - {series: 'sentinel_fleet_condition{job="sentinel", stream="r", fleet="temp", condition="frozen"}', values: '0x10 1x60'}
      - {series: 'sentinel_fleet_condition{job="sentinel", stream="r", fleet="damp", condition="frozen"}', values: '0x11 1x60'}
      - {series: 'sentinel_source_flagged{job="sentinel", stream="r", fleet="temp", source="a", state="quarantined", reason="stuck"}', values: '_x10 1x60'}
      - {series: 'sentinel_source_flagged{job="sentinel", stream="r", fleet="temp", source="b", state="quarantined", reason="stuck"}', values: '_x11 1x60'}
      - {series: 'sentinel_source_flagged{job="sentinel", stream="r", fleet="temp", source="c", state="quarantined", reason="stuck"}', values: '_x12 1x60'}
      - {series: 'sentinel_source_flagged{job="sentinel", stream="r", fleet="temp", source="d", state="quarantined", reason="stuck"}', values: '_x13 1x60'}
      - {series: 'sentinel_sources{job="sentinel", stream="r", fleet="temp", state="quarantined"}', values: '0x9 9x60'}
      - {series: 'sentinel_clean_batch_assumption_holds{job="sentinel", stream="r", fleet="temp"}', values: '1x9 0x200'}
    promql_expr_test:
      - expr: *pages
        eval_time: 65m
        exp_samples:
          - {labels: '{alertname="SentinelFleetFrozen"}', value: 1}
    alert_rule_test:
      - alertname: SentinelFleetFrozen
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, job: sentinel, stream: r}
            exp_annotations:
              summary: "Many sources repeat their last value, in: damp temp"
              runbook: docs/runbook.md#sentinelfleetfrozen

  - name: a frozen fleet hides neither another fault nor a source that stays stuck
    interval: 1m
    input_series:
      - *up
      - *ready
      - *connected
      - *flowing
      - *tick
      - *readings
      - {series: 'sentinel_fleet_condition{job="sentinel", stream="r", fleet="temp", condition="frozen"}', values: '1x20 0x30'}
      - {series: 'sentinel_source_flagged{job="sentinel", stream="r", fleet="temp", source="a", state="quarantined", reason="stuck"}', values: '1x50'}
      - {series: 'sentinel_source_flagged{job="sentinel", stream="r", fleet="temp", source="b", state="quarantined", reason="noisy"}', values: '_x5 1x9 stale'}
    promql_expr_test:
      - expr: *pages
        eval_time: 45m
        exp_samples:
          - {labels: '{alertname="SentinelFleetFrozen"}', value: 1}
          - {labels: '{alertname="SentinelSourceQuarantined"}', value: 2}

  - name: a split fleet is one alert
    interval: 1m
    input_series:
      - *up
      - *ready
      - *connected
      - *flowing
      - *tick
      - *readings
      - {series: 'sentinel_fleet_condition{job="sentinel", stream="r", fleet="temp", condition="split"}', values: '0x9 1x60'}
      - {series: 'sentinel_source_flagged{job="sentinel", stream="r", fleet="temp", source="a", state="quarantined", reason="offset"}', values: '_x10 1x60'}
      - {series: 'sentinel_sources{job="sentinel", stream="r", fleet="temp", state="quarantined"}', values: '0x9 9x60'}
      - {series: 'sentinel_clean_batch_assumption_holds{job="sentinel", stream="r", fleet="temp"}', values: '1x9 0x200'}
    promql_expr_test:
      - expr: *pages
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="SentinelFleetSplit"}', value: 1}
    alert_rule_test:
      - alertname: SentinelFleetSplit
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical, job: sentinel, stream: r}
            exp_annotations:
              summary: "Sources disagree in two camps, and there is no telling which is right, in: temp"
              runbook: docs/runbook.md#sentinelfleetsplit

  - name: a moment's split or freeze raises nothing
    interval: 1m
    input_series:
      - *up
      - *ready
      - *connected
      - *flowing
      - *tick
      - *readings
      - {series: 'sentinel_fleet_condition{job="sentinel", stream="r", fleet="temp", condition="split"}', values: '0x9 1 0x20'}
      - {series: 'sentinel_fleet_condition{job="sentinel", stream="r", fleet="temp", condition="frozen"}', values: '0x9 1 0x20'}
    promql_expr_test:
      - expr: *pages
        eval_time: 30m
        exp_samples: []

  - name: muted faults pile up past what the batches bear
    interval: 1m
    input_series:
      - *up
      - *ready
      - *connected
      - *flowing
      - *tick
      - *readings
      - {series: 'sentinel_sources{job="sentinel", stream="r", fleet="temp", state="quarantined"}', values: '20x9 24x60'}
      - {series: 'sentinel_clean_batch_assumption_holds{job="sentinel", stream="r", fleet="temp"}', values: '1x9 0x200'}
    promql_expr_test:
      - expr: *pages
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="SentinelCleanBatchAssumptionBroken"}', value: 1}
    alert_rule_test:
      - alertname: SentinelCleanBatchAssumptionBroken
        eval_time: 39m
        exp_alerts: []
      - alertname: SentinelCleanBatchAssumptionBroken
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: info, job: sentinel, stream: r}
            exp_annotations:
              summary: "Too many sources are quarantined for the clean-batch estimate, so a robust one stands in, in: temp"
              runbook: docs/runbook.md#sentinelcleanbatchassumptionbroken

  - name: an attack is not also its raters or its headroom
    interval: 1m
    input_series:
      - *up
      - *ready
      - *connected
      - *flowing
      - {series: 'sentinel_ratings_stored{job="sentinel", stream="r"}', values: '9x90'}
      - {series: 'sentinel_items_under_attack{job="sentinel", stream="r", direction="push"}', values: '0x9 1x30 0x50'}
      - {series: 'sentinel_items_under_attack{job="sentinel", stream="r", direction="nuke"}', values: '0x90'}
      - {series: 'sentinel_attacked_item_fakes{job="sentinel", stream="r", item="i9", direction="push"}', values: '_x10 30x30 stale'}
      - {series: 'sentinel_items_over_error_budget{job="sentinel", stream="r"}', values: '0x9 1x80'}
      - {series: 'sentinel_source_flagged{job="sentinel", stream="r", fleet="ratings", source="a", state="quarantined", reason="push"}', values: '_x6 1x80'}
      - {series: 'sentinel_source_flagged{job="sentinel", stream="r", fleet="ratings", source="b", state="quarantined", reason="push"}', values: '_x6 1x80'}
      - {series: 'sentinel_source_flagged{job="sentinel", stream="r", fleet="ratings", source="c", state="quarantined", reason="push"}', values: '_x6 1x80'}
    promql_expr_test:
      - expr: *pages
        eval_time: 85m
        exp_samples:
          - {labels: '{alertname="SentinelRatingAttack"}', value: 1}
    alert_rule_test:
      - alertname: SentinelRatingAttack
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, job: sentinel, stream: r}
            exp_annotations:
              summary: "Fake raters are attacking: i9 (push)"
              runbook: docs/runbook.md#sentinelratingattack
      - alertname: SentinelRatingAttack
        eval_time: 60m
        exp_alerts: []

  - name: low headroom
    interval: 1m
    input_series:
      - *up
      - *ready
      - *connected
      - *flowing
      - {series: 'sentinel_items_headroom_low{job="sentinel", stream="r", fleet="items"}', values: '0x9 1x40'}
    promql_expr_test:
      - expr: *pages
        eval_time: 45m
        exp_samples:
          - {labels: '{alertname="SentinelLowHeadroom"}', value: 1}
    alert_rule_test:
      - alertname: SentinelLowHeadroom
        eval_time: 39m
        exp_alerts: []
      - alertname: SentinelLowHeadroom
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, job: sentinel, stream: r}
            exp_annotations:
              summary: "Few more fakes, or none, would take a plain k-NN on r past its error budget."
              runbook: docs/runbook.md#sentinellowheadroom

  - name: fakes break an item's budget with no attack seen
    interval: 1m
    input_series:
      - *up
      - *ready
      - *connected
      - {series: 'sentinel_items_under_attack{job="sentinel", stream="r", direction="push"}', values: '0x45'}
      - {series: 'sentinel_items_over_error_budget{job="sentinel", stream="r"}', values: '2x4 3x40'}
    promql_expr_test:
      - expr: *pages
        eval_time: 45m
        exp_samples:
          - {labels: '{alertname="SentinelLowHeadroom"}', value: 1}

  - name: an old attack's fakes raise nothing
    interval: 1m
    input_series:
      - *up
      - *ready
      - *connected
      - {series: 'sentinel_items_under_attack{job="sentinel", stream="r", direction="push"}', values: '0x45'}
      - {series: 'sentinel_items_over_error_budget{job="sentinel", stream="r"}', values: '2x45'}
    promql_expr_test:
      - expr: *pages
        eval_time: 45m
        exp_samples: []

  - name: a lying labeller is not also low headroom, even once it is muted
    interval: 1m
    input_series:
      - *up
      - *ready
      - *connected
      - *flowing
      - {series: 'sentinel_sources{job="sentinel", stream="r", fleet="items", state="quarantined"}', values: '0x9 1x60'}
      - {series: 'sentinel_items_headroom_low{job="sentinel", stream="r", fleet="items"}', values: '0x4 1x60'}
      - {series: 'sentinel_source_flagged{job="sentinel", stream="r", fleet="items", source="a", state="quarantined", reason="mislabelling"}', values: '_x10 1x9 stale'}
    promql_expr_test:
      - expr: *pages
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="SentinelSourceQuarantined"}', value: 1}
