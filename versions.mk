# The core of the tests on the lowest versions that pyproject.toml allows, and on the newest Python that Beam supports.
# Each has an environment in build/versions.

VERSIONS := build/versions
UV := $(VERSIONS)/uv/bin/uv
NEWEST := 3.14
# A version, which uv finds or downloads, or the path of an interpreter. There is a rule for one from micromamba.
NEWEST_PYTHON ?= $(NEWEST)

# These meet each library that we use, and compile few kernels, which is where the time goes.
CORE_TESTS := tests/formats/test_golden.py tests/test_wire.py tests/periods tests/files \
	tests/readers/test_csv.py tests/readers/test_jsonl.py tests/readers/test_lakes.py \
	tests/tables/test_golden.py tests/io/test_read_tables.py tests/cli/test_shown.py \
	tests/stores/test_saving.py

.PHONY: test-versions test-lowest test-newest

test-versions: test-lowest test-newest

# ARGS replaces the core, as in: make test-lowest ARGS=tests/kmv
# The environments keep their compiled kernels apart, since two on one version of Python would overwrite each other's.
test-lowest test-newest: test-%: $(VERSIONS)/has-%
	NUMBA_CACHE_DIR=$(abspath $(VERSIONS))/$*/kernels $(VERSIONS)/$*/bin/pytest -q $(or $(ARGS),$(CORE_TESTS))

$(UV):
	$(PYTHON) -m venv $(VERSIONS)/uv
	$(VERSIONS)/uv/bin/pip install -q uv

$(VERSIONS)/python/bin/python:
	micromamba create -q -y -p $(abspath $(VERSIONS))/python -c conda-forge python=$(NEWEST)

$(VERSIONS)/has-lowest: pyproject.toml | $(UV)
	grep -oE '[a-z-]+>=[0-9.]+' $< | sed 's/>=/==/' > $(VERSIONS)/lowest.txt
	$(UV) venv -q --clear --python $(PYTHON) $(VERSIONS)/lowest
	$(UV) pip install -q --python $(VERSIONS)/lowest -e ".[delta,plot]" --group test-core -c $(VERSIONS)/lowest.txt
	touch $@

$(VERSIONS)/has-newest: pyproject.toml | $(UV) $(filter $(VERSIONS)/%,$(NEWEST_PYTHON))
	$(UV) venv -q --clear --python $(NEWEST_PYTHON) $(VERSIONS)/newest
	$(UV) pip install -q --python $(VERSIONS)/newest -e ".[delta,plot]" --group test-core
	touch $@
