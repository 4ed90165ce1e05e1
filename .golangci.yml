version: "2"

run:
  timeout: 15m
  tests: true
  build-tags: [node, clouds, ui]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - forbidigo
    - gocritic
    - makezero
    - misspell
    - nilerr
    - nilnesserr
    - nolintlint
    - reassign
    - revive
    - testifylint
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^errors\.(Is[A-Z]\w*|ReasonForError|HasStatusCause|APIStatus)$
          pkg: ^k8s\.io/apimachinery/pkg/api/errors$
          msg: sort API errors with kube.Classify, or with a predicate in reaper/kube/failure.go
    nolintlint:
      require-explanation: true
      require-specific: true
    testifylint:
      enable-all: true
      disable:
        # Whether a failed check ends the test is the test's own choice.
        - require-error
        # Counters and gauges hold whole numbers, which compare exactly.
        - float-compare
  exclusions:
    presets:
      # Unchecked errors of Close, Flush, os.Remove and printing.
      - std-error-handling
    rules:
      # Package kube sorts API errors for the product. Tests and their rigs may look for themselves.
      - linters: [forbidigo]
        path: ^reaper/kube/|^cmd/internal/(test|testenv|tools)/|_test\.go$

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
