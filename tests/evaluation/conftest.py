"""A small made-up history, and the command."""

import json

import pytest
from typer.testing import CliRunner

from rawrag.cli.evaluate import app


@pytest.fixture
def llm_options(server, tmp_path):
    return ["--url", server.url, "--model", "small", "--cache", tmp_path / "cache", "--runs", tmp_path / "runs.jsonl"]


@pytest.fixture
def records(tmp_path):
    return lambda name="runs.jsonl": [json.loads(line) for line in (tmp_path / name).read_text().splitlines()]


@pytest.fixture
def evaluate():
    return lambda *arguments: CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def write(tmp_path):
    def write(data, name="data.json"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(data))
        return path

    return write


@pytest.fixture
def history(write):
    facts = {
        "cat": ("user", "My cat is called Biscuit and she sleeps on the piano."),
        "city": ("user", "Last spring I moved house, and now I live in Porto."),
        "book": ("assistant", "For your train journey I recommend the novel Middlemarch."),
    }
    chatter = [("user", f"Invoice {n} was for {n * 7} boxes of paper clips, all delivered on time.") for n in range(40)]
    messages = [
        {"id": id, "role": role, "content": text, "session_id": f"s{n // 4}", "created_at": f"2025-03-{n // 4 + 1:02}"}
        for n, (id, (role, text)) in enumerate([*facts.items(), *enumerate(chatter)])
    ]
    questions = [
        {"question": "What is my cat called?", "answer": "Biscuit", "evidence": ["cat"], "kind": "pets"},
        {"question": "Which city do I live in?", "answer": "Porto", "evidence": ["city"], "kind": "places"},
        {"question": "Which novel did you recommend?", "answer": "Middlemarch", "evidence": ["book"], "kind": "books"},
    ]
    return write([{"name": "made up", "messages": messages, "questions": questions}], "history.json")
