# Alert rules for Prometheus. docs/deployment.md says what to do when a budget is missed.
groups:
  - name: plait
    rules:
      - alert: PlaitBrokerDown
        expr: up{job="plait"} == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} does not answer"}

      - alert: PlaitBudgetMissed
        expr: rate(plait_budget_missed_total[5m]) > 0.01 * rate(plait_latency_seconds_count[5m])
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Over 1% of {{ $labels.pattern }} from {{ $labels.origin }} is late or expires"

      - alert: PlaitMessagesLost
        expr: >-
          increase(plait_dropped_for_broker_total[5m]) + increase(plait_dropped_for_client_total[5m])
          + increase(plait_gap_messages_total[5m]) > 0
        labels: {severity: warning}
        annotations: {summary: "Subscribers get gaps at or from {{ $labels.instance }}"}

      - alert: PlaitLinkDown
        expr: plait_link_state == 2
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} has no link to {{ $labels.peer }}"}

      - alert: PlaitOverloaded
        expr: avg_over_time(plait_overloaded[5m]) > 0.5
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} cannot keep up; see plait flows"}

      - alert: PlaitStoreFailing
        expr: plait_store_failing == 1
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} cannot write its store"}

      - alert: PlaitQueryBehind
        expr: plait_query_lag_seconds > 10 or plait_query_stopped == 1
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "The query {{ $labels.query }} is behind or has stopped"}
