name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - uses: actions/setup-node@v4
        with: { node-version: 26 }
      - run: rustup default 1.100.1 && rustup component add clippy rustfmt
      # As root, because the real agents run in a network namespace of their own.
      - run: |
          sudo chown -R root: .
          sudo env "PATH=$PATH" "HOME=$HOME" .ci/run

  macos:
    runs-on: macos-15
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with: { node-version: 26 }
      - run: rustup default 1.100.1 && rustup component add clippy
      - run: cargo clippy --locked --all-targets -- -D warnings
      # Homebrew's ntfy for macOS has no server.
      - run: "scripts/test -- --skip pings:: --skip away:: --skip privacy:: --skip replies:: --skip services::"
