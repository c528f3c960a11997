version: "2"

run:
  allow-parallel-runners: true

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [caucus]

linters:
  default: standard
  enable:
    - depguard
    - errorlint
    - exhaustive
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
  exclusions:
    presets: [std-error-handling]
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      # Imports point down: cmd, tui, mcpserver, sessions, roles, worktree, then layout, term and pty.
      rules:
        below-cmd:
          files: ["${base-path}/tui/**", "${base-path}/mcpserver/**", "${base-path}/sessions/**", "${base-path}/roles/**", "${base-path}/worktree/**", "${base-path}/layout/**", "${base-path}/term/**", "${base-path}/pty/**"]
          deny:
            - {pkg: caucus/cmd, desc: imports point down}
        below-tui:
          files: ["${base-path}/mcpserver/**", "${base-path}/sessions/**", "${base-path}/roles/**", "${base-path}/worktree/**", "${base-path}/layout/**", "${base-path}/term/**", "${base-path}/pty/**"]
          deny:
            - {pkg: caucus/tui, desc: imports point down}
        below-mcpserver:
          files: ["${base-path}/sessions/**", "${base-path}/roles/**", "${base-path}/worktree/**", "${base-path}/layout/**", "${base-path}/term/**", "${base-path}/pty/**"]
          deny:
            - {pkg: caucus/mcpserver, desc: imports point down}
        below-sessions:
          files: ["${base-path}/roles/**", "${base-path}/worktree/**", "${base-path}/layout/**", "${base-path}/term/**", "${base-path}/pty/**"]
          deny:
            - {pkg: caucus/sessions, desc: imports point down}
        below-roles:
          files: ["${base-path}/worktree/**", "${base-path}/layout/**", "${base-path}/term/**", "${base-path}/pty/**"]
          deny:
            - {pkg: caucus/roles, desc: imports point down}
        below-worktree:
          files: ["${base-path}/layout/**", "${base-path}/term/**", "${base-path}/pty/**"]
          deny:
            - {pkg: caucus/worktree, desc: imports point down}
        engine:
          files: ["${base-path}/sessions/*.go"]
          deny:
            - {pkg: caucus/sessions/policy, desc: cmd registers the policies}
        no-interface:
          files: ["${base-path}/mcpserver/**", "${base-path}/sessions/**", "${base-path}/roles/**", "${base-path}/worktree/**", "${base-path}/layout/**", "${base-path}/term/**", "${base-path}/pty/**"]
          deny:
            - {pkg: charm.land/bubbletea, desc: only tui runs an interface}
        tui:
          files: ["${base-path}/tui/**"]
          deny:
            - {pkg: caucus/mcpserver, desc: the interface calls the engine}
            - {pkg: caucus/sessions/policy, desc: the interface holds no policy}
        programs:
          files: ["${base-path}/mcpserver/**", "${base-path}/sessions/**", "${base-path}/roles/**", "${base-path}/layout/**", "${base-path}/term/**", "!${base-path}/roles/readiness.go", "!$test"]
          deny:
            - {pkg: os/exec, desc: pty starts agents and worktree runs git}
