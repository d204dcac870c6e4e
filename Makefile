# `make run` opens a model and `make test` runs every check. Both install what they need first.

MODEL ?= openai-community/gpt2
PYTHON ?= python3
DEVICE ?= cuda
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: run test install format test-floors test-llama test-architectures gpu-check screenshots

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e ".[dev]"
	$(BIN)/python -m compileall -q lmhead_tui
	touch $@

run: install
	$(BIN)/lmhead explore "$(MODEL)"

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	OMP_NUM_THREADS=1 $(BIN)/pytest --quiet --numprocesses auto --maxprocesses 4

format: install
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

# The tests, with every dependency at the lowest version that pyproject.toml allows.
test-floors: .floors/installed
	OMP_NUM_THREADS=1 .floors/bin/pytest --quiet --numprocesses auto --maxprocesses 4

.floors/installed: pyproject.toml
	$(PYTHON) -m venv .floors
	sed -n 's/^    "\([^"]*\)>=\([0-9.]*\).*",$$/\1==\2/p' pyproject.toml > .floors/floors.txt
	.floors/bin/pip install --quiet --disable-pip-version-check -c .floors/floors.txt -e ".[dev]"
	touch $@

# The tests that need a real llama.cpp server, which micromamba installs from conda-forge.
test-llama: install .llama/bin/llama-server
	LLAMA_SERVER=$(abspath .llama/bin/llama-server) $(BIN)/pytest --quiet tests/served

.llama/bin/llama-server:
	micromamba create --yes --quiet --prefix $(abspath .llama) --channel conda-forge llama.cpp

# Compares the head and embedding that lmhead reads with every transformers architecture's own.
test-architectures: install
	ALL_ARCHITECTURES=1 $(BIN)/pytest --quiet tests/checkpoint/test_architectures.py

# The CUDA tests and the benchmark on a card. It installs nothing, so it needs no network: it uses
# the environment that `make install` made, or else PYTHON's. SHAPES may add gemma and gpt-oss.
gpu-check:
	$(or $(wildcard $(BIN)/python),$(PYTHON)) -m benchmarks.gpu_check $(DEVICE) $(SHAPES)

# Needs chromium and the DejaVu and Noto fonts.
screenshots: install
	$(BIN)/python -m screenshots.make
