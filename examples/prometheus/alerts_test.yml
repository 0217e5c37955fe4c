# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
tests:
  - name: a stall outlasts an unreadable broker, which is one alert, and ends on recovery
    interval: 1m
    input_series:
      - series: protect_queue_alert{broker="main",vhost="/",queue="a\"b\nc\\",event="stalled"}
        values: _ 1 1 1 stale
      - series: protect_queue_verdict{broker="main",vhost="/",queue="a\"b\nc\\",verdict="unknown"}
        values: _ _ 1 1 stale
      - series: protect_queue_verdict{broker="main",vhost="/",queue="healthy",verdict="unknown"}
        values: _ _ 1 1 stale
      - series: protect_alert{broker="main",event="unknown"}
        values: _ _ 1 1 stale
    alert_rule_test:
      - {eval_time: 0m, alertname: ProtectQueueBroken}
      - eval_time: 1m
        alertname: ProtectQueueBroken
        exp_alerts: &stalled
          - exp_labels: {severity: critical, event: stalled, broker: main, vhost: /, queue: "a\"b\nc\\"}
            exp_annotations: {summary: 'stalled: queue "a\"b\nc\\" on broker main'}
      - {eval_time: 3m, alertname: ProtectQueueBroken, exp_alerts: *stalled}
      - {eval_time: 3m, alertname: ProtectQueueDegraded}
      - eval_time: 3m
        alertname: ProtectBrokerUnreadable
        exp_alerts:
          - exp_labels: {severity: critical, event: unknown, broker: main}
            exp_annotations: {summary: protect cannot read broker main}
      - {eval_time: 4m, alertname: ProtectQueueBroken}
      - {eval_time: 4m, alertname: ProtectBrokerUnreadable}

  - name: a paused queue raises nothing, a lagging one warns, and held restarts are told
    interval: 1m
    input_series:
      - {series: 'protect_queue_verdict{broker="main",queue="paused",verdict="stalled"}', values: '1'}
      - {series: 'protect_queue_paused{broker="main",queue="paused"}', values: '1'}
      - {series: 'protect_queue_alert{broker="main",queue="地面",event="lagging"}', values: '1'}
      - {series: 'protect_alert{event="held"}', values: '1'}
    alert_rule_test:
      - {eval_time: 0m, alertname: ProtectQueueBroken}
      - eval_time: 0m
        alertname: ProtectQueueDegraded
        exp_alerts:
          - exp_labels: {severity: warning, event: lagging, broker: main, queue: 地面}
            exp_annotations: {summary: 'lagging: queue "地面" on broker main'}
      - eval_time: 0m
        alertname: ProtectRestartsHeld
        exp_alerts:
          - exp_labels: {severity: critical, event: held}
            exp_annotations: {summary: protect is holding back restarts; protect status says why}
      - {eval_time: 0m, alertname: ProtectUnprotected}

  - name: passes go on with rules that no longer load, until they are mended
    interval: 1m
    input_series:
      - {series: 'protect_alert{event="unprotected"}', values: 1 stale}
    alert_rule_test:
      - eval_time: 0m
        alertname: ProtectUnprotected
        exp_alerts:
          - exp_labels: {severity: critical, event: unprotected}
            exp_annotations: {summary: protect cannot do its job; protect status says why}
      - {eval_time: 0m, alertname: ProtectRestartsHeld}
      - {eval_time: 1m, alertname: ProtectUnprotected}

  - name: one watchdog runs, one leaves a stale file, and one loses its file
    interval: 1m
    input_series:
      - {series: 'protect_last_pass_timestamp_seconds{instance="runs"}', values: 0+60x10}
      - {series: 'protect_last_pass_timestamp_seconds{instance="stale"}', values: 0 60+0x9}
      - {series: 'protect_last_pass_timestamp_seconds{instance="gone"}', values: 0 60 stale}
    alert_rule_test:
      - {eval_time: 6m, alertname: ProtectStopped}
      - eval_time: 7m
        alertname: ProtectStopped
        exp_alerts:
          - exp_labels: {severity: critical, instance: stale}
            exp_annotations: &stopped {summary: protect has not run for 5 minutes}
          - exp_labels: {severity: critical, instance: gone}
            exp_annotations: *stopped

  - name: no watchdog has ever run
    interval: 1m
    alert_rule_test:
      - eval_time: 0m
        alertname: ProtectStopped
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: *stopped
