# promtool test rules monitoring/alerts.test.yml
# The ALERTS series is read in place of whole alerts, so that rewording one breaks no test.
rule_files: [alerts.yml]
evaluation_interval: 5m

tests:
  - name: a server that stops answering
    interval: 5m
    input_series:
      - {series: 'up{job="neurosweep"}', values: 1x3 0x3}
    promql_expr_test:
      - {eval_time: 15m, expr: 'count(ALERTS{alertname="ServerDown", alertstate="firing"})', exp_samples: []}
      - {eval_time: 30m, expr: 'count(ALERTS{alertname="ServerDown", alertstate="firing"})', exp_samples: [{value: 1}]}

  - name: a job that is not scraped at all
    interval: 5m
    input_series:
      - {series: 'up{job="other"}', values: 1x3}
    promql_expr_test:
      - {eval_time: 10m, expr: 'count(ALERTS{alertname="ServerDown", alertstate="firing"})', exp_samples: [{value: 1}]}

  - name: one failure at a quiet site
    interval: 5m
    input_series:
      - {series: 'neurosweep_requests_total{route="/predict", status="200"}', values: 4x24}
      - {series: 'neurosweep_requests_total{route="/predict", status="500"}', values: 0x5 1x18}
    promql_expr_test:
      - {eval_time: 20m, expr: 'count(ALERTS{alertname="Errors", alertstate="firing"})', exp_samples: []}
      - {eval_time: 35m, expr: 'count(ALERTS{alertname="Errors", alertstate="firing"})', exp_samples: [{value: 1}]}
      - {eval_time: 2h, expr: 'count(ALERTS{alertname="Errors", alertstate="firing"})', exp_samples: []}

  - name: one failure at a busy site, then many
    interval: 5m
    input_series:
      - {series: 'neurosweep_requests_total{route="/predict", status="200"}', values: 0+35x24}
      - {series: 'neurosweep_requests_total{route="/predict", status="503"}', values: 0x5 1x9 10+10x8}
    promql_expr_test:
      - {eval_time: 1h, expr: 'count(ALERTS{alertname="Errors", alertstate="firing"})', exp_samples: []}
      - {eval_time: 90m, expr: 'count(ALERTS{alertname="Errors", alertstate="firing"})', exp_samples: [{value: 1}]}

  - name: uploads that are refused
    interval: 5m
    input_series:
      - {series: 'neurosweep_requests_total{route="/predict", status="200"}', values: 0x5 4x18}
      - {series: 'neurosweep_requests_total{route="/predict", status="422"}', values: 0x5 1x9 5x8}
    promql_expr_test:
      - {eval_time: 1h, expr: 'count(ALERTS{alertname="UploadsRefused", alertstate="firing"})', exp_samples: []}
      - {eval_time: 90m, expr: 'count(ALERTS{alertname="UploadsRefused", alertstate="firing"})', exp_samples: [{value: 1}]}
      - {eval_time: 90m, expr: 'count(ALERTS{alertname="Errors", alertstate="firing"})', exp_samples: []}

  - name: answers that become slow
    interval: 5m
    input_series:
      - {series: 'neurosweep_request_seconds_count{route="/predict"}', values: 0+35x24}
      - {series: 'neurosweep_request_seconds_bucket{route="/predict", le="10.0"}', values: 0+35x12 440+20x11}
    promql_expr_test:
      - {eval_time: 1h, expr: 'count(ALERTS{alertname="SlowAnswers", alertstate="firing"})', exp_samples: []}
      - {eval_time: 90m, expr: 'count(ALERTS{alertname="SlowAnswers", alertstate="firing"})', exp_samples: [{value: 1}]}

  - name: a version that is refused, and a blip of the registry
    interval: 5m
    input_series:
      - {series: 'neurosweep_reload_problem{reason="registry"}', values: 0 1 0x6}
      - {series: 'neurosweep_reload_problem{reason="refused"}', values: 0x3 1x4}
    promql_expr_test:
      - {eval_time: 5m, expr: 'count(ALERTS{alertname="ReloadFailed", alertstate="firing"})', exp_samples: []}
      - {eval_time: 30m, expr: 'count(ALERTS{alertname="ReloadFailed", alertstate="firing"})', exp_samples: [{value: 1}]}

  - name: a full disk
    interval: 5m
    input_series:
      - {series: 'neurosweep_state_errors_total', values: 0x3 300+300x4}
    promql_expr_test:
      - {eval_time: 15m, expr: 'count(ALERTS{alertname="StateNotRecorded", alertstate="firing"})', exp_samples: []}
      - {eval_time: 35m, expr: 'count(ALERTS{alertname="StateNotRecorded", alertstate="firing"})', exp_samples: [{value: 1}]}

  - name: drift, which clears an hour after it ends
    interval: 5m
    input_series:
      - {series: 'neurosweep_drift_moved{signal="noise", direction="up"}', values: _x3 1x2 stale}
    promql_expr_test:
      - {eval_time: 10m, expr: 'count(ALERTS{alertname="Drift", alertstate="firing"})', exp_samples: []}
      - {eval_time: 15m, expr: 'count(ALERTS{alertname="Drift", alertstate="firing"})', exp_samples: [{value: 1}]}
      - {eval_time: 1h, expr: 'count(ALERTS{alertname="Drift", alertstate="firing"})', exp_samples: [{value: 1}]}
      - {eval_time: 90m, expr: 'count(ALERTS{alertname="Drift", alertstate="firing"})', exp_samples: []}

  - name: only lone slices
    interval: 5m
    input_series:
      - {series: 'neurosweep_drift_state{state="too_few_scans"}', values: 1x48}
      - {series: 'neurosweep_lone_slices_total', values: 0+1x48}
    promql_expr_test:
      - {eval_time: 1h, expr: 'count(ALERTS{alertname="DriftNotMeasured", alertstate="firing"})', exp_samples: []}
      - {eval_time: 4h, expr: 'count(ALERTS{alertname="DriftNotMeasured", alertstate="firing"})', exp_samples: [{value: 1}]}

  - name: unlike inputs at a quiet site
    interval: 5m
    input_series:
      - {series: 'neurosweep_predictions_total{label="CN"}', values: 0x5 4x9 8x8}
      - {series: 'neurosweep_unlike_training_total', values: 0x5 1x9 4x8}
    promql_expr_test:
      - {eval_time: 1h, expr: 'count(ALERTS{alertname="UnlikeTraining", alertstate="firing"})', exp_samples: []}
      - {eval_time: 90m, expr: 'count(ALERTS{alertname="UnlikeTraining", alertstate="firing"})', exp_samples: [{value: 1}]}

  - name: unlike inputs at a busy site
    interval: 5m
    input_series:
      - {series: 'neurosweep_predictions_total{label="CN"}', values: 0+35x96}
      - {series: 'neurosweep_unlike_training_total', values: 0+1x84 115+30x11}
    promql_expr_test:
      - {eval_time: 7h, expr: 'count(ALERTS{alertname="UnlikeTraining", alertstate="firing"})', exp_samples: []}
      - {eval_time: 450m, expr: 'count(ALERTS{alertname="UnlikeTraining", alertstate="firing"})', exp_samples: [{value: 1}]}

  - name: a busy site falls silent on day 8
    interval: 5m
    input_series:
      - {series: 'neurosweep_predictions_total{label="CN"}', values: 0+35x2304 80640x24}
      - {series: 'neurosweep_last_prediction_timestamp_seconds', values: 0+300x2304 691200x24}
    promql_expr_test:
      - {eval_time: 8d30m, expr: 'count(ALERTS{alertname="NothingArriving", alertstate="firing"})', exp_samples: []}
      - {eval_time: 8d90m, expr: 'count(ALERTS{alertname="NothingArriving", alertstate="firing"})', exp_samples: [{value: 1}]}

  - name: a site with 10 scans on weekdays is silent at the weekend, and then on a weekday
    interval: 5m
    input_series:
      - {series: 'neurosweep_predictions_total{label="CN"}', values: 0+0.035x1439 50.4x575 50.4+0.035x1439 100.8x1000}
      - {series: 'neurosweep_last_prediction_timestamp_seconds', values: 0+300x1439 432000x575 604800+300x1439 1036800x1000}
    promql_expr_test:
      - {eval_time: 13d23h, expr: 'count(ALERTS{alertname="NothingArriving", alertstate="firing"})', exp_samples: []}
      - {eval_time: 15d, expr: 'count(ALERTS{alertname="NothingArriving", alertstate="firing"})', exp_samples: [{value: 1}]}

  - name: a new server that gets nothing for four days
    interval: 5m
    input_series:
      - {series: 'neurosweep_last_prediction_timestamp_seconds', values: 0x1200}
    promql_expr_test:
      - {eval_time: 3d, expr: 'count(ALERTS{alertname="NothingArriving", alertstate="firing"})', exp_samples: []}
      - {eval_time: 4d1h, expr: 'count(ALERTS{alertname="NothingArriving", alertstate="firing"})', exp_samples: [{value: 1}]}
