# Read by .ci/release, in the folder where it gathers these files.
name: protect
version: ${VERSION}
release: 1
arch: ${ARCH}
maintainer: ${PROTECT_MAINTAINER}
section: admin
priority: optional
description: |-
  watchdog for RabbitMQ queues
  Run every minute, it restarts the consumers that have hung and alerts on
  queues that lag, fall silent or go missing.

contents:
  - { src: protect, dst: /usr/bin/protect }
  - { src: protect.1.gz, dst: /usr/share/man/man1/protect.1.gz }
  - { src: protect.bash, dst: /usr/share/bash-completion/completions/protect }
  - { src: protect.zsh, dst: /usr/share/zsh/vendor-completions/_protect, packager: deb }
  - { src: protect.zsh, dst: /usr/share/zsh/site-functions/_protect, packager: rpm }
  - { src: doc, dst: /usr/share/doc/protect, type: tree }
  - { src: rules.toml, dst: /etc/protect/rules.toml, type: config|noreplace }
  - { src: cron, dst: /etc/cron.d/protect, type: config|noreplace }
  - { src: logrotate, dst: /etc/logrotate.d/protect, type: config|noreplace }
  # The folder keeps secrets in, so a file that root makes there is right whatever its own mode.
  - { dst: /etc/protect, type: dir, file_info: { owner: root, group: protect, mode: 0750 } }
  - { dst: /var/lib/protect, type: dir, file_info: { owner: protect, group: protect, mode: 0750 } }
  - { dst: /var/log/protect, type: dir, file_info: { owner: protect, group: protect, mode: 0750 } }

scripts:
  preinstall: preinstall

overrides:
  deb:
    recommends: [cron | cron-daemon, logrotate, ca-certificates]
    scripts:
      postremove: postremove
  rpm:
    depends: [/usr/sbin/useradd]
    recommends: [cronie, logrotate, ca-certificates]
    # rpm 4.19 and later make a package depend on the owners of its files.
    provides: [user(protect), group(protect)]

deb:
  predepends: [passwd]
rpm:
  buildhost: localhost
