name: Checks

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  # PyPI's build for Linux brings gigabytes of CUDA with it.
  CPU_TORCH: https://download.pytorch.org/whl/cpu

jobs:
  install:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest, macos-latest]
        python: ["3.11", "3.13"]
        numpy: ["1.26", "2"]
        exclude:
          # numpy 1.26 has no wheels for Python 3.13.
          - { python: "3.13", numpy: "1.26" }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - if: runner.os == 'Linux'
        run: python -m pip install --index-url "$CPU_TORCH" torch
      - name: The wheel runs the demo outside the checkout
        run: |
          python -m pip wheel --no-deps --wheel-dir dist .
          python -m pip install dist/*.whl "numpy==${{ matrix.numpy }}.*"
          cd "$RUNNER_TEMP"
          saga demo --out from-wheel
      - name: So does a git URL
        run: |
          python -m pip uninstall --yes saga-engine
          python -m pip install "git+$(python -c 'import pathlib; print(pathlib.Path.cwd().as_uri())')"
          cd "$RUNNER_TEMP"
          saga demo --out from-git

  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - if: runner.os == 'Linux'
        name: Libraries of the bpy wheel and of Mitsuba, and PyTorch for the CPU
        run: |
          sudo apt-get update
          sudo apt-get install -y --no-install-recommends libx11-6 libxrender1 libxfixes3 libxi6 libxext6 \
            libxkbcommon0 libsm6 libice6 libgl1 libllvm19
          grep '^torch' requirements/test.txt | xargs python -m pip install --no-deps --index-url "$CPU_TORCH"
      - run: python -m pip install -r requirements/test.txt -e .
      - if: runner.os == 'Linux'
        run: ruff check && ruff format --check && mypy && lint-imports
      - run: python -m pytest
