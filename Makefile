PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test bench constraints

demo: .venv/installed
	$(BIN)/neurosweep demo
	@echo "For these, put neurosweep on your path with: . $(BIN)/activate"

test: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	OMP_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal

# About 45 minutes on two cores. NEUROSWEEP_DATA names the folder with kaggle-alz and ixi.
bench: .venv/installed
	set -e; scratch=$$(mktemp -d); trap 'rm -rf "$$scratch"' EXIT; \
	for script in engine.py "study.py $$scratch" "commands.py $$scratch" "serving.py speed" "audit.py original" \
		preprocessing.py "growth.py $$scratch" "balancing.py peer"; do $(BIN)/python benchmarks/$$script; done

# After changing pyproject.toml: pin what .venv now holds.
constraints:
	$(BIN)/pip list --format freeze --exclude-editable --exclude pip > constraints.txt

.venv/installed: pyproject.toml constraints.txt
	@echo "Installing about 7 GB into .venv, which takes a few minutes and prints nothing."
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt -e '.[dev]'
	touch $@
