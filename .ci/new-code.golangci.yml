# These rules apply only to the lines that have changed since this file was added.
version: "2"

run:
  timeout: 1h
  tests: true
  build-tags: [node, ui]
  relative-path-mode: gomod

linters:
  default: none
  enable: [gocritic, lll]
  settings:
    lll:
      line-length: 140
    gocritic:
      disable-all: true
      enabled-checks: [ruleguard]
      settings:
        ruleguard:
          failOn: all
          rules: ${base-path}/cmd/internal/tools/lintrules/rules.go

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
  uniq-by-line: false
