# Each target sets up the environment that it needs, with pinned versions. The tests need Python 3.11, as bpy 4.5 does.
PYTHON ?= python3
TEST_PYTHON ?= python3.11

.PHONY: demo test lint

demo: .venv/ready
	.venv/bin/saga demo

test: .venv-test/ready
	.venv-test/bin/python -m pytest

lint: .venv-test/ready
	.venv-test/bin/ruff check
	.venv-test/bin/ruff format --check
	.venv-test/bin/mypy
	.venv-test/bin/lint-imports

.venv/ready: pyproject.toml requirements/engine.txt
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet -r requirements/engine.txt -e .
	touch $@

.venv-test/ready: pyproject.toml requirements/test.txt
	$(TEST_PYTHON) -m venv .venv-test
	.venv-test/bin/python -m pip install --quiet -r requirements/test.txt -e .
	touch $@
