# In each case instance a should alert and instance b should not.
rule_files: [alerts.yml]

tests:
  - interval: 1m
    input_series:
      - series: 'up{job="weir",instance="a"}'
        values: 0x20
      - series: 'up{job="weir",instance="b"}'
        values: 1x20
    alert_rule_test:
      - alertname: WeirDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a, job: weir }
            exp_annotations:
              summary: weir cannot be scraped
              description: "a has not answered for two minutes, so nothing is being verified."

  - interval: 1m
    input_series:
      - series: 'weir_source_up{instance="a",source="orders"}'
        values: 0x20
      - series: 'weir_source_up{instance="b",source="orders"}'
        values: 1x17 0x2
    alert_rule_test:
      - alertname: WeirSourceDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a, source: orders }
            exp_annotations:
              summary: A source has stopped or is unreachable
              description: "The source orders delivers nothing, and deadlines wait for it. /healthz on a gives the cause."

  - interval: 1m
    input_series:
      - series: 'weir_problems{instance="a"}'
        values: 2x20
      - series: 'weir_problems{instance="b"}'
        values: 0x20
    alert_rule_test:
      - alertname: WeirUnhealthy
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations:
              summary: Part of weir does not work
              description: "/healthz on a lists 2 problems."

  - interval: 1m
    input_series:
      - series: 'weir_source_lag{instance="a",source="orders"}'
        values: 200000+60000x20
      - series: 'weir_source_lag{instance="b",source="orders"}'
        values: 9000000-60000x20
    alert_rule_test:
      - alertname: WeirFallingBehind
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, source: orders }
            exp_annotations:
              summary: A source's backlog is growing
              description: "The backlog of orders grows by 1k bytes or messages a second."

  - interval: 1m
    input_series:
      - series: 'weir_source_rejected_records_total{instance="a",source="orders",reason="bad-time"}'
        values: 0+50x20
      - series: 'weir_source_decoded_records_total{instance="a",source="orders"}'
        values: 0+1000x20
      - series: 'weir_source_rejected_records_total{instance="b",source="orders",reason="bad-time"}'
        values: 0+1x20
      - series: 'weir_source_decoded_records_total{instance="b",source="orders"}'
        values: 0+1000x20
    alert_rule_test:
      - alertname: WeirRejectingRecords
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, source: orders }
            exp_annotations:
              summary: Records are being rejected
              description: "5% of the records of orders go to the dead letters."

  - interval: 1m
    input_series:
      # Both are down for 40 minutes. Only a finds a gap when it is back; that of b is old.
      - series: 'weir_source_last_gap_timestamp_seconds{instance="a",source="app"}'
        values: 0x29 _x40 4200x9
      - series: 'weir_source_last_gap_timestamp_seconds{instance="b",source="app"}'
        values: 60x29 _x40 60x9
    alert_rule_test:
      - alertname: WeirEventsLost
        eval_time: 75m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, source: app }
            exp_annotations:
              summary: Events were lost before weir read them
              description: "The source app found a gap 5m 0s ago; /api/v1/status describes it."

  - interval: 1m
    input_series:
      - series: 'weir_checkpoint_timestamp_seconds{instance="a"}'
        values: 0x20
      - series: 'weir_checkpoint_timestamp_seconds{instance="b"}'
        values: 0+60x20
    alert_rule_test:
      - alertname: WeirCheckpointStale
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations:
              summary: The matrix is not being saved
              description: "The last checkpoint is 20m 0s old, so a restart would be slow."

  - interval: 1m
    input_series:
      - series: 'weir_pair_failure_lift_low{instance="a",scope="cross-case",window="1d",activity="charge",other="refund"}'
        values: 3.5x20
      - series: 'weir_pair_failure_lift_low{instance="b",scope="cross-case",window="all",activity="charge",other="refund"}'
        values: 3.5x20
    alert_rule_test:
      - alertname: WeirHarmfulOverlap
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, scope: cross-case, activity: charge, other: refund }
            exp_annotations:
              summary: An overlap goes with failure
              description: "charge fails at least 3.5 times as often when it meets refund."

  - interval: 1m
    input_series:
      - series: 'weir_suspects_failures{instance="a",activity="order",other="restock",key="sku",victim="audit",verdict="fails-later"}'
        values: 10x1560
      - series: 'weir_suspects_last_seen_timestamp_seconds{instance="a",activity="order",other="restock",key="sku",victim="audit",verdict="fails-later"}'
        values: 60x1560
    alert_rule_test:
      - alertname: WeirSuspect
        eval_time: 20m
        exp_alerts:
          - exp_labels:
              { severity: warning, instance: a, activity: order, other: restock, key: sku, victim: audit, verdict: fails-later }
            exp_annotations:
              summary: Two activities race on one entity
              description: "audit has failed 10 times in or after collisions of order and restock on one sku."
      - alertname: WeirSuspect
        eval_time: 25h
        exp_alerts: []

  - interval: 1m
    input_series:
      - series: 'weir_job_last_success_timestamp_seconds{instance="a",name="ranking"}'
        values: 3600x1680
      - series: 'weir_job_last_success_timestamp_seconds{instance="b",name="ranking"}'
        values: 0x1680
    alert_rule_test:
      - alertname: WeirRankingStale
        eval_time: 28h
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, name: ranking }
            exp_annotations:
              summary: The nightly ranking did not run
              description: "The latest ranking is 1d 3h 0m 0s old."

  - interval: 1m
    input_series:
      - series: 'weir_build_info{instance="a"}'
        values: 1x20
      - series: 'weir_findings_raised_total{instance="a",rule="order",kind="deadline"}'
        values: _x14 1x5
      - series: 'weir_findings_raised_total{instance="a",rule="order",kind="warning"}'
        values: 0+1x20
      - series: 'weir_findings_raised_total{instance="a",rule="refund",kind="deadline"}'
        values: 7x20
    alert_rule_test:
      - alertname: WeirNewFindings
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, rule: order, kind: deadline }
            exp_annotations:
              summary: Cases are breaking a rule
              description: "order has 1 new findings of kind deadline; /api/v1/findings names the cases."

  - interval: 1m
    input_series:
      - series: 'weir_stream_parked{instance="a",stream="rules"}'
        values: 1x20
      - series: 'weir_stream_parked{instance="b",stream="rules"}'
        values: 0x20
    alert_rule_test:
      - alertname: WeirStreamParked
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a, stream: rules }
            exp_annotations:
              summary: Verification has stopped
              description: "rules failed repeatedly and was given up. /healthz gives the cause, and a reload resumes it."

  - interval: 1m
    input_series:
      - series: 'weir_stream_watermark_timestamp_seconds{instance="a",stream="rules"}'
        values: 0x20
      - series: 'weir_stream_watermark_timestamp_seconds{instance="b",stream="rules"}'
        values: 0+60x20
    alert_rule_test:
      - alertname: WeirVerificationDelayed
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, stream: rules }
            exp_annotations:
              summary: Deadlines are being checked late
              description: "The time of rules is 20m 0s behind the clock."

  - interval: 1m
    input_series:
      - series: 'weir_push_pending_findings{instance="a",target="on-call"}'
        values: 4x20
      - series: 'weir_push_pending_findings{instance="b",target="on-call"}'
        values: 0x18 4x1
    alert_rule_test:
      - alertname: WeirPushFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a, target: on-call }
            exp_annotations:
              summary: Findings are not reaching their receiver
              description: "4 findings wait for on-call."
