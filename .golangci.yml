version: "2"
run:
  build-tags: [zabbix, install, realtime]
linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, gocognit, gocritic, misspell, nilerr, unconvert, unparam, usestdlibvars]
  settings:
    gocognit:
      min-complexity: 30
    misspell:
      ignore-rules: [mosquitto, mesages]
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
        the-core-stands-alone:
          files: ["**/protect/**/*.go", "!**/protect/{cli,tools,station,testkit}/**", "!$test"]
          deny:
            - { pkg: protect/protect/tools, desc: the core does not import its tools }
            - { pkg: protect/protect/cli, desc: imports go one way }
            - { pkg: protect/protect/station, desc: the watchdog does not import the station }
            - { pkg: protect/protect/testkit, desc: testkit is for tests and the demo }
        no-testkit-in-the-product:
          files: ["**/protect/tools/**/*.go", "**/protect/cli/*.go", "**/protect/station/**/*.go", "!$test"]
          deny:
            - { pkg: protect/protect/testkit, desc: testkit is for tests and the demo }
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
