import pytest

from rawrag import Memory


@pytest.fixture
def memory(store):
    with Memory(store) as memory:
        yield memory
