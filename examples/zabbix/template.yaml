# For Zabbix 6.0 and later. docs/alerts.md describes the items.
zabbix_export:
  version: '6.0'
  groups:
    - uuid: a571c0d144b14fd4a87a9d9b2aa9fcd6
      name: Templates/Applications
  templates:
    - uuid: ed744e9a58124997b00914d037c369b7
      template: protect
      name: protect
      description: RabbitMQ queues, as the protect watchdog judges them. Raise CacheSize before linking it for many queues; see docs/alerts.md.
      groups:
        - name: Templates/Applications
      macros:
        - macro: '{$PROTECT.ALLOWED_HOSTS}'
          value: '0.0.0.0/0,::/0'
          description: Who may send these values. Set it on the host to the address of the machine that runs protect.
        - macro: '{$PROTECT.NODATA}'
          value: 5m
          description: How long protect may stay away before that is a problem.
      items:
        - uuid: 2b6afef360a3476ead861d9f47f0c572
          name: 'Last pass'
          key: 'protect.heartbeat'
          type: TRAP
          allowed_hosts: '{$PROTECT.ALLOWED_HOSTS}'
          delay: '0'
          history: 14d
          units: unixtime
          triggers:
            - uuid: bba0a723dad449849ae80712d8a07c47
              name: 'protect has stopped running'
              expression: 'nodata(/protect/protect.heartbeat,{$PROTECT.NODATA})=1'
              priority: HIGH
              description: 'No queue is watched or restarted. Look at cron, then try protect run.'
              tags: [{tag: event, value: heartbeat}]
        - uuid: cf704f5eb7144525bc6571e7883258be
          name: 'Values that Zabbix refused'
          key: 'protect.refused'
          type: TRAP
          allowed_hosts: '{$PROTECT.ALLOWED_HOSTS}'
          delay: '0'
          history: 14d
          triggers:
            - uuid: f0e18c8637ff499cbffac5f95fea5593
              name: 'Zabbix refuses values from protect'
              expression: 'min(/protect/protect.refused,#30)>0 and count(/protect/protect.refused,#30)=30'
              priority: WARNING
              description: 'Discovery has not created some items, or they are disabled.'
              tags: [{tag: event, value: refused}]
        - uuid: 28772a308a534a6cb65489ad55269f2f
          name: 'Alerts about no one queue or broker'
          key: 'protect.general'
          type: TRAP
          allowed_hosts: '{$PROTECT.ALLOWED_HOSTS}'
          delay: '0'
          history: 14d
          value_type: TEXT
          trends: '0'
          triggers:
            - uuid: 8e0e058c01804af19770204288e0f923
              name: 'protect is holding back restarts'
              expression: 'find(/protect/protect.general,,"like","held: ")=1'
              priority: HIGH
              opdata: '{ITEM.LASTVALUE1}'
              description: 'Many queues stalled together, or more programs need a restart than max_restarts allows.'
              tags: [{tag: event, value: held}]
            - uuid: f551b49559e64093bbad66d6cc6ba2bf
              name: 'protect cannot do its job'
              expression: 'find(/protect/protect.general,,"like","unprotected: ")=1'
              priority: HIGH
              opdata: '{ITEM.LASTVALUE1}'
              description: 'Its rules do not load or watch nothing, or its state cannot be used. Try protect status.'
              tags: [{tag: event, value: unprotected}]
        - uuid: e90bb4b0181945b3baf40d8d5ad9f8c9
          name: 'Latest news'
          key: 'protect.summary'
          type: TRAP
          allowed_hosts: '{$PROTECT.ALLOWED_HOSTS}'
          delay: '0'
          history: 14d
          value_type: TEXT
          trends: '0'
      discovery_rules:
        - uuid: f5459e3d592e4f6b808ba686c018efb8
          name: Queues
          key: protect.queues
          type: TRAP
          allowed_hosts: '{$PROTECT.ALLOWED_HOSTS}'
          delay: '0'
          lifetime: 7d
          preprocessing:
            - type: DISCARD_UNCHANGED_HEARTBEAT
              parameters: [1h]
          item_prototypes:
            - uuid: 37407efa113e44a5aa2fffe18ba93008
              name: '{#QUEUE}: messages'
              key: 'protect.messages[{#ID}]'
              type: TRAP
              allowed_hosts: '{$PROTECT.ALLOWED_HOSTS}'
              delay: '0'
              history: 14d
              tags:
                - {tag: broker, value: '{#BROKER}'}
                - {tag: vhost, value: '{#VHOST}'}
                - {tag: queue, value: '{#QUEUE}'}
              preprocessing:
                - type: DISCARD_UNCHANGED_HEARTBEAT
                  parameters: [1h]
            - uuid: 3456ef1749b04e6ba3d6fc8006bc3c5f
              name: '{#QUEUE}: verdict'
              key: 'protect.verdict[{#ID}]'
              type: TRAP
              allowed_hosts: '{$PROTECT.ALLOWED_HOSTS}'
              delay: '0'
              history: 14d
              value_type: CHAR
              trends: '0'
              tags:
                - {tag: broker, value: '{#BROKER}'}
                - {tag: vhost, value: '{#VHOST}'}
                - {tag: queue, value: '{#QUEUE}'}
              preprocessing:
                - type: DISCARD_UNCHANGED_HEARTBEAT
                  parameters: [1h]
            - uuid: c253e79c74184053b8ab1bfd6b785464
              name: '{#QUEUE}: reason'
              key: 'protect.reason[{#ID}]'
              type: TRAP
              allowed_hosts: '{$PROTECT.ALLOWED_HOSTS}'
              delay: '0'
              history: 14d
              value_type: TEXT
              trends: '0'
              tags:
                - {tag: broker, value: '{#BROKER}'}
                - {tag: vhost, value: '{#VHOST}'}
                - {tag: queue, value: '{#QUEUE}'}
              preprocessing:
                - type: DISCARD_UNCHANGED_HEARTBEAT
                  parameters: [1h]
            - uuid: 6c321cce5d874c13ae1249ad9d9f06a0
              name: '{#QUEUE}: open alerts'
              key: 'protect.alerts[{#ID}]'
              type: TRAP
              allowed_hosts: '{$PROTECT.ALLOWED_HOSTS}'
              delay: '0'
              history: 14d
              value_type: CHAR
              trends: '0'
              tags:
                - {tag: broker, value: '{#BROKER}'}
                - {tag: vhost, value: '{#VHOST}'}
                - {tag: queue, value: '{#QUEUE}'}
              preprocessing:
                - type: DISCARD_UNCHANGED_HEARTBEAT
                  parameters: [1h]
          # Each names the reason only so that the problem can show it.
          trigger_prototypes:
            - uuid: 5b3f9fab76094f588154623db7f9723c
              name: 'Restarts do not help {#QUEUE}'
              expression: 'find(/protect/protect.alerts[{#ID}],,"like","not_helping")=1 and length(last(/protect/protect.reason[{#ID}]))>=0'
              priority: DISASTER
              opdata: '{ITEM.LASTVALUE2}'
              tags: [{tag: event, value: not_helping}]
            - uuid: 9844cd13c76e4d61a5cfbdbec3856a10
              name: '{#QUEUE} is stalled'
              expression: 'find(/protect/protect.alerts[{#ID}],,"like","stalled")=1 and length(last(/protect/protect.reason[{#ID}]))>=0'
              priority: HIGH
              opdata: '{ITEM.LASTVALUE2}'
              tags: [{tag: event, value: stalled}]
            - uuid: 935140ce926f4abea40adfb5521dcba4
              name: '{#QUEUE} is missing'
              expression: 'find(/protect/protect.alerts[{#ID}],,"like","missing")=1 and length(last(/protect/protect.reason[{#ID}]))>=0'
              priority: HIGH
              opdata: '{ITEM.LASTVALUE2}'
              tags: [{tag: event, value: missing}]
            - uuid: fab5c2ad439a477796bac3b05e084d8d
              name: 'Nothing is forwarded to {#QUEUE}'
              expression: 'find(/protect/protect.alerts[{#ID}],,"like","unforwarded")=1 and length(last(/protect/protect.reason[{#ID}]))>=0'
              priority: HIGH
              opdata: '{ITEM.LASTVALUE2}'
              tags: [{tag: event, value: unforwarded}]
            - uuid: 6b2605717fc446cf9c3c1c2a6c8a258a
              name: '{#QUEUE} is silent'
              expression: 'find(/protect/protect.alerts[{#ID}],,"like","silent")=1 and length(last(/protect/protect.reason[{#ID}]))>=0'
              priority: AVERAGE
              opdata: '{ITEM.LASTVALUE2}'
              tags: [{tag: event, value: silent}]
            - uuid: 511a60a36057407ba63c1fee3492fbd5
              name: 'An alert of its rule holds for {#QUEUE}'
              expression: 'find(/protect/protect.alerts[{#ID}],,"like","alert")=1 and length(last(/protect/protect.reason[{#ID}]))>=0'
              priority: AVERAGE
              opdata: '{ITEM.LASTVALUE2}'
              tags: [{tag: event, value: alert}]
            - uuid: ae56b3c3fe144f6a834fb62f7ce8bd83
              name: 'The state of {#QUEUE} is unknown'
              expression: 'find(/protect/protect.alerts[{#ID}],,"like","unknown")=1 and length(last(/protect/protect.reason[{#ID}]))>=0'
              priority: WARNING
              opdata: '{ITEM.LASTVALUE2}'
              tags: [{tag: event, value: unknown}]
            - uuid: e02e61a527c94108bfa5dfe76d73366a
              name: '{#QUEUE} is lagging'
              expression: 'find(/protect/protect.alerts[{#ID}],,"like","lagging")=1 and length(last(/protect/protect.reason[{#ID}]))>=0'
              priority: WARNING
              opdata: '{ITEM.LASTVALUE2}'
              tags: [{tag: event, value: lagging}]
        - uuid: 90ed65c83ef74fab86a805c66fd565b9
          name: Brokers
          key: protect.brokers
          type: TRAP
          allowed_hosts: '{$PROTECT.ALLOWED_HOSTS}'
          delay: '0'
          lifetime: 7d
          preprocessing:
            - type: DISCARD_UNCHANGED_HEARTBEAT
              parameters: [1h]
          item_prototypes:
            - uuid: 0f4903d6a4064a4fb14f68e2faac4bf8
              name: 'Broker {#BROKER}'
              key: 'protect.broker[{#ID}]'
              type: TRAP
              allowed_hosts: '{$PROTECT.ALLOWED_HOSTS}'
              delay: '0'
              history: 14d
              value_type: TEXT
              trends: '0'
              tags: [{tag: broker, value: '{#BROKER}'}]
              trigger_prototypes:
                - uuid: cb0977d2df214b3f90f1ee50320f4eb2
                  name: 'Broker {#BROKER} cannot be read'
                  expression: 'last(/protect/protect.broker[{#ID}])<>"ok"'
                  priority: HIGH
                  opdata: '{ITEM.LASTVALUE1}'
                  description: 'Its queues are not judged, and their problems stay as they were.'
                  tags: [{tag: event, value: unknown}]
