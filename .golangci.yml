version: "2"

run:
  tests: true
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - misspell
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - wastedassign
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: error-naming
        - name: error-return
        - name: exported
          arguments: [disableStutteringCheck]
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
    staticcheck:
      dot-import-whitelist: # how jet is meant to be used
        - github.com/go-jet/jet/v2/mysql
        - github.com/go-jet/jet/v2/postgres
        - github.com/go-jet/jet/v2/sqlite
  exclusions:
    generated: strict
    rules:
      - linters: [errcheck]
        text: "(Close|Rollback|fmt\\.Fprint(f|ln)?)` is not checked"

formatters:
  enable:
    - gofmt
    - goimports

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
