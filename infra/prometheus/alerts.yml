groups:
  - name: goodform-availability
    rules:
      - alert: GoodformDown
        expr: up{job="goodform"} == 0 or absent(up{job="goodform"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The endpoint can't be scraped.

      - alert: GoodformNoReplica
        expr: |
          sum by (model) (max_over_time(goodform_open_requests[5m])) > 0
            and sum by (model) (goodform_processes{role="replica"}) == 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: Requests wait for {{ $labels.model }}, and no replica of it has started.

      - alert: GoodformServerErrors
        expr: |
          sum by (model) (rate(goodform_http_requests_total{status=~"5.."}[5m]))
            / sum by (model) (rate(goodform_http_requests_total[5m])) > 0.05
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: '{{ $value | humanizePercentage }} of requests for {{ $labels.model }} end in a 5xx.'

      - alert: GoodformOverloaded
        expr: |
          sum by (model) (rate(goodform_http_requests_total{status="429"}[5m]))
            / sum by (model) (rate(goodform_http_requests_total[5m])) > 0.01
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The queue of {{ $labels.model }} is full. Raise max_replicas, or add GPUs.

      - alert: GoodformSlowFirstToken
        expr: |
          histogram_quantile(0.95,
            sum by (model, le) (rate(goodform_time_to_first_token_seconds_bucket[5m]))) > 10
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: One in 20 generations of {{ $labels.model }} waits over 10 s for its first token.

      - alert: GoodformSlowMasks
        expr: |
          histogram_quantile(0.95,
            sum by (model, le) (rate(structured_output_mask_compute_ms_bucket[5m]))) > 25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Masks add over 25 ms to steps of {{ $labels.model }}, which slows its whole batch.

  # Each share needs enough answers behind it, so that one bad document wakes nobody.
  - name: goodform-quality
    rules:
      - alert: GoodformInvalidAnswers
        expr: |
          sum by (model, contract) (rate(goodform_answers_total{valid="false"}[30m]))
            / sum by (model, contract) (rate(goodform_answers_total[30m])) > 0.02
          and sum by (model, contract) (increase(goodform_answers_total[30m])) >= 100
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ $value | humanizePercentage }} of constrained requests get no valid answer.'

      - alert: GoodformFallbacks
        expr: |
          sum by (contract, contract_version) (rate(structured_output_fallback_total[30m]))
            / sum by (contract, contract_version) (rate(goodform_answers_total[30m])) > 0.1
          and sum by (contract, contract_version) (increase(goodform_answers_total[30m])) >= 100
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.contract }}@{{ $labels.contract_version }} often falls down its ladder.'

      - alert: GoodformFlagRateJumped
        expr: |
          sum by (contract) (rate(goodform_fields_flagged_total[1h]))
            / sum by (contract) (rate(goodform_fields_audited_total[1h]))
          > 0.02 + 2 * sum by (contract) (rate(goodform_fields_flagged_total[1d]))
            / sum by (contract) (rate(goodform_fields_audited_total[1d]))
          and sum by (contract) (increase(goodform_fields_audited_total[1h])) >= 500
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Twice as many fields of {{ $labels.contract }} are flagged as over the last day.

      - alert: GoodformLowAccuracy
        expr: min by (contract, contract_version) (structured_output_task_accuracy{source="review"}) < 0.9
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Reviews put {{ $labels.contract }}@{{ $labels.contract_version }} under 90% accuracy.

      - alert: GoodformReviewBacklog
        expr: sum by (contract) (goodform_review_backlog) > 1000
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: '{{ $value }} fields of {{ $labels.contract }} wait for a reviewer.'
