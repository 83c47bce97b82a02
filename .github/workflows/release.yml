# A tag such as v0.1.1 builds the wheels, the command and the source distribution, and attaches them to a draft release.
# A run that is started by hand only builds and tests them.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  RUST_VERSION: "1.95"
  CARGO_INCREMENTAL: "0"

jobs:
  version:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - name: Check that the tag is the version
        if: github.ref_type == 'tag'
        run: grep --line-regexp --fixed-strings "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml

  build:
    needs: version
    strategy:
      fail-fast: false
      matrix:
        include:
          # The command needs at least the C library of the system that builds it, so these are the oldest.
          - { target: x86_64-unknown-linux-gnu, runner: ubuntu-22.04 }
          - { target: aarch64-unknown-linux-gnu, runner: ubuntu-22.04-arm }
          - { target: x86_64-apple-darwin, runner: macos-15-intel }
          - { target: aarch64-apple-darwin, runner: macos-15 }
          - { target: x86_64-pc-windows-msvc, runner: windows-2025 }
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
      # So that the command runs without Microsoft's redistributable C library.
      CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS: -C target-feature=+crt-static
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Install Rust
        run: rustup toolchain install "$RUST_VERSION" --profile minimal && rustup default "$RUST_VERSION"

      - name: Test the engine
        run: cargo test --locked --no-default-features --test conformance --test chunk --test store

      - name: Build and try the command
        run: |
          cargo build --locked --release --target "$TARGET"
          name=newchunk-$TARGET
          mkdir "$name" dist
          cp LICENSE README.md "target/$TARGET/release/newchunk${{ runner.os == 'Windows' && '.exe' || '' }}" "$name"
          "$name/newchunk" bench samples/generated-weather.csv --summary
          python -m ${{ runner.os == 'Windows' && 'zipfile --create "dist/$name.zip"' || 'tarfile --create "dist/$name.tar.gz"' }} "$name"

      # One wheel serves every Python from 3.11 on. On Linux it is built in a container with an older C library.
      - name: Build the wheel
        uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          manylinux: "2_28"
          rust-toolchain: ${{ env.RUST_VERSION }}
          args: --locked --release --out dist --target-dir target/wheel

      - name: Try the wheel
        run: |
          python -m pip install dist/*.whl
          python -m newchunk import samples/generated-weather.csv weather.nck
          python -c "import newchunk; t = newchunk.open('weather.nck'); t.set('temp', 0, 1.5); t.compact(); t.verify()"

      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist
          if-no-files-found: error

  source:
    needs: version
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Install Rust
        run: rustup toolchain install "$RUST_VERSION" --profile minimal && rustup default "$RUST_VERSION"
      - name: Build the source distribution, and install from it
        run: |
          python -m pip install "$(grep ^maturin python/requirements-dev.txt)"
          maturin sdist --out dist
          python -m pip install dist/*.tar.gz
          newchunk bench samples/generated-weather.csv --summary
      - uses: actions/upload-artifact@v4
        with:
          name: source
          path: dist
          if-no-files-found: error

  draft:
    if: github.event_name == 'push'
    needs: [build, source]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum newchunk-* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes newchunk-* SHA256SUMS
