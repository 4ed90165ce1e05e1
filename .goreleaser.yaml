# Its archives have the names and files of "make dist".
version: 2
project_name: podlapse

builds:
  - &build
    id: podlapse
    binary: podlapse
    main: ./cmd/podlapse
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: ["-s -w -X podlapse.io/podlapse/cmd/internal/cli.version={{ .Tag }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
    goos: [linux, darwin]
    goarch: [amd64, arm64]
  # A copy, because krew refuses links in an archive.
  - <<: *build
    id: plugin
    binary: kubectl-podlapse

archives:
  - formats: [tar.gz]
    name_template: "podlapse_{{ .Tag }}_{{ .Os }}_{{ .Arch }}"
    files:
      - {src: LICENSE}
      - {src: README.md}
      - {src: .ci/kubectl_complete-podlapse, strip_parent: true}

checksum:
  name_template: checksums.txt

release:
  draft: true
  extra_files:
    - glob: manifests/install.yaml
