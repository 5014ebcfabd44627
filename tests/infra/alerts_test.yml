# For `promtool test rules`. Each alert fires for a series in trouble, and not for a sound one.
rule_files: [../../infra/prometheus/alerts.yml]
tests:
  - name: availability
    interval: 1m
    input_series:
      - {series: 'up{job="goodform"}', values: 1x10 0x10}
      - {series: 'goodform_open_requests{model="bad"}', values: 3x20}
      - {series: 'goodform_open_requests{model="sound"}', values: 3x20}
      - {series: 'goodform_open_requests{model="asleep"}', values: 0x20}
      - {series: 'goodform_processes{model="bad", role="replica"}', values: 0x20}
      - {series: 'goodform_processes{model="sound", role="replica"}', values: 1x20}
      - {series: 'goodform_processes{model="asleep", role="replica"}', values: 0x20}
      - {series: 'goodform_http_requests_total{model="bad", status="200"}', values: 0+80x20}
      - {series: 'goodform_http_requests_total{model="bad", status="429"}', values: 0+10x20}
      - {series: 'goodform_http_requests_total{model="bad", status="503"}', values: 0+10x20}
      - {series: 'goodform_http_requests_total{model="sound", status="200"}', values: 0+999x20}
      - {series: 'goodform_http_requests_total{model="sound", status="429"}', values: 0+1x20}
      - {series: 'goodform_http_requests_total{model="sound", status="503"}', values: 0+1x20}
      - {series: 'goodform_time_to_first_token_seconds_bucket{model="bad", le="10.0"}', values: 0+5x20}
      - {series: 'goodform_time_to_first_token_seconds_bucket{model="bad", le="30.0"}', values: 0+10x20}
      - {series: 'goodform_time_to_first_token_seconds_bucket{model="bad", le="+Inf"}', values: 0+10x20}
      - {series: 'goodform_time_to_first_token_seconds_bucket{model="sound", le="10.0"}', values: 0+10x20}
      - {series: 'goodform_time_to_first_token_seconds_bucket{model="sound", le="30.0"}', values: 0+10x20}
      - {series: 'goodform_time_to_first_token_seconds_bucket{model="sound", le="+Inf"}', values: 0+10x20}
      - {series: 'structured_output_mask_compute_ms_bucket{model="bad", le="25.0"}', values: 0+5x20}
      - {series: 'structured_output_mask_compute_ms_bucket{model="bad", le="50.0"}', values: 0+10x20}
      - {series: 'structured_output_mask_compute_ms_bucket{model="bad", le="+Inf"}', values: 0+10x20}
      - {series: 'structured_output_mask_compute_ms_bucket{model="sound", le="25.0"}', values: 0+10x20}
      - {series: 'structured_output_mask_compute_ms_bucket{model="sound", le="50.0"}', values: 0+10x20}
      - {series: 'structured_output_mask_compute_ms_bucket{model="sound", le="+Inf"}', values: 0+10x20}
    alert_rule_test:
      - {eval_time: 14m, alertname: GoodformDown, exp_alerts: []}
      - eval_time: 20m
        alertname: GoodformDown
        exp_alerts:
          - exp_labels: {job: goodform, severity: critical}
            exp_annotations:
              summary: The endpoint can't be scraped.
      - {eval_time: 10m, alertname: GoodformNoReplica, exp_alerts: []}
      - eval_time: 20m
        alertname: GoodformNoReplica
        exp_alerts:
          - exp_labels: {model: bad, severity: critical}
            exp_annotations:
              summary: Requests wait for bad, and no replica of it has started.
      - eval_time: 20m
        alertname: GoodformServerErrors
        exp_alerts:
          - exp_labels: {model: bad, severity: critical}
            exp_annotations:
              summary: 10% of requests for bad end in a 5xx.
      - eval_time: 20m
        alertname: GoodformOverloaded
        exp_alerts:
          - exp_labels: {model: bad, severity: warning}
            exp_annotations:
              summary: The queue of bad is full. Raise max_replicas, or add GPUs.
      - eval_time: 20m
        alertname: GoodformSlowFirstToken
        exp_alerts:
          - exp_labels: {model: bad, severity: warning}
            exp_annotations:
              summary: One in 20 generations of bad waits over 10 s for its first token.
      - eval_time: 20m
        alertname: GoodformSlowMasks
        exp_alerts:
          - exp_labels: {model: bad, severity: warning}
            exp_annotations:
              summary: Masks add over 25 ms to steps of bad, which slows its whole batch.

  - name: quality
    interval: 5m
    input_series:
      - {series: 'goodform_answers_total{contract="bad", contract_version="1", valid="true"}', values: 0+90x72}
      - {series: 'goodform_answers_total{contract="bad", contract_version="1", valid="false"}', values: 0+10x72}
      - {series: 'structured_output_fallback_total{contract="bad", contract_version="1"}', values: 0+20x72}
      - {series: 'goodform_answers_total{contract="sound", contract_version="1", valid="true"}', values: 0+99x72}
      - {series: 'goodform_answers_total{contract="sound", contract_version="1", valid="false"}', values: 0+1x72}
      - {series: 'structured_output_fallback_total{contract="sound", contract_version="1"}', values: 0+1x72}
      - {series: 'goodform_answers_total{contract="rare", contract_version="1", valid="true"}', values: 0+1x72}
      - {series: 'goodform_answers_total{contract="rare", contract_version="1", valid="false"}', values: 0+1x72}
      - {series: 'structured_output_fallback_total{contract="rare", contract_version="1"}', values: 0+1x72}
      - {series: 'goodform_fields_audited_total{contract="bad"}', values: 0+100x72}
      - {series: 'goodform_fields_flagged_total{contract="bad"}', values: 0+5x60 350+50x11}
      - {series: 'structured_output_task_accuracy{contract="bad", contract_version="1", source="review"}', values: 0.8x72}
      - {series: 'goodform_review_backlog{contract="bad"}', values: 1500x72}
      - {series: 'goodform_fields_audited_total{contract="sound"}', values: 0+100x72}
      - {series: 'goodform_fields_flagged_total{contract="sound"}', values: 0+30x72}
      - {series: 'structured_output_task_accuracy{contract="sound", contract_version="1", source="review"}', values: 0.95x72}
      - {series: 'goodform_review_backlog{contract="sound"}', values: 10x72}
    alert_rule_test:
      - eval_time: 6h
        alertname: GoodformInvalidAnswers
        exp_alerts:
          - exp_labels: {contract: bad, severity: warning}
            exp_annotations:
              summary: 10% of constrained requests get no valid answer.
      - eval_time: 6h
        alertname: GoodformFallbacks
        exp_alerts:
          - exp_labels: {contract: bad, contract_version: "1", severity: warning}
            exp_annotations:
              summary: bad@1 often falls down its ladder.
      - {eval_time: 5h, alertname: GoodformFlagRateJumped, exp_alerts: []}
      - eval_time: 6h
        alertname: GoodformFlagRateJumped
        exp_alerts:
          - exp_labels: {contract: bad, severity: warning}
            exp_annotations:
              summary: Twice as many fields of bad are flagged as over the last day.
      - eval_time: 6h
        alertname: GoodformLowAccuracy
        exp_alerts:
          - exp_labels: {contract: bad, contract_version: "1", severity: warning}
            exp_annotations:
              summary: Reviews put bad@1 under 90% accuracy.
      - eval_time: 6h
        alertname: GoodformReviewBacklog
        exp_alerts:
          - exp_labels: {contract: bad, severity: warning}
            exp_annotations:
              summary: 1500 fields of bad wait for a reviewer.
