PYTHON ?= python3
HUMANEVAL ?= ../shared/data/humaneval/problems.jsonl
CUAD ?= ../shared/data/cuad
PROJECT_PYTHON ?= .venv/bin/python
BIN := .venv/bin
INSTALLED := .venv/.installed

# Tests start hundreds of processes, and each would compile the sources anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo fleet test lint eval-proof eval-commits eval-build eval-tasks eval-contract
.PHONY: bench bench-more bench-fleet faults fuzz

demo: $(INSTALLED)
	$(BIN)/stretto review examples/shop --exit-zero

fleet: $(INSTALLED)
	$(BIN)/python -m examples.fleet.start $(TEAMS)

test: $(INSTALLED)
	$(BIN)/pytest --numprocesses=auto --dist=worksteal

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python .ci/private_access.py src/stretto

eval-proof: $(INSTALLED)
	$(BIN)/python evals/proof/figures.py $(HUMANEVAL)

eval-commits: $(INSTALLED)
	$(BIN)/python evals/commits/figures.py $(CHECKOUTS) click=16 marshmallow=12 commander.js=2 --python $(PROJECT_PYTHON)

eval-build: $(INSTALLED)
	$(BIN)/python evals/build/figures.py $(HUMANEVAL)

eval-tasks: $(INSTALLED)
	$(BIN)/python evals/build/tasks.py $(TASKS) --model $(MODEL)

eval-contract: $(INSTALLED)
	$(BIN)/python evals/contract/figures.py $(CUAD)

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks

bench-more: $(INSTALLED)
	$(BIN)/python benchmarks/review.py
	$(BIN)/python benchmarks/first_request.py
	$(BIN)/python benchmarks/contract.py
	$(BIN)/python benchmarks/dashboard.py

bench-fleet: $(INSTALLED)
	$(BIN)/python -m benchmarks.fleet

faults: $(INSTALLED)
	$(BIN)/python -m faults

fuzz: $(INSTALLED)
	$(BIN)/pytest tests/fuzz --hypothesis-profile=long --numprocesses=auto

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Stretto needs Python 3.11 or newer. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	@echo "Installing into .venv, once. This takes a minute or two."
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[dev]'
	@touch $@
