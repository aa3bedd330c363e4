PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

FLOORS ?= .venv-floors

.PHONY: demo test lint floors resolves

demo: $(VENV)/.base
	@$(BIN)/rawrag demo

test: $(VENV)/.dev
	$(BIN)/pytest

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The core and the drop-ins, on the oldest version of each dependency that pyproject.toml allows. The two tests that
# are left out need the newest Typer's layout of help, and version 2 of the MCP SDK's client.
floors: $(FLOORS)/bin/uv
	$(FLOORS)/bin/uv pip install --quiet --python $(FLOORS) --upgrade --resolution lowest-direct --only-binary :all: \
		--editable '.[langchain,llamaindex,postgres,mcp,server,eval]' --group test
	RAWRAG_CACHE=$(abspath $(FLOORS))/models $(FLOORS)/bin/pytest --quiet --disable-warnings --ignore tests/cli/test_manual.py --ignore tests/cli/test_mcp.py \
		$(addprefix tests/,text index write recall consolidator conversation langchain llamaindex transfer cli) \
		$(addprefix tests/,store/test_contract.py models/test_sources.py evaluation/test_recall_command.py) \
		$(addprefix tests/,server/test_mcp_sdks.py test_telemetry.py) \
		-k 'not multilingual and (test_contract or not postgres)'

# Whether it would install beside other packages' newest releases, and from wheels alone on other systems.
RESOLVE = $(FLOORS)/bin/uv pip compile --quiet pyproject.toml $(addprefix --extra ,langchain llamaindex postgres mcp server eval)
resolves: $(FLOORS)/bin/uv
	for package in crewai docling langchain-mcp-adapters deepagents; do \
		echo $$package | $(FLOORS)/bin/uv pip compile --quiet --no-annotate - | grep "^$$package==" >$(FLOORS)/beside.txt && \
		cat $(FLOORS)/beside.txt && $(RESOLVE) $(FLOORS)/beside.txt >/dev/null || exit; done
	for system in aarch64-apple-darwin x86_64-apple-darwin x86_64-pc-windows-msvc aarch64-manylinux_2_28; do \
		echo $$system; MACOSX_DEPLOYMENT_TARGET=14.0 $(RESOLVE) --only-binary :all: --python-platform $$system >/dev/null || exit; done

$(FLOORS)/bin/uv:
	$(PYTHON) -m venv $(FLOORS)
	$(FLOORS)/bin/python -m pip install --quiet uv

$(VENV)/.base: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --upgrade 'pip>=25.1'
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

# The tests need only torch's CPU build. Where pip's own choice is a CUDA build, name an index of CPU builds in
# PIP_EXTRA_INDEX_URL to save the download.
$(VENV)/.dev: $(VENV)/.base
	$(BIN)/python -m pip install --quiet torch==2.13.0
	$(BIN)/python -m pip install --quiet --editable '.[all]' --group dev
	@touch $@
