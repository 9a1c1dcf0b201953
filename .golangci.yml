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
    # Exceptions stand here and not in nolint comments, which a finding that was cached in another checkout would miss.
    rules:
      # websocket.Dial closes the body itself, and these tests do at cleanup.
      - linters: [bodyclose]
        path: (internal/client/tunnel|internal/e2e/service_(proxy|scaling)_test|web/rig_test)\.go
      # The interface or the type already says what these methods do.
      - linters: [revive]
        text: 'exported: exported method \S+\.(String|Error|Unwrap|MarshalJSON|UnmarshalJSON) should have comment'

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
