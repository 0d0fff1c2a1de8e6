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

# The figures of docs/performance.md, in about 40 minutes on two cores. NEUROSWEEP_DATA names the folder with kaggle-alz.
bench: .venv/installed
	@test -d "$$NEUROSWEEP_DATA/kaggle-alz" || { echo "Set NEUROSWEEP_DATA: see docs/performance.md."; exit 1; }
	set -e; scratch=$$(mktemp -d); trap 'rm -rf "$$scratch"' EXIT; \
	for script in engine.py "engine.py --cells 8 --precision float32" \
		"engine.py --cells 8 --size 96 --batch 128 --steps 6" "engine.py --cells 8 --size 256 --architecture lenet" \
		"engine.py --cells 8 --size 128 --architecture torchvision/resnet18 --steps 20" \
		"precision.py $$scratch" "study.py $$scratch" "commands.py $$scratch" "interfaces.py $$scratch" "serving.py speed" \
		"audit.py original" preprocessing.py "growth.py $$scratch" "balancing.py peer"; \
	do echo "== $$script"; $(BIN)/python benchmarks/$$script; done

# After changing pyproject.toml: pin what .venv now holds.
constraints:
	$(BIN)/pip list --format freeze --exclude-editable --exclude pip > constraints.txt

.venv/installed: pyproject.toml constraints.txt
	@echo "Installing about 7 GB into .venv, which takes a few minutes and prints nothing."
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt -e '.[dev]'
	touch $@
