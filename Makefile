PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test bench constraints

demo: .venv/installed
	$(BIN)/neurosweep demo
	@echo "First put the command on your path: . $(BIN)/activate"

test: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	OMP_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal

# After changing pyproject.toml: pin what .venv now holds.
constraints:
	$(BIN)/pip list --format freeze --exclude-editable --exclude pip > constraints.txt

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt -e '.[dev]'
	touch $@
