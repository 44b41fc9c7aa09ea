PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint benchmark pins

run: .venv/.run
	$(BIN)/mosaics serve

test: .venv/.dev
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist worksteal

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: .venv/.dev
	$(BIN)/pip install -q -c requirements.txt -e '.[benchmark]'
	for name in tree steering backtest importing bart study simulations scale shapes regimes browser load calibration; do $(BIN)/python benchmarks/$$name.py || exit; done

# Needs uv. Run it after changing the dependencies in pyproject.toml.
pins:
	uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate pyproject.toml -o requirements.txt
	uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate pyproject.toml \
		--extra dev -c requirements.txt -o .ci/requirements.txt

.venv/.run: pyproject.toml requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -r requirements.txt -e .
	touch $@

.venv/.dev: .venv/.run .ci/requirements.txt
	$(BIN)/pip install -q -r .ci/requirements.txt
	touch $@
