# The rules use shares, and counts over long spans, so that they hold at 10 scans a day as at 10,000.
groups:
  - name: neurosweep
    rules:
      - alert: ServerDown
        expr: up{job="neurosweep"} == 0 or absent(up{job="neurosweep"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Prometheus cannot scrape the server.
          action: Read the server's log. If it is running, check the token that Prometheus sends.

      - alert: Errors
        expr: |
          sum by (instance) (increase(neurosweep_requests_total{route!="other", status=~"5.."}[1h]))
            / sum by (instance) (increase(neurosweep_requests_total{route!="other"}[1h])) > 0.01
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the last hour's requests failed."
          action: Status 503 is a full queue, so add cores or servers. For 500, read the log.

      - alert: UploadsRefused
        expr: |
          sum by (instance) (increase(neurosweep_requests_total{route!="other", status=~"4.."}[1d])) > 2.5
          and
          sum by (instance) (increase(neurosweep_requests_total{route!="other", status=~"4.."}[1d]))
            / sum by (instance) (increase(neurosweep_requests_total{route!="other"}[1d])) > 0.2
        labels: {severity: warning}
        annotations:
          summary: More than a fifth of the last day's requests were refused.
          action: Ask the sender for the message that it got, which names the file and the cause.

      - alert: SlowAnswers
        expr: |
          1 - sum by (instance) (increase(neurosweep_request_seconds_bucket{route!="/explain", le=~"10|10.0"}[1h]))
            / sum by (instance) (increase(neurosweep_request_seconds_count{route!="/explain"}[1h])) > 0.1
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the last hour's answers took more than 10 seconds."
          action: Look at the queue. If the recipe registers volumes, raise this rule's bound to 30 or 60.

      - alert: ReloadFailed
        expr: neurosweep_reload_problem == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The server is not following its alias ({{ $labels.reason }}). The old version keeps serving."
          action: The log has the cause. For `refused` or `load`, run `neurosweep rollback`.

      - alert: StateNotRecorded
        expr: increase(neurosweep_state_errors_total[10m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The server answers, but cannot record drift or labels.
          action: Check the disk that holds .neurosweep/serving.

      # The server has already held this to the yearly budget of false alarms. The hour stops it from flapping.
      - alert: Drift
        expr: max_over_time(neurosweep_drift_moved[1h]) == 1
        labels: {severity: warning}
        annotations:
          summary: "Drift in the scans: {{ $labels.signal }} went {{ $labels.direction }}."
          action: Open the server's page. Ask what changed at the scanner or in the export.

      - alert: DriftNotMeasured
        expr: |
          min_over_time(neurosweep_drift_state{state="too_few_scans"}[1d]) == 1
          and on (instance) increase(neurosweep_lone_slices_total[7d]) > 20
        for: 1h
        labels: {severity: info}
        annotations:
          summary: Lone slices arrive, but too few scans to test for drift.
          action: Send a scan's slices in one request, or give them one scan_id.

      - alert: UnlikeTraining
        expr: |
          (increase(neurosweep_unlike_training_total[1d]) > 2.5
            and on (instance) increase(neurosweep_unlike_training_total[1d])
              / on (instance) sum by (instance) (increase(neurosweep_predictions_total[1d])) > 0.2)
          or
          (increase(neurosweep_unlike_training_total[1h]) > 9.5
            and on (instance) increase(neurosweep_unlike_training_total[1h])
              / on (instance) sum by (instance) (increase(neurosweep_predictions_total[1h])) > 0.2)
        labels: {severity: warning}
        annotations:
          summary: More than a fifth of the recent inputs are unlike the training data.
          action: Look at what is being sent. Each answer's `warnings` says what is wrong with it.

      # The same hours of last week say what to expect, so nights and weekends stay quiet.
      - alert: NothingArriving
        expr: |
          (time() - neurosweep_last_prediction_timestamp_seconds > 3600
            and on (instance) sum by (instance) (increase(neurosweep_predictions_total[1h] offset 1w)) > 20)
          or
          (time() - neurosweep_last_prediction_timestamp_seconds > 86400
            and on (instance) sum by (instance) (increase(neurosweep_predictions_total[1d] offset 1w)) > 7)
          or
          time() - neurosweep_last_prediction_timestamp_seconds > 4 * 86400
        labels: {severity: warning}
        annotations:
          summary: No scan has arrived for longer than is usual here.
          action: Check the system that sends the scans.
