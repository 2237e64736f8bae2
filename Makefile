PYTHON ?= python3
BIN := .venv/bin
TESTBED := $(BIN)/python -m tests.testbed

# Without bytecode, every process that a job starts would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint generate test-cluster test-deployments benchmark

# Counts the words of the licence on this machine, and shows the commonest.
demo: .venv/podreduce.installed
	rm -rf build/demo
	$(BIN)/podreduce run examples/wordcount/wordcount.py --input LICENSE --output build/demo
	@sort -k2,2nr build/demo/part-* | sed 10q

# The tests that need neither root nor servers. Some wait, so there is one process more than cores.
test: .venv/dev.installed
	$(BIN)/pytest -n $$(($$(getconf _NPROCESSORS_ONLN) + 1)) --dist worksteal --ignore tests/cluster --ignore tests/services --ignore tests/deployments

lint: .venv/dev.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# Writes the CRDs and the field reference from the spec's models.
generate: .venv/podreduce.installed
	$(BIN)/python -m podreduce_operator.cluster.generate

# The tests on real servers and a real cluster. Needs root: see docs/testing.md.
test-cluster: .venv/dev.installed
	$(TESTBED) install
	$(BIN)/pip install --quiet --editable '.[kerberos,services]'
	$(BIN)/pytest -n 2 --dist loadgroup tests/services
	trap '$(TESTBED) down' EXIT; trap 'exit 130' INT TERM; \
	$(TESTBED) up && $(TESTBED) deploy && $(BIN)/pytest tests/cluster

# Whole jobs on older releases of Hadoop, an HDFS router and MinIO: see docs/testing.md.
test-deployments: .venv/dev.installed
	$(BIN)/python -m tests.deployments.tools
	$(BIN)/pytest tests/deployments

# podreduce against Spark, Hadoop, Dask, Ray and DuckDB: see benchmarks/README.md.
benchmark: .venv/dev.installed
	$(BIN)/python -m benchmarks.peers
	$(BIN)/python -m benchmarks.report

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/podreduce.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/dev.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@ .venv/podreduce.installed
