name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: write

jobs:
  release:
    runs-on: ubuntu-22.04
    steps:
      - uses: actions/checkout@v4
        with:
          # The API is checked against earlier releases.
          fetch-depth: 0
      - uses: mamba-org/setup-micromamba@v2
      - run: rustup toolchain install 1.95 --profile minimal --component clippy,rustfmt && rustup default 1.95
      - run: .ci/run
      - run: cargo package --workspace --locked
      - run: cargo build --release --locked --features wasm
      - run: tar --create --gzip --file codemode-x86_64-linux.tar.gz LICENSE-* --directory target/release codemode
      - run: gh release create "$GITHUB_REF_NAME" --draft --generate-notes codemode-x86_64-linux.tar.gz
        env:
          GH_TOKEN: ${{ github.token }}
