import json
import subprocess
import sys

import pytest

from rawrag import Memory
from rawrag.store import schema
from tests.transfer.exports import lines, said

TRICKS = "[bold red]plain[/] \x1b[2J\x1b]0;title\x07 \x9b31m \rover \u202e :smile: \ud800 [/nothing]"


def test_demo(run):
    report = run("demo", "--json").json()
    assert "decaf oat flat white" in report["context"]
    assert "3 Quay Road" in report["context"]
    assert report["tokens"] <= 350 < report["history_tokens"] / 4
    assert all(report["before_erasure"].values())
    assert not any(report["after_erasure"].values())
    assert "recalled: no" in run("demo").out


def test_import_says_what_it_did(run, path, tmp_path):
    (file := tmp_path / "chat.jsonl").write_bytes(lines(said("one", "two", mood="fine")))
    options = ["--store", path, "--user", "ada"]
    first = run("import", file, *options, "--json", "--no-embed").json()
    assert (first["stored"], first["waiting"], first["left_out"]) == (2, 2, {"unknown fields": 2})
    assert run("reindex", "--store", path, "--json").json() == {"waiting": 0}
    run("forget", *options, "--yes")
    assert "still forgotten: 2. --include-forgotten" in run("import", file, *options).out
    assert "Stored 2 messages for ada." in run("import", file, *options, "--include-forgotten").out


def test_export_pipes_into_import(run, ada, path, tmp_path):
    exported = run("export", "--store", path).out
    assert [json.loads(line)["user_id"] for line in exported.splitlines()[1:-1]] == ["ada", "ada", "bob"]
    assert run("export", *ada).out.count("\n") == 4
    assert run("import", "-", "--store", tmp_path / "copy.db", input=exported).status == 0
    assert run("export", "--store", tmp_path / "copy.db").out == exported


def test_search(run, ada, memory):
    found = run("search", "coffee", *ada, "--json").json()
    assert (found["hits"][0]["text"], found["hits"][0]["created_at"][:10]) == ("I take my coffee black.", "2026-03-01")
    assert "white" not in found["text"]
    assert "white" in run("search", "coffee", *ada, "--shared", "bob").out
    for only_second in (["--session", "s2"], ["--after", "2026-03-02"], ["--metadata", '{"day": 2}']):
        hits = run("search", "x", *ada, *only_second, "--min-score", "0", "--json").json()["hits"]
        assert [hit["message_ids"] for hit in hits] == [["m2"]]
    signals = run("search", "coffee", *ada, "--explain", "--json").json()["hits"][0]["signals"]
    assert max(signals, key=signals.get) in run("search", "coffee", *ada, "--explain").out
    with memory.database.read() as connection:
        assert connection.execute(schema.uses.select()).all() == []


def test_an_unknown_user_is_no_error(run, ada, path):
    result = run("search", "coffee", "--store", path, "--user", "eve")
    assert (result.status, result.out, result.err) == (0, "", "Nothing is stored for the user 'eve'.\n")


@pytest.mark.parametrize(("answer", "status", "left"), [("y\n", 0, 1), ("n\n", 1, 2), ("\n", 1, 2), ("", 1, 2)])
def test_forget_shows_and_asks(run, ada, memory, answer, status, left):
    result = run("forget", *ada, "--session", "s2", input=answer)
    assert "48151" in result.err
    assert "coffee" not in result.err
    assert (result.status, len(memory.history(user_id="ada"))) == (status, left)


def test_forget_in_scripts(run, ada, memory):
    assert run("forget", *ada, "--dry-run", "--yes", "--json").json() == {"matched": 2, "erased": 0}
    for slip in (["--session", ""], ["--before", ""], ["--message", ""], ["--metadata", "{}"], ["--metadata", "null"]):
        assert run("forget", *ada, *slip, "--yes").status == 2
    assert run("forget", *ada, "--message", "m1", "--yes", "--json").json()["erased"] == 1
    assert (run("forget", *ada, "--yes").out, memory.users()) == ("Erased 1 message.\n", ["bob"])


def test_stats(run, ada, path, memory):
    memory.forget(user_id="ada", message_ids=["m2"])
    memory.pin(user_id="ada", message_ids=["m1"])
    expected = {"users": 1, "sessions": 1, "messages": 1, "pinned": 1, "erased": 1, "waiting": 0, "regrets": 0}
    assert expected.items() <= run("stats", *ada, "--json").json().items()
    assert run("stats", "--store", path, "--json").json()["users"] == 2
    assert "regrets" in run("stats", *ada).out


def test_stats_of_an_empty_store_of_either_kind(run, store):
    Memory(store).close()
    assert run("stats", "--store", store, "--json").json()["messages"] == 0


@pytest.fixture
def repeated(memory, ada):
    for day in range(1, 4):
        exchange = said("How do I reset the router?", "Hold its button down.", created_at=f"2026-04-0{day}")
        memory.add([each | {"id": f"{each['role']}{day}"} for each in exchange], user_id="ada", session_id=f"r{day}")
    return ada


def test_consolidate(run, repeated):
    assert "Would archive 4" in run("consolidate", *repeated, "--dry-run").out
    assert run("consolidate", *repeated, "--json").json()["reasons"] == {"repeat": 4}
    assert run("stats", *repeated, "--json").json()["archived"] == 4
    assert run("consolidate", *repeated, "--policy", "tickets", "--json").json()["archived"] == 0


def test_a_failed_golden_set_changes_nothing(run, repeated, tmp_path):
    (golden := tmp_path / "golden.jsonl").write_bytes(lines([{"query": "locker code", "finds": "not there"}]))
    assert run("consolidate", *repeated, "--golden", golden).status == 1
    assert run("stats", *repeated, "--json").json()["archived"] == 0


@pytest.mark.parametrize(
    ("reply", "status", "summaries"), [("Holding its button resets the router.", 0, 1), (404, 1, 0)]
)
def test_consolidate_with_a_model(run, repeated, server, reply, status, summaries):
    server.script = lambda system, prompt: reply
    assert run("consolidate", *repeated, "--url", server.url, "--model", "small").status == status
    assert run("stats", *repeated, "--json").json()["summaries"] == summaries


def test_verbs_follow_a_reindex(run, ada, path):
    assert run("reindex", "--store", path, "--preset", "paper").status == 0
    assert "Windows" in run("stats", *ada, "--json").json()["chunker"]
    assert "black" in run("search", "coffee", *ada).out


def test_a_store_of_an_embedder_object_can_be_exported_and_erased(run, path):
    from langchain_core.embeddings import DeterministicFakeEmbedding

    with Memory(path, embedder=DeterministicFakeEmbedding(size=8)) as memory:
        memory.add(said("hello"), user_id="ada")
    assert "hello" in run("export", "--store", path).out
    assert run("forget", "--store", path, "--user", "ada", "--yes").out == "Erased 1 message.\n"


def test_download(run):
    assert run("download", "--json").json() == {"embedder": "sentence-transformers/all-MiniLM-L6-v2"}


@pytest.mark.parametrize(
    "verb", [["search", "plain"], ["search", "plain", "--explain"], ["forget", "--dry-run"], ["export"]]
)
def test_stored_text_stays_text(run, memory, path, monkeypatch, verb):
    monkeypatch.setenv("COLUMNS", "300")
    memory.add([{"role": "user", "content": TRICKS, "name": "\x1b[1m"}], user_id="u", session_id="[red]\x1b[0m")
    out = run(*verb, "--store", path, "--user", "u").out
    assert "[bold red]plain[/]" in out
    assert ":smile:" in out
    assert out.replace("\n", "").isprintable()


@pytest.mark.parametrize("verb", [["search", "x"], ["export"], ["stats"], ["forget", "--yes"], ["consolidate"]])
def test_a_mistyped_path_makes_no_store(run, path, verb):
    result = run(*verb, "--store", path, "--user", "u")
    assert (result.status, "There is no store" in result.err, path.exists()) == (1, True, False)


def test_bad_input_is_one_line_and_status_2(run, ada, tmp_path):
    (broken := tmp_path / "broken.json").write_text("{oops")
    for arguments in (
        ["search", "x", *ada, "--max-tokens", 0],
        ["search", "x", *ada, "--user", ""],
        ["export", *ada, "--user", ""],
        ["search", "x", *ada, "--after", "yesterday"],
        ["consolidate", *ada, "--model", "small"],
        ["consolidate", *ada, "--golden", broken],
        ["import", broken, "--store", tmp_path / "new.db", "--user", "u"],
    ):
        result = run(*arguments)
        assert (result.status, result.out, result.err.count("\n"), result.err[:7]) == (2, "", 1, "Error: ")
    assert not (tmp_path / "new.db").exists()
    assert run("search", "x").status == 2
    assert run("stats", "--store", broken).status == 1


def test_help_loads_nothing_heavy():
    imports = subprocess.run([sys.executable, "-X", "importtime", "-m", "rawrag", "--help"], capture_output=True)
    loaded = {line.split("|")[-1].strip() for line in imports.stderr.decode().splitlines()}
    assert "rawrag.cli" in loaded
    assert not loaded & {"numpy", "sqlalchemy", "onnxruntime", "rich", "mcp"}


def test_shell_completion(run, monkeypatch):
    for name, value in {"_RAWRAG_COMPLETE": "complete_bash", "COMP_WORDS": "rawrag sea", "COMP_CWORD": "1"}.items():
        monkeypatch.setenv(name, value)
    assert run().out.split() == ["search"]
