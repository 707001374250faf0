PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
DEMO := -R data/demo.fa.gz -A data/demo.gtf

.PHONY: demo test

demo: $(READY)
	mkdir -p demo
	$(BIN)/splicenet predict -I data/demo.vcf -O demo/scores.vcf $(DEMO)
	$(BIN)/splicenet explain 'ITPA:c.124+1G>A' -O demo/report.html $(DEMO)

test: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -q -n auto --maxprocesses 4

# The torch release that the tests are run with. The package itself takes later ones too.
$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q torch==2.13.0
	$(BIN)/pip install -q -e '.[dev]'
	touch $@
