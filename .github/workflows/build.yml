name: Test and build

on:
  workflow_dispatch:
  pull_request:
  push:
    branches: [main]
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, windows-2025, macos-15]
        python: ["3.11", "3.13"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: python packaging/launch.py --test

  build:
    if: github.ref_type == 'tag' || github.event_name == 'workflow_dispatch'
    needs: test
    strategy:
      fail-fast: false
      matrix:
        include:
          # A Linux build needs its builder's glibc, so it is made on the oldest system it serves.
          - {os: ubuntu-24.04, container: "python:3.11-bookworm"}
          - {os: windows-2025}
          - {os: macos-15}
    runs-on: ${{ matrix.os }}
    container: ${{ matrix.container }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - if: runner.os == 'Linux'
        uses: mamba-org/setup-micromamba@v2
      - if: runner.os != 'Linux'
        uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - if: runner.os == 'Windows'
        run: |
          choco install nsis --yes --no-progress
          "${env:ProgramFiles(x86)}\NSIS" >> $env:GITHUB_PATH
      - run: python packaging/build.py

      - name: Install and smoke-test the Debian package
        if: runner.os == 'Linux'
        run: |
          apt-get update && apt-get install -y xvfb xauth ./dist/*.deb
          QT_QPA_PLATFORM=xcb xvfb-run python packaging/smoke.py /usr/bin/lesionlab
      - name: Install and smoke-test the Windows installer
        if: runner.os == 'Windows'
        run: |
          Start-Process -Wait (Get-Item dist/*.exe) /S
          python packaging/smoke.py "$env:LOCALAPPDATA\Programs\LesionLab\lesionlab.exe"
      - name: Smoke-test the macOS app
        if: runner.os == 'macOS'
        run: python packaging/smoke.py dist/LesionLab.app/Contents/MacOS/lesionlab

      - uses: actions/upload-artifact@v4
        with:
          name: lesionlab-${{ runner.os }}
          path: dist/lesionlab-*
          compression-level: 0
