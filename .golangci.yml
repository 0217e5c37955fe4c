version: "2"
run:
  build-tags: [zabbix, install]
linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, gocognit, gocritic, misspell, nilerr, unconvert, unparam, usestdlibvars]
  settings:
    gocognit:
      min-complexity: 30
    misspell:
      ignore-rules: [mesages]
    depguard:
      rules:
        decide-does-no-io:
          files: ["**/protect/decide/*.go", "!$test"]
          deny:
            - { pkg: os, desc: decide does no I/O }
            - { pkg: net, desc: decide does no I/O }
            - { pkg: protect/protect/rabbit, desc: pass feeds decide }
            - { pkg: protect/protect/remote, desc: pass acts for decide }
            - { pkg: protect/protect/notify, desc: pass acts for decide }
        only-cli-knows-the-sender:
          files: ["**/protect/*/*.go", "!**/protect/cli/*.go", "!$test"]
          deny:
            - { pkg: protect/protect/spool, desc: the watchdog does not import the sender }
            - { pkg: protect/protect/cli, desc: imports go one way }
        no-lab-in-the-product:
          files: ["**/protect/*/*.go", "!**/protect/lab/*.go", "!$test"]
          deny:
            - { pkg: protect/protect/lab, desc: lab is for tests }
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
