PYTHON ?= python$(shell cat .python-version)
# Tests run side by side, so a thread that waits must not spin.
PYTEST = OMP_WAIT_POLICY=passive .venv/bin/pytest --numprocesses logical --maxprocesses 4 --dist worksteal --durations 10
export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: install demo lint test test-slow lock
install: .venv/installed

.venv/installed: requirements.lock pyproject.toml
	test -x .venv/bin/python || $(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --constraint requirements.lock --editable '.[demo,dev,team]'
	touch $@

demo: install
	test -e .git || git init --quiet  # DVC needs a repository, which an unpacked archive lacks
	.venv/bin/dvc repro

lint: install
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

test: lint
	$(PYTEST)

test-slow: install
	$(PYTEST) -m slow

# Pins what is installed now. GPU libraries are left to torch, which pins them itself.
# On macOS, OpenCV is left to pip, since its newest wheels need a newer system than torch does.
lock:
	.venv/bin/pip freeze --exclude-editable | grep -Eiv '^(nvidia|cuda|triton)' \
		| sed -E 's/\+.*//; s/^(opencv.*)/\1; sys_platform != "darwin"/' > requirements.lock
