# For `promtool test rules`. Samples are a minute apart.
rule_files: [../../config/examples/alerts.yml]

tests:
  - name: a single loss in any counter
    interval: 1m
    input_series:
      - {series: 'plait_dropped_for_broker_total{instance="a"}', values: 0x9 1x20}
      - {series: 'plait_dropped_for_client_total{instance="b"}', values: 0x9 1x20}
      - {series: 'plait_dropped_for_group_total{instance="c"}', values: 0x9 1x20}
      - {series: 'plait_gap_messages_total{instance="d"}', values: 0x9 1x20}
      - {series: 'plait_retained_dropped_total{instance="e"}', values: 0x9 1x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: PlaitMessagesLost, exp_alerts: []}
      - eval_time: 10m
        alertname: PlaitMessagesLost
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: Messages were lost at or on the way to a}
          - exp_labels: {severity: warning, instance: b}
            exp_annotations: {summary: Messages were lost at or on the way to b}
          - exp_labels: {severity: warning, instance: c}
            exp_annotations: {summary: Messages were lost at or on the way to c}
          - exp_labels: {severity: warning, instance: d}
            exp_annotations: {summary: Messages were lost at or on the way to d}
          - exp_labels: {severity: warning, instance: e}
            exp_annotations: {summary: Messages were lost at or on the way to e}
      - {eval_time: 20m, alertname: PlaitMessagesLost, exp_alerts: []}

  - name: a loss before the first scrape
    interval: 1m
    input_series:
      - {series: 'plait_uptime_seconds{instance="a"}', values: 30+60x20}
      - {series: 'plait_dropped_for_broker_total{instance="a"}', values: 0x20}
      - {series: 'plait_dropped_for_client_total{instance="a"}', values: 0x20}
      - {series: 'plait_dropped_for_group_total{instance="a"}', values: 0x20}
      - {series: 'plait_gap_messages_total{instance="a"}', values: 1x20}
      - {series: 'plait_retained_dropped_total{instance="a"}', values: 0x20}
    alert_rule_test:
      - eval_time: 1m
        alertname: PlaitMessagesLost
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: Messages were lost at or on the way to a}
      - {eval_time: 10m, alertname: PlaitMessagesLost, exp_alerts: []}

  - name: files that expire, and are renewed
    interval: 1m
    input_series:
      # Each comes within its notice after five minutes.
      - series: 'plait_tls_expiry_timestamp_seconds{instance="a", file="cert"}'
        values: 1209900x9 31536000x5
      - series: 'plait_tls_expiry_timestamp_seconds{instance="a", file="crl"}'
        values: 86700x9 31536000x5
    alert_rule_test:
      - {eval_time: 4m, alertname: PlaitCertificateExpiring, exp_alerts: []}
      - eval_time: 6m
        alertname: PlaitCertificateExpiring
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, file: cert}
            exp_annotations: {summary: "Renew tls.cert at a, and reload"}
          - exp_labels: {severity: warning, instance: a, file: crl}
            exp_annotations: {summary: "Renew tls.crl at a, and reload"}
      - {eval_time: 11m, alertname: PlaitCertificateExpiring, exp_alerts: []}

  - name: heavy loss and a fallback, but neither light loss nor TCP by a setting
    interval: 1m
    input_series:
      - {series: 'plait_link_loss_ratio{instance="a", peer="heavy"}', values: 0.08x14 0x5}
      - {series: 'plait_link_transport{instance="a", peer="heavy"}', values: 0x20}
      - {series: 'plait_link_loss_ratio{instance="a", peer="light"}', values: 0.02x20}
      - {series: 'plait_link_transport{instance="a", peer="light"}', values: 0x20}
      - {series: 'plait_link_loss_ratio{instance="a", peer="blocked"}', values: 0.3x20}
      - {series: 'plait_link_transport{instance="a", peer="blocked"}', values: 2x14 0x5}
      - {series: 'plait_link_transport{instance="a", peer="tcp"}', values: 1x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: PlaitLinkLossy, exp_alerts: []}
      - eval_time: 11m
        alertname: PlaitLinkLossy
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, peer: heavy}
            exp_annotations: {summary: a loses over 5% of its packets to heavy}
      - eval_time: 11m
        alertname: PlaitLinkFallenBack
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, peer: blocked}
            exp_annotations: {summary: UDP does not get through between a and blocked}
      - {eval_time: 16m, alertname: PlaitLinkLossy, exp_alerts: []}
      - {eval_time: 16m, alertname: PlaitLinkFallenBack, exp_alerts: []}

  - name: a work queue that nobody serves, and one that gives a job up
    interval: 1m
    input_series:
      - {series: 'plait_queue_oldest_age_seconds{group="idle"}', values: 0+60x20}
      - {series: 'plait_queue_dead_letters_total{group="failing"}', values: 3x10 4x10}
    alert_rule_test:
      - {eval_time: 10m, alertname: PlaitQueueBehind, exp_alerts: []}
      - eval_time: 14m
        alertname: PlaitQueueBehind
        exp_alerts:
          - exp_labels: {severity: warning, group: idle}
            exp_annotations: {summary: The work queue idle has a job that is over ten minutes old}
      - {eval_time: 9m, alertname: PlaitDeadLetters, exp_alerts: []}
      - eval_time: 12m
        alertname: PlaitDeadLetters
        exp_alerts:
          - exp_labels: {severity: warning, group: failing}
            exp_annotations: {summary: Jobs of the work queue failing have had their last try}
