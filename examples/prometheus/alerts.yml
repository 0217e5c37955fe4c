# protect has already waited for each rule's `for`, so these rules do not wait again.
groups:
  - name: protect
    rules:
      - alert: ProtectQueueBroken
        expr: protect_queue_alert{event=~"not_helping|stalled|missing|unforwarded|silent"}
        labels:
          severity: critical
        annotations:
          summary: '{{ $labels.event }}: queue {{ printf "%q" $labels.queue }} on broker {{ $labels.broker }}'

      - alert: ProtectQueueDegraded
        expr: protect_queue_alert{event=~"alert|unknown|lagging"}
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.event }}: queue {{ printf "%q" $labels.queue }} on broker {{ $labels.broker }}'

      - alert: ProtectBrokerUnreadable
        expr: protect_alert{event="unknown"}
        labels:
          severity: critical
        annotations:
          summary: protect cannot read broker {{ $labels.broker }}

      - alert: ProtectRestartsHeld
        expr: protect_alert{event="held"}
        labels:
          severity: critical
        annotations:
          summary: protect is holding back restarts; protect status says why

      - alert: ProtectUnprotected
        expr: protect_alert{event="unprotected"}
        labels:
          severity: critical
        annotations:
          summary: protect cannot do its job; protect status says why

      # Looking back a day names the machine even when its file or its exporter is gone.
      - alert: ProtectStopped
        expr: >-
          time() - last_over_time(protect_last_pass_timestamp_seconds[1d]) > 300
          or absent_over_time(protect_last_pass_timestamp_seconds[1d])
        labels:
          severity: critical
        annotations:
          summary: protect has not run for 5 minutes
