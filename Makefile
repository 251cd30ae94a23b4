# 3.14 if it is installed, or else the default. pyenv's shims fail here without the pinned version.
PYTHON ?= $(shell python3.14 -c '' 2>/dev/null && echo python3.14 \
	|| (cd / && python3 -c 'import sys; print(sys.executable)'))
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt
INSTALL := $(PIP)
# Modules compile on first import, since most installed ones are never imported. Without the cached
# bytecode, each of the tests' subprocesses would compile them again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint lock

demo: .venv/learn-installed
	$(BIN)/branchwise demo --overwrite

test: .venv/dev-installed
	$(BIN)/branchwise doctor --compile
	$(BIN)/pytest --quiet --numprocesses 2 --dist worksteal

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lock: .venv/dev-installed
	$(BIN)/uv pip compile pyproject.toml --all-extras --universal --upgrade --quiet \
		--no-annotate --custom-compile-command "make lock" --output-file constraints.txt

# PyPI's torch for Linux installs gigabytes of CUDA libraries, so try PyTorch's CPU build first.
# If that index is unreachable, the next rule installs PyPI's build.
.venv/created: .python-version
	$(PYTHON) -m venv --clear .venv
	$(PIP) --no-deps --retries 1 --index-url https://download.pytorch.org/whl/cpu torch \
		2>/dev/null || true
	touch $@

.venv/%-installed: .venv/created pyproject.toml constraints.txt
	$(INSTALL) --editable ".[$*]"
	touch $@

.SECONDARY:
