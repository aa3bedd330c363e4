import os

import pytest

from rawrag import Memory
from tests.store import servers

pytest_plugins = ["tests.agent_fixtures", "tests.chat_server", "tests.forks"]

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


def _serve(kind, *arguments):
    """A missing server fails under CI, and elsewhere skips the tests that need it."""
    try:
        server = kind(*arguments)
    except servers.NotInstalled as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))
    with server:
        yield server


@pytest.fixture(scope="session")
def postgres():
    yield from _serve(servers.PostgreSQL)


@pytest.fixture(scope="session")
def pgbouncer(postgres):
    yield from _serve(servers.PgBouncer, postgres)


@pytest.fixture
def postgres_url(postgres):
    with postgres.database() as url:
        yield url


@pytest.fixture(params=["sqlite", "postgres"])
def store(request, path):
    """What `Memory` takes, as a string, for a new store of each kind."""
    return str(path) if request.param == "sqlite" else request.getfixturevalue("postgres_url")
