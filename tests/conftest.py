import os

import pytest

from rawrag import Memory

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["LANGSMITH_TRACING"] = "false"


@pytest.fixture(autouse=True)
def no_ambient_store(monkeypatch, tmp_path):
    """No test may reach the store of whoever runs it."""
    monkeypatch.delenv("RAWRAG_STORE", raising=False)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "memory.db"


@pytest.fixture
def memory(path):
    with Memory(path) as memory:
        yield memory
