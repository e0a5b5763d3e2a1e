# Alerts for weir. Thresholds suit a live stream and a nightly ranking; `promtool test rules alerts.test.yml` tests them.
groups:
  - name: weir-daemon
    rules:
      - alert: WeirDown
        expr: up{job="weir"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: weir cannot be scraped
          description: "{{ $labels.instance }} has not answered for two minutes, so nothing is being verified."

      - alert: WeirSourceDown
        expr: weir_source_up == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: A source has stopped or is unreachable
          description: "The source {{ $labels.source }} delivers nothing, and deadlines wait for it. /healthz on {{ $labels.instance }} gives the cause."

      - alert: WeirUnhealthy
        expr: weir_problems > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Part of weir does not work
          description: "/healthz on {{ $labels.instance }} lists {{ $value }} problems."

      - alert: WeirFallingBehind
        expr: deriv(weir_source_lag[10m]) > 0 and min_over_time(weir_source_lag[10m]) > 100000
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A source's backlog is growing
          description: "The backlog of {{ $labels.source }} grows by {{ $value | humanize }} bytes or messages a second."

      - alert: WeirRejectingRecords
        expr: >-
          sum without (reason) (rate(weir_source_rejected_records_total[10m]))
          / rate(weir_source_decoded_records_total[10m]) > 0.01
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Records are being rejected
          description: "{{ $value | humanizePercentage }} of the records of {{ $labels.source }} go to the dead letters."

      # A gap is often found at the start after an outage, when the counter has no earlier sample to be compared with.
      - alert: WeirEventsLost
        expr: time() - (weir_source_last_gap_timestamp_seconds > 0) < 3600
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: Events were lost before weir read them
          description: "The source {{ $labels.source }} found a gap {{ $value | humanizeDuration }} ago; /api/v1/status describes it."

      - alert: WeirCheckpointStale
        expr: time() - weir_checkpoint_timestamp_seconds > 600
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The matrix is not being saved
          description: "The last checkpoint is {{ $value | humanizeDuration }} old, so a restart would be slow."

  - name: weir-analysis
    rules:
      # It ends a day after the last failure, although the suspect stays in its window for longer.
      - alert: WeirSuspect
        expr: weir_suspects_failures and time() - weir_suspects_last_seen_timestamp_seconds < 24 * 3600
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Two activities race on one entity
          description: "{{ $labels.victim }} has failed {{ $value }} times in or after collisions of {{ $labels.activity }} and {{ $labels.other }} on one {{ $labels.key }}."

      - alert: WeirHarmfulOverlap
        expr: max without (window) (weir_pair_failure_lift_low{scope="cross-case", window!="all"}) > 2
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: An overlap goes with failure
          description: '{{ $labels.activity }} fails at least {{ $value | printf "%.1f" }} times as often when it meets {{ $labels.other }}.'

      - alert: WeirRankingStale
        expr: time() - (weir_job_last_success_timestamp_seconds{name="ranking"} > 0) > 26 * 3600
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The nightly ranking did not run
          description: "The latest ranking is {{ $value | humanizeDuration }} old."

      # A plugin's series may appear with its first finding, which increase() would miss.
      - alert: WeirNewFindings
        expr: >-
          weir_findings_raised_total{kind!="warning"}
          - (weir_findings_raised_total offset 10m or 0 * weir_findings_raised_total and on (instance) weir_build_info offset 10m) > 0
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: Cases are breaking a rule
          description: "{{ $labels.rule }} has {{ $value }} new findings of kind {{ $labels.kind }}; /api/v1/findings names the cases."

      - alert: WeirStreamParked
        expr: weir_stream_parked == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: Verification has stopped
          description: "{{ $labels.stream }} failed repeatedly and was given up. /healthz gives the cause, and a reload resumes it."

      - alert: WeirVerificationDelayed
        expr: time() - weir_stream_watermark_timestamp_seconds > 600
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Deadlines are being checked late
          description: "The time of {{ $labels.stream }} is {{ $value | humanizeDuration }} behind the clock."

      - alert: WeirPushFailing
        expr: weir_push_pending_findings > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Findings are not reaching their receiver
          description: "{{ $value }} findings wait for {{ $labels.target }}."
