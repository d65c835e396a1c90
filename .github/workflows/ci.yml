name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        script: [.ci/run, tests/routes/run.sh]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - run: rustup default 1.95
      - name: Install the test tools and actionlint
        run: |
          sudo apt-get update
          sudo apt-get install -y --no-install-recommends inspircd atheme-services faketime
          # The full-disk test mounts a small file system in a namespace of its own.
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0 || true
          # Ubuntu's profile lets the server read only its system-wide config.
          sudo apparmor_parser -R /etc/apparmor.d/usr.sbin.inspircd || true
          go install github.com/rhysd/actionlint/cmd/actionlint@v1.7.7
          echo "$(go env GOPATH)/bin" >>"$GITHUB_PATH"
      - run: ${{ matrix.script }}

  other-systems:
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        os: [macos-15, windows-2022]
    steps:
      - uses: actions/checkout@v4
      - run: rustup default 1.95
      - run: cargo build --locked
      - run: cargo run --locked -- --version
