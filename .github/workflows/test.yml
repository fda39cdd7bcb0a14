name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  virtual-gpu:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    # ROCm 7 comes from Debian, and is mounted in a namespace.
    container:
      image: rust:1.95-bookworm
      options: --privileged
    steps:
      - uses: actions/checkout@v4
      - run: apt-get update && apt-get install --yes python3-pip && rustup component add clippy rustfmt
      - uses: actions/cache@v4
        with:
          path: ~/.local/share/zluda
          key: packages-${{ hashFiles('launcher/setup/**') }}
      - run: .ci/run

  # Set the repository variable HAS_ROCM_RUNNER once such a runner is registered. Pull requests never
  # reach it, because they could run anyone's code there.
  radeon:
    if: github.event_name == 'push' && vars.HAS_ROCM_RUNNER
    runs-on: [self-hosted, linux, rocm]
    timeout-minutes: 60
    env:
      ZLUDA_DEVICE: amd
    steps:
      - uses: actions/checkout@v4
      - run: cargo xtask test
      - if: always()
        run: target/release/zluda selftest
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: selftest
          path: zluda-selftest.json

  packages:
    uses: ./.github/workflows/packages.yml
