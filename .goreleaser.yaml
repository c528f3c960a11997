# `goreleaser release --snapshot --clean` builds everything into dist/.
# CAUCUS_RELEASE_URL is where the archives will be served from, for the Homebrew recipe.
version: 2
project_name: caucus

before:
  hooks: [.ci/release-files]

builds:
  - main: ./cmd/caucus
    env: [CGO_ENABLED=0]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.release={{ .Version }}"]

archives:
  - files:
      - LICENSE
      - README.md
      - docs/*
      - {src: .release/completions/*, dst: completions, strip_parent: true}
      - {src: ".release/{caucus.1,crew,design,crewmate}", dst: ., strip_parent: true}

nfpms:
  - formats: [deb]
    maintainer: The caucus authors
    description: &description Terminal multiplexer for teams of coding agents
    license: MIT
    section: devel
    dependencies: ["git (>= 1:2.20)"]
    contents:
      - {src: caucus, dst: /usr/bin/crew, type: symlink}
      - {src: caucus, dst: /usr/bin/design, type: symlink}
      - {src: caucus, dst: /usr/bin/crewmate, type: symlink}
      - {src: .release/caucus.1.gz, dst: /usr/share/man/man1/caucus.1.gz}
      - {src: .release/completions/caucus.bash, dst: /usr/share/bash-completion/completions/caucus}
      - {src: .release/completions/caucus.zsh, dst: /usr/share/zsh/vendor-completions/_caucus}
      - {src: .release/completions/caucus.fish, dst: /usr/share/fish/vendor_completions.d/caucus.fish}
      - {src: LICENSE, dst: /usr/share/doc/caucus/copyright}
      - {src: docs/*, dst: /usr/share/doc/caucus/}

brews:
  - description: *description
    license: MIT
    skip_upload: true
    repository: {owner: caucus, name: homebrew-tap}
    url_template: '{{ envOrDefault "CAUCUS_RELEASE_URL" (printf "file://%s/dist" .Env.PWD) }}/{{ .ArtifactName }}'
    dependencies: [git]
    install: |
      bin.install "caucus"
      %w[crew design crewmate].each { |name| bin.install_symlink "caucus" => name }
      man1.install "caucus.1"
      doc.install Dir["docs/*"]
      generate_completions_from_executable(bin/"caucus", "completion")
    test: system bin/"caucus", "version"

snapshot:
  version_template: "0.0.0-{{ .ShortCommit }}"

changelog:
  disable: true
