import contextlib
import shutil
import threading

import httpx
import pytest
import uvicorn

from rawrag import Memory
from rawrag.cli import demo, demo_turns
from rawrag.server.app import create_app
from rawrag.server.running import Listener
from rawrag.transfer import import_file

TOKEN = "a-made-up-token-for-tests"


class Client(httpx.Client):
    token = TOKEN

    def send_call(self, name, /, **arguments):
        return self.post(name if "/" in name else f"/v1/{name}", json=arguments)

    def call(self, name, /, **arguments):
        response = self.send_call(name, **arguments)
        assert response.status_code == 200, response.text
        return response.json()


@contextlib.contextmanager
def _running(memory, **options):
    listener = Listener("127.0.0.1", 0)
    server = uvicorn.Server(uvicorn.Config(create_app(memory, token=TOKEN, **options), log_config=None, ws="none"))
    thread = threading.Thread(target=server.run, args=[[listener.socket]])
    thread.start()
    try:
        with Client(
            base_url=listener.url, headers={"authorization": f"Bearer {TOKEN}"}, timeout=60, trust_env=False
        ) as client:
            yield client
    finally:
        server.should_exit = True
        thread.join()


@pytest.fixture
def serve():
    """Starts a real server on a free port of loopback, and gives a client of it."""
    with contextlib.ExitStack() as stack:
        yield lambda memory, **options: stack.enter_context(_running(memory, **options))


@pytest.fixture
def api(memory, serve):
    return serve(memory)


@pytest.fixture(scope="session")
def demo_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("demo") / "memory.db"
    with Memory(path) as memory:
        import_file(memory, demo.CONVERSATION, user_id=demo.USER)
        demo_turns.play(memory, demo.USER)
    return path


@pytest.fixture
def noor(demo_file, tmp_path):
    """A copy of the demo's memory."""
    with Memory(shutil.copy(demo_file, tmp_path / "demo.db")) as memory:
        yield memory
