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

      # increase() cannot see what a broker lost before its first scrape, hence the last clause.
      - alert: PlaitMessagesLost
        expr: >-
          increase(plait_dropped_for_broker_total[5m]) > 0
          or increase(plait_dropped_for_client_total[5m]) > 0
          or increase(plait_dropped_for_group_total[5m]) > 0
          or increase(plait_gap_messages_total[5m]) > 0
          or increase(plait_retained_dropped_total[5m]) > 0
          or (plait_dropped_for_broker_total + plait_dropped_for_client_total
          + plait_dropped_for_group_total + plait_gap_messages_total
          + plait_retained_dropped_total > 0 and plait_uptime_seconds < 300)
        labels: {severity: warning}
        annotations: {summary: "Messages were lost at or on the way to {{ $labels.instance }}"}

      # Some CAs issue revocation lists that last only a few days.
      - alert: PlaitCertificateExpiring
        expr: >-
          plait_tls_expiry_timestamp_seconds{file!="crl"} - time() < 14 * 86400
          or plait_tls_expiry_timestamp_seconds{file="crl"} - time() < 86400
        labels: {severity: warning}
        annotations: {summary: "Renew tls.{{ $labels.file }} at {{ $labels.instance }}, and reload"}

      - alert: PlaitLinkDown
        expr: plait_link_state == 2
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} has no link to {{ $labels.peer }}"}

      # Repair hides lighter loss. On TCP the figure is that of the last datagrams.
      - alert: PlaitLinkLossy
        expr: plait_link_loss_ratio > 0.05 and plait_link_transport == 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} loses over 5% of its packets to {{ $labels.peer }}"}

      - alert: PlaitLinkFallenBack
        expr: plait_link_transport == 2
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "UDP does not get through between {{ $labels.instance }} and {{ $labels.peer }}"}

      - alert: PlaitOverloaded
        expr: avg_over_time(plait_overloaded[5m]) > 0.5
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} cannot keep up; see plait flows"}

      - alert: PlaitPublishersHeldBack
        expr: plait_client_holding_back_seconds > 60 or plait_broker_holding_back_seconds > 60
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.client }}{{ $labels.broker }} slows the publishers of {{ $labels.topic }}"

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

      - alert: PlaitQueueBehind
        expr: plait_queue_oldest_age_seconds > 600
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "The work queue {{ $labels.group }} has a job that is over ten minutes old"}

      - alert: PlaitDeadLetters
        expr: increase(plait_queue_dead_letters_total[10m]) > 0
        labels: {severity: warning}
        annotations: {summary: "Jobs of the work queue {{ $labels.group }} have had their last try"}
