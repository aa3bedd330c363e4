"""What was erased stays so, and what is new is never taken for it, on the way in and out."""

import io
import json
import os
import signal
import subprocess
import sys

import pytest
from llama_index.core.storage.chat_store import SimpleChatStore

from llamaindex_rawrag import RawRAGMemory
from rawrag import Memory
from rawrag.errors import InputError
from rawrag.store import log
from rawrag.text.digests import digest, fingerprint
from rawrag.transfer import export_lines, import_file
from tests.transfer.exports import chatgpt, node, said


@pytest.fixture
def memory(store):
    with Memory(store) as memory:
        yield memory


@pytest.fixture
def other(tmp_path):
    with Memory(tmp_path / "other.db") as memory:
        yield memory


def copy(source, target):
    return import_file(target, io.BytesIO("".join(export_lines(source)).encode()), embed=False)


def test_an_export_that_was_cut_at_any_line_is_refused(bring, memory, other):
    other.add(said("a", "b"), user_id="u", embed=False)
    lines = [line.encode() for line in export_lines(other)]
    for length in range(1, len(lines)):
        for after in ([], lines):
            with pytest.raises(InputError, match="cut short"):
                bring(b"".join(lines[:length] + after))
    assert memory.users() == []
    assert bring(b"".join(lines * 2)).stored == 2


def test_a_use_in_the_year_9000_can_be_exported_and_imported(memory, other):
    memory.add(said("The boiler is a Vaillant.", created_at="9000-12-31T23:00-12:00"), user_id="u")
    assert memory.recall("Which boiler do I have?", user_id="u", now="9000-12-31T23:30-12:00", min_score=0).hits
    copy(memory, other)
    assert "last_used_at" in (exported := "".join(export_lines(other)))
    assert exported == "".join(export_lines(memory))


def test_a_new_chat_may_use_a_forgotten_id(bring, memory, texts):
    bring([{"id": "old", "messages": said("My PIN is 4821.", id=1)}])
    memory.forget(user_id="u")
    bring([{"id": "new", "messages": said("I like tea.", id=1)}, {"messages": said("I like cake.", id=1)}])
    assert texts() == ["I like tea.", "I like cake."]


@pytest.mark.parametrize("fields", [{"id": 1}, {}])
@pytest.mark.parametrize("names", [("s", "t"), (None, None)])
def test_no_mark_gives_a_pin_away(bring, memory, monkeypatch, fields, names):
    """Whatever is in the export, less its random ids, is the same for another PIN with the same 8 bits."""

    def marks(user_id, text):
        numbers = iter(range(100))
        monkeypatch.setattr("uuid.uuid4", lambda: type("Id", (), {"hex": f"random-{next(numbers)}"}))
        bring(
            [{"id": name, "messages": said(each, **fields)} for name, each in zip(names, ("Hi", text), strict=True)],
            user_id=user_id,
        )
        assert memory.forget(user_id=user_id) == 2
        return [json.loads(line) | {"user_id": None} for line in export_lines(memory, user_id=user_id)]

    guesses = [f"My PIN is {number:04}." for number in range(10_000)]
    alike = [guess for guess in guesses if fingerprint(digest(guess)) == fingerprint(digest(guesses[4821]))]
    assert len(alike) > 20
    assert marks("u", alike[0]) == marks("v", alike[1])


def test_a_title_goes_with_any_of_its_chat_and_never_returns(bring, memory):
    messages = [node("user", "It is positive."), node("assistant", "I am sorry."), node("user", "Now a recipe.")]
    bring([chatgpt("c", *messages, title="Positive HIV test")])
    memory.forget(user_id="u", message_ids=["c-0"])
    assert bring([chatgpt("c", *messages, node("assistant", "Soup."), title="Positive HIV test")]).stored == 1
    assert "HIV" not in "".join(export_lines(memory))


def test_a_summary_from_another_store_goes_with_its_sources(memory, other):
    other.add(said("I have asthma.", "Noted."), user_id="u", session_id="s", embed=False)
    copy(other, memory)
    other.add([{"role": "summary", "content": "They have asthma."}], user_id="u", embed=False)
    with other.writing("u") as writer:
        log.change(writer.connection, "u", [1, 2], archived_at=1_700_000_000_000_000, folded_into=3)
    assert copy(other, memory).stored == 1
    memory.forget(user_id="u", session_id="s")
    assert (copy(other, memory).forgotten, memory.history(user_id="u")) == (3, [])


@pytest.mark.parametrize("session_id", ["chat", None])
@pytest.mark.parametrize("order", [1, -1], ids=["imported first", "resent first"])
def test_a_chat_store_is_known_whether_it_is_imported_or_resent(bring, memory, texts, session_id, order):
    file = {"store": {"chat": said("My PIN is 4821.", "Noted.", "Thanks.", "Bye.")}}
    chats = SimpleChatStore.model_validate(file)

    def resend():
        RawRAGMemory.from_defaults(chats.get_messages("chat"), store=memory, user_id="u", session_id=session_id)

    first, second = [lambda: bring(file), resend][::order]
    first()
    assert memory.forget(user_id="u") == 4
    second()
    assert texts() == []


def test_the_standard_input_leaves_no_file_behind(tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    command = [sys.executable, "-m", "rawrag", "import", "-", "--user", "u", "--store", tmp_path / "new.db"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=os.environ | {"TMPDIR": str(temporary)}) as process:
        process.stdin.write(b" " * 4_000_000)  # more than a pipe holds, so the copy has begun
        process.terminate()
    assert (process.returncode, list(temporary.iterdir())) == (-signal.SIGTERM, [])


def test_exporting_sessions_that_were_reset_takes_linear_work(path):
    def steps(sessions):
        with Memory(path.with_name(f"{sessions}.db")) as memory:
            memory.add(
                [each for at in range(sessions) for each in said(*"abcdef", session_id=str(at))],
                user_id="u",
                embed=False,
            )
            for at in range(sessions):
                RawRAGMemory(memory, user_id="u", session_id=str(at)).reset()
            counted = []
            for reader in memory.reading_each("u"):
                reader.connection.connection.set_progress_handler(lambda: counted.append(1), 100)
            assert sum('"window"' in line for line in export_lines(memory)) == sessions
            return len(counted)

    assert 0 < steps(120) < 5 * steps(30)
