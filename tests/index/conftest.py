import pytest

from rawrag import Memory


@pytest.fixture
def memory():
    with Memory(":memory:") as memory:
        yield memory
