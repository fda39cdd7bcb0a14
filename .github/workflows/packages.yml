name: Packages

on:
  workflow_call:

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        system: [linux, windows]
    # The Linux package needs a C library at least as new as the builder's.
    runs-on: ubuntu-22.04
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - if: matrix.system == 'windows'
        run: |
          sudo apt-get update && sudo apt-get install --yes mingw-w64
          rustup target add x86_64-pc-windows-gnu
      - run: cargo xtask dist ${{ matrix.system }}
      - uses: actions/upload-artifact@v4
        with:
          name: package-${{ matrix.system }}
          path: target/dist/*
