"""`rawrag serve` as a child process."""

import contextlib
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from rawrag import Memory
from rawrag.cli import main
from rawrag.server.running import Listener


@contextlib.contextmanager
def started(*arguments, **variables):
    """Gives the process and the inspector's link, and then stops it as a service manager would."""
    command = [sys.executable, "-m", "rawrag", *map(str, arguments), "--port", "0"]
    environment = os.environ | {"RAWRAG_TOKEN": ""} | variables
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process, process.stdout.readline().split()[1]
        finally:
            process.terminate()
            process.output = "".join(process.communicate(timeout=60))
    assert process.returncode == 0, process.output


def client(url, token):
    return httpx.Client(base_url=url, headers={"authorization": f"Bearer {token}"}, timeout=120, trust_env=False)


def test_workers_lose_nothing_and_log_nothing(path):
    token = "a-made-up-token-for-tests"
    with (
        started("serve", "--store", path, "--workers", 2, RAWRAG_TOKEN=token) as (process, link),
        client(link, token) as api,
    ):
        assert link.startswith("http://127.0.0.1:") and token not in link

        def add(number):
            body = {"user_id": "ada", "messages": [{"role": "user", "content": f"Locker {number} is 48151."}]}
            return api.post("v1/add", json=body, params={"token": token}).json()[0]

        with ThreadPoolExecutor(8) as threads:
            ids = set(threads.map(add, range(24)))
        assert api.post("v1/recall", json={"user_id": "ada", "query": ["48151"]}).status_code == 400
    assert token not in process.output and "48151" not in process.output
    with Memory(path) as memory:
        assert {each.id for each in memory.history(user_id="ada")} == ids


def test_the_demo_prints_a_link_and_leaves_nothing(tmp_path):
    with started("demo", "--serve", TMPDIR=str(tmp_path)) as (_, link), client(*link.split("#token=")) as api:
        page = api.post("inspector/session", json={"user_id": "noor", "session_id": "coffee"}).json()
        assert page["messages"][0]["given"][0]["excerpts"]
        assert list(tmp_path.glob("rawrag-demo-*"))
    assert not list(tmp_path.glob("rawrag-demo-*"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--user", ""], "--user"),
        (["--host", ""], "--host"),
        (["--read-only"], "no store"),
        (["--store", ":memory:", "--workers", "2"], "Workers"),
    ],
)
def test_a_wrong_option(arguments, cause, capsys):
    with pytest.raises(SystemExit):
        main(["serve", "--port", "0", *arguments])
    assert cause in capsys.readouterr().err


def test_a_port_in_use(capsys):
    with Listener("127.0.0.1", 0).socket as taken, pytest.raises(SystemExit):
        main(["serve", "--port", str(taken.getsockname()[1])])
    assert "Choose another" in capsys.readouterr().err


def test_without_the_extra(monkeypatch, capsys):
    monkeypatch.delitem(sys.modules, "rawrag.server.running")
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    with pytest.raises(SystemExit):
        main(["serve"])
    assert "rawrag[server]" in capsys.readouterr().err
