name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          # The API is checked against earlier releases.
          fetch-depth: 0
      - uses: mamba-org/setup-micromamba@v2
      - run: rustup toolchain install 1.95 --profile minimal --component clippy,rustfmt && rustup default 1.95
      - run: .ci/run
      - run: cargo package --workspace --locked

  packages:
    strategy:
      matrix:
        include:
          # The program needs the glibc that it was built on, which there is 2.28.
          - { name: linux-x64, os: ubuntu-latest, container: "almalinux:8" }
          - { name: linux-arm64, os: ubuntu-24.04-arm, container: "almalinux:8" }
          - { name: darwin-arm64, os: macos-latest }
          - { name: darwin-x64, os: macos-15-intel }
          - { name: win32-x64, os: windows-latest }
    runs-on: ${{ matrix.os }}
    container: ${{ matrix.container }}
    steps:
      - if: matrix.container
        run: |
          dnf install --assumeyes gcc-toolset-14-gcc git python3.11 python3.11-pip
          alternatives --set python3 /usr/bin/python3.11
          curl --proto '=https' --fail --silent https://sh.rustup.rs | sh -s -- -y --default-toolchain none
          printf '%s\n' /opt/rh/gcc-toolset-14/root/usr/bin "$HOME/.cargo/bin" >> "$GITHUB_PATH"
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - if: runner.os != 'Windows'
        run: cargo xtask dist registries
      # Git's bash has a `tar` that writes no zip file.
      - if: runner.os == 'Windows'
        shell: pwsh
        run: cargo xtask dist registries
      - name: Run a cell with the program in the wheel
        run: |
          python3 -m pip install --no-deps --target unpacked target/dist/*.whl
          test "$(unpacked/*/codemode run -e 'return 6 * 7')" = 42
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.name }}
          path: target/dist

  draft:
    needs: [check, packages]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
      # Each platform has built the npm library too, and any of those will do.
      - run: mkdir all && for name in linux-* darwin-* win32-*; do cp --update=none "$name"/codemode-* all; done
      - run: sha256sum codemode-* > SHA256SUMS
        working-directory: all
      - run: gh release create "$GITHUB_REF_NAME" --draft --generate-notes --repo "$GITHUB_REPOSITORY" all/*
        env:
          GH_TOKEN: ${{ github.token }}
