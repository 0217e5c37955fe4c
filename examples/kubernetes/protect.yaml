# Needs an image made with the Dockerfile beside this file, and a secret:
#   kubectl create secret generic protect --from-file=mq.secret --from-file=id_ed25519 --from-file=known_hosts
apiVersion: v1
kind: ConfigMap
metadata:
  name: protect
data:
  rules.toml: |
    state = "/var/lib/protect/state.json"
    log = "/var/lib/protect/protect.log"

    [broker.main]
    url = "http://rabbitmq:15672"
    user = "monitor"
    password_file = "/run/protect/mq.secret"

    # The pod's user has no name and no home, so none of these has a default.
    [ssh]
    user = "decoder"
    key = "/run/protect/id_ed25519"
    known_hosts = "/run/protect/known_hosts"

    [[rule]]
    queue = "observations"
    servers = ["decode1", "decode2"]
    path = "/opt/decoder"
    script = "decoder.sh"
---
# Clocks and cooldowns live here. Without it every pass is the first, and no stall is ever seen.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: protect
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 1Gi
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: protect
spec:
  schedule: "* * * * *"
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 30
  successfulJobsHistoryLimit: 1
  failedJobsHistoryLimit: 3
  jobTemplate:
    spec:
      backoffLimit: 0 # the next minute is the retry
      activeDeadlineSeconds: 300 # a pod that cannot start must not forbid all later ones
      template:
        spec:
          restartPolicy: Never
          terminationGracePeriodSeconds: 55
          automountServiceAccountToken: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            fsGroup: 65532
            fsGroupChangePolicy: OnRootMismatch
            seccompProfile: { type: RuntimeDefault }
          containers:
            - name: protect
              image: protect:1.0.0 # where you pushed it
              args: [run, --rules, /etc/protect/rules.toml]
              resources:
                requests: { cpu: 100m, memory: 128Mi }
                limits: { memory: 1Gi }
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: { drop: [ALL] }
              volumeMounts:
                - { name: rules, mountPath: /etc/protect, readOnly: true }
                - { name: secrets, mountPath: /run/protect, readOnly: true }
                - { name: state, mountPath: /var/lib/protect }
          volumes:
            - name: rules
              configMap: { name: protect }
            - name: secrets
              # 288 is octal 0440: root owns the files, and the pod reads them through fsGroup.
              secret: { secretName: protect, defaultMode: 288 }
            - name: state
              persistentVolumeClaim: { claimName: protect }
