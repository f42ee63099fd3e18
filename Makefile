PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
COMMA = ,

# The CuPy build that suits this machine's driver, if it has one. CUDA 13 needs sm_75 or newer.
DRIVER_CUDA := $(shell nvidia-smi 2>/dev/null | sed -n 's/.*CUDA Version: *\([0-9]*\).*/\1/p')
OLD_CARD := $(shell nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | awk '$$1 < 7.5')
CUDA ?= $(if $(DRIVER_CUDA),$(if $(OLD_CARD)$(filter 12,$(DRIVER_CUDA)),cuda12,cuda13))

# With no GPU, the tests still compile the kernels and check the stand-in against real CuPy.
ifeq ($(shell uname -s),Linux)
KERNEL_TOOLS = $(if $(CUDA),,cupy-cuda13x nvidia-cuda-nvrtc nvidia-cuda-runtime)
endif

.PHONY: demo test lint bench gpu-check

demo: $(VENV)/.installed
	$(BIN)/gpu-spectral demo

test: $(VENV)/.installed-dev
	$(BIN)/python -m pytest -q -n auto --maxprocesses 8 --dist worksteal

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(VENV)/.installed-dev
	$(BIN)/python -m pip install -q -e ".[bench]"
	$(BIN)/python -m pytest bench $(if $(DATA),--data $(DATA))

# Installs nothing: it uses the environment above if there is one, and else the Python on the path.
gpu-check:
	$(if $(wildcard $(VENV)/.installed-dev),$(BIN)/python,$(PYTHON)) -m bench.gpu_check

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[plot$(if $(CUDA),$(COMMA)$(CUDA))]"
	touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[dev$(if $(CUDA),$(COMMA)$(CUDA))]" $(KERNEL_TOOLS)
	touch $@
