name: Build

on:
  workflow_dispatch:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-22.04, windows-2022, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - if: runner.os == 'Linux'
        uses: mamba-org/setup-micromamba@v2
      - run: python packaging/build.py

      - name: Install and smoke-test the Debian package
        if: runner.os == 'Linux'
        run: |
          sudo apt-get install -y xvfb ./dist/*.deb
          QT_QPA_PLATFORM=xcb xvfb-run python packaging/smoke.py /usr/bin/lesionlab
      - name: Install and smoke-test the Windows installer
        if: runner.os == 'Windows'
        run: |
          Start-Process -Wait (Get-Item dist/*.exe) "/VERYSILENT /DIR=$env:RUNNER_TEMP\LesionLab"
          python packaging/smoke.py "$env:RUNNER_TEMP\LesionLab\lesionlab.exe"
      - name: Smoke-test the macOS app
        if: runner.os == 'macOS'
        run: python packaging/smoke.py dist/LesionLab.app/Contents/MacOS/lesionlab

      - uses: actions/upload-artifact@v4
        with:
          name: lesionlab-${{ runner.os }}
          path: dist/lesionlab-*
          compression-level: 0
