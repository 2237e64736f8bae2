PYTHON ?= python3
BIN := .venv/bin
UV := $(BIN)/uv
LOCK := $(UV) lock --default-index https://pypi.org/simple
TESTBED := $(BIN)/python -m tests.testbed
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' pyproject.toml)

# Some tests wait, so there is one process more than cores.
IN_PARALLEL := -n $$(($$(getconf _NPROCESSORS_ONLN) + 1)) --dist worksteal
QUICK_TESTS := $(addprefix --ignore tests/,cluster deployments installing services)
# The tests write and sync many small files, which is far quicker in memory if there is room.
MEMORY = $(shell findmnt -bno AVAIL,OPTIONS /dev/shm 2>/dev/null | awk '$$1 > 4e9 && !/noexec/')
IN_MEMORY = $(if $(MEMORY),export TMPDIR=$$(mktemp -d -p /dev/shm); trap 'rm -rf $$TMPDIR' EXIT;)

# Without bytecode, every process that a job starts would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE
export UV_HTTP_TIMEOUT ?= 180

.PHONY: demo test lint generate lock version print-version dist testbed test-cluster \
	test-deployments test-installing test-versions benchmark

# Counts the words of the licence on this machine, and shows the commonest.
demo: .venv/podreduce.locked
	rm -rf build/demo
	$(BIN)/podreduce run examples/wordcount/wordcount.py --input LICENSE --output build/demo
	@sort -k2,2nr build/demo/part-* | sed 10q

# The tests that need neither root, servers nor a package index.
test: .venv/dev.locked
	$(IN_MEMORY) $(BIN)/pytest $(IN_PARALLEL) $(QUICK_TESTS)

lint: .venv/dev.locked
	$(LOCK) --check --quiet
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# Writes the CRDs and the field reference from the spec's models, and the API reference.
generate: .venv/podreduce.locked
	$(BIN)/python -m podreduce_operator.cluster.generate
	$(BIN)/python docs/generate_api.py

# Updates uv.lock after a change to pyproject.toml. `make lock ARGS=--upgrade` takes new releases.
lock: | $(UV)
	$(LOCK) $(ARGS)

# Copies the version from pyproject.toml to the lock file, the chart, the examples and the docs.
version: lock
	perl -pi -e 's/(^version: |^appVersion: |podreduce[:-]|image\.tag=)\d+\.\d+\.\d+/$${1}$(VERSION)/' \
		charts/podreduce/Chart.yaml README.md docs/*.md examples/*/*.*

print-version:
	@echo $(VERSION)

# Builds the wheel and the source archive.
dist: .venv/podreduce.locked
	$(UV) build --quiet --python .venv --no-build-isolation --clear

# The tests on real servers and a real cluster. Needs root: see docs/testing.md.
test-cluster: testbed
	$(BIN)/pytest -n 2 --dist loadgroup tests/services
	trap '$(TESTBED) down' EXIT; trap 'exit 130' INT TERM; \
	$(TESTBED) up && $(TESTBED) deploy && $(BIN)/pytest tests/cluster

# Installs what test-cluster needs. gssapi comes second, as it is compiled against Kerberos.
testbed: .venv/dev.locked
	$(TESTBED) install
	$(call install,--extra kerberos --group services)

# Whole jobs on older releases of Hadoop, an HDFS router and MinIO: see docs/testing.md.
test-deployments: .venv/dev.locked
	$(call install,--group services)
	$(BIN)/python -m tests.deployments.tools
	$(BIN)/pytest tests/deployments

# Installs podreduce as users do, and compares it with the last release.
test-installing: .venv/dev.locked
	$(BIN)/pytest $(IN_PARALLEL) tests/installing

# `make test` on the oldest and newest Python, with the lowest and the newest dependencies.
PYTHONS ?= 3.11 3.14
RESOLUTIONS ?= lowest-direct highest
TESTS ?= $(IN_PARALLEL) $(QUICK_TESTS)
test-versions: | $(UV)
	set -e; $(IN_MEMORY) for python in $(PYTHONS); do for resolution in $(RESOLUTIONS); do \
		venv=build/python-$$python-$$resolution; \
		$(UV) venv --quiet --clear --seed --python $$python $$venv; \
		$(UV) pip compile --quiet --python $$venv --resolution $$resolution --only-binary :all: \
			--extra mrjob pyproject.toml > $$venv/pins.txt; \
		$(UV) pip install --quiet --python $$venv -r $$venv/pins.txt --group test --editable .; \
		$$venv/bin/pytest $(TESTS); \
	done; done

# podreduce against its peers: see benchmarks/README.md.
benchmark: .venv/dev.locked
	$(BIN)/python -m benchmarks.plan
	$(BIN)/python -m benchmarks.report

$(UV):
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv==$$(sed -n '/^name = "uv"$$/{n;s/version = "\(.*\)"/\1/p;}' uv.lock)

# Installs the locked versions, checked by their hashes. Unlike `uv sync`, it works with any index.
define install
$(UV) export --quiet --frozen --no-emit-project --group build $(1) > .venv/locked.txt
$(UV) pip install --quiet --python .venv --require-hashes -r .venv/locked.txt
endef

.venv/podreduce.locked: uv.lock | $(UV)
	$(call install)
	$(UV) pip install --quiet --python .venv --no-deps --no-build-isolation --editable .
	@touch $@

.venv/dev.locked: .venv/podreduce.locked
	$(call install,--extra mrjob --group lint --group test)
	@touch $@
