version: "2"

run:
  tests: true

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bodyclose
    - errorlint
    - misspell
    - revive
    - unconvert
  exclusions:
    rules:
      # The interface or the type already says what these methods do.
      - linters: [revive]
        text: 'exported: exported method \S+\.(String|Error|Unwrap|MarshalJSON|UnmarshalJSON) should have comment'

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
