import shutil

import pytest

from benchmarks import histories
from rawrag import Memory
from rawrag.evaluation.actions import year


@pytest.fixture
def memory():
    with Memory(":memory:") as memory:
        yield memory


@pytest.fixture(scope="session")
def dense_store(tmp_path_factory):
    with Memory(path := tmp_path_factory.mktemp("dense") / "memory.db") as memory:
        memory.add(histories.in_order(year.load()), user_id="u")
    return path


@pytest.fixture
def dense(dense_store, tmp_path):
    """A year in which everything is personal, so that no planted line stands out. Nothing was fitted on it."""
    with Memory(shutil.copy(dense_store, tmp_path)) as memory:
        yield memory
