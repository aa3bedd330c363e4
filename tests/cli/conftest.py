import io
import json
from types import SimpleNamespace

import pytest

from rawrag.cli import main


@pytest.fixture
def run(capsys, monkeypatch):
    """Runs the command in this process."""

    def run(*arguments, input=""):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(input.encode())))
        with pytest.raises(SystemExit) as exit:
            main(list(map(str, arguments)))
        out, err = capsys.readouterr()
        return SimpleNamespace(status=exit.value.code, out=out, err=err, json=lambda: json.loads(out))

    return run


@pytest.fixture
def ada(memory, path):
    """Stores a little for two users, and gives the options that name the first."""
    for day, text in enumerate(["I take my coffee black.", "My locker code is 48151."], 1):
        message = {"role": "user", "content": text, "id": f"m{day}", "created_at": f"2026-03-0{day}"}
        memory.add([message | {"metadata": {"day": day}}], user_id="ada", session_id=f"s{day}")
    memory.add([{"role": "user", "content": "I take my coffee white."}], user_id="bob")
    return ["--store", path, "--user", "ada"]
