"""The rules that both drop-ins share, and what both check when they are built."""

import subprocess
import sys
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from blockbuster import BlockingError
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.embeddings import DeterministicFakeEmbedding

import langchain_rawrag
import llamaindex_rawrag
from rawrag import Memory
from rawrag.conversation import tools, window
from rawrag.conversation.requests import Circumstances
from rawrag.conversation.session import Session
from rawrag.conversation.settings import Settings
from rawrag.conversation.thread import Call, ThreadMessage, is_whole, steps
from rawrag.errors import InputError

FOR_ONE_USER = [
    langchain_rawrag.RawRAGMemory,
    llamaindex_rawrag.RawRAGMemory.from_defaults,
    llamaindex_rawrag.RawRAGRetriever,
    llamaindex_rawrag.memory_tools,
]
ALL = [
    *FOR_ONE_USER,
    langchain_rawrag.RawRAGMiddleware,
    langchain_rawrag.RawRAGRetriever,
    langchain_rawrag.memory_tools,
]


@pytest.mark.parametrize("build", ALL)
def test_bad_arguments_fail_when_the_object_is_built(build, path, monkeypatch):
    for options, word in [
        ({"store": None}, "RAWRAG_STORE"),
        ({"user_id": " "}, "user_id"),
        ({"max_tokens": 0}, "max_tokens"),
        ({"shared": "team"}, "shared"),
        ({"remember": "no"}, "remember"),
        ({"remeber": False}, "Unknown option"),
    ]:
        with pytest.raises(InputError, match=word):
            build(**{"store": path, "user_id": "u1"} | options)
    if build in FOR_ONE_USER:
        with pytest.raises(InputError, match="user_id"):
            build(store=path)
    monkeypatch.setenv("RAWRAG_STORE", str(path))
    assert build(user_id="u1")
    assert not path.exists()


def run(code):
    return subprocess.run([sys.executable, "-W", "error", "-c", code], capture_output=True, text=True)


@pytest.mark.parametrize(("extra", "package"), [("langchain", "langchain_core"), ("llamaindex", "llama_index")])
def test_a_missing_framework_names_its_extra(extra, package):
    assert (
        f"pip install 'rawrag[{extra}]'"
        in run(f"import sys; sys.modules['{package}'] = None; import {extra}_rawrag").stderr
    )


def test_the_middleware_imports_neither_langchain_classic_nor_torch():
    found = run("import sys, langchain_rawrag; print({'langchain_classic', 'llama_index', 'torch'} & set(sys.modules))")
    assert (found.stdout, found.stderr) == ("set()\n", "")


def test_settings_share_a_memory_until_the_file_is_replaced(path):
    first = Settings(path).memory
    assert Settings(str(path)).memory is first
    assert Settings(":memory:").memory is not Settings(":memory:").memory
    first.add([{"role": "user", "content": "Hello"}], user_id="u1")
    for file in path.parent.glob("memory.db*"):
        file.unlink()
    assert Settings(path).memory.users() == []


def test_today_is_the_users(path, coffee):
    for zone in ("Pacific/Kiritimati", "Pacific/Pago_Pago"):  # never on the same date
        before = datetime.now(ZoneInfo(zone)).date()
        heading = (
            Session(Settings(path, time_zone=zone), "u1", None)
            .prompt("coffee", Circumstances())
            .shown[-1]
            .excerpts.split("[")[0]
        )
        assert str(before) in heading or str(datetime.now(ZoneInfo(zone)).date()) in heading


TURNS = st.lists(st.lists(st.integers(0, 30), min_size=3, max_size=3), max_size=5)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(TURNS, st.integers(0, 300), st.integers(0, 300))
def test_a_cut_leaves_the_last_turns_whole_and_within_its_bounds(sizes, tokens, more):
    def count(text):
        return len(text.split())

    past = []
    for place, words in enumerate(sizes, 1):
        question, result, answer = ("word " * number for number in words)
        step = [
            ThreadMessage("assistant", "", calls=[Call("1", "echo", "")]),
            ThreadMessage("tool", result, answers=["1"]),
        ]
        past.append(window.Past([ThreadMessage("user", question), *step, ThreadMessage("assistant", answer)], place))
    kept = window.shown(past, window.cut(past, count, tokens, tokens / 2, tokens + more, len(past) + 1))
    assert [turn.place for turn in kept] == [turn.place for turn in past[len(past) - len(kept) :]]
    assert all(is_whole(step) for turn in kept for step in steps(turn.messages))
    size = sum(window.size(turn.messages, count) for turn in kept)
    assert size <= (tokens / 2 if len(kept) > 1 else tokens + more)


@pytest.fixture
def options(store):
    with Memory(store) as memory:
        texts = ["I like tea.", "Good.", "My locker code is 4417.", "Noted: 4417.", "I moved to Oslo.", "Nice."]
        rows = [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(texts)]
        for user_id in ("u1", "u2"):
            memory.add(rows, user_id=user_id, session_id="s1")
        memory.add([{"role": "user", "content": "The team's locker code is 9000."}], user_id="team")
        yield Settings(memory, shared=["team"])


def id_of(options, user_id, text):
    return next(found for found in tools.search(options, user_id, text) if found["text"] == text).get("id")


@pytest.mark.parametrize("chosen", ["My locker code is 4417.", "Noted: 4417."])
def test_forgetting_takes_the_exchange_and_nothing_else(options, chosen):
    assert tools.forget(options, "u1", [id_of(options, "u1", chosen)]) == 2
    left = [message.content for message in options.memory.history(user_id="u1")]
    assert left == ["I like tea.", "Good.", "I moved to Oslo.", "Nice."]
    assert len(options.memory.history(user_id="u2")) == 6


@pytest.mark.parametrize("llm", [None, lambda prompt: "The user's locker code is zebra4417."], ids=["fold", "summary"])
def test_forgetting_takes_what_was_folded_in(memory, on_disk, llm):
    for day in range(1, 5):
        exchange = [("user", "Remember that my locker code is zebra4417."), ("assistant", "I will remember zebra4417.")]
        rows = [{"role": role, "content": text, "created_at": f"2020-01-0{day}"} for role, text in exchange]
        memory.add(rows, user_id="u1", session_id=f"day {day}")
    assert memory.consolidate(llm=llm).archived
    options = Settings(memory)
    tools.forget(options, "u1", [tools.search(options, "u1", "locker code")[0]["id"]])
    assert not on_disk("zebra")


WORDS = st.sampled_from(["yes", "no", "secret", "tea"])
EXCHANGES = st.lists(st.tuples(WORDS, WORDS), max_size=4)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(st.tuples(st.sampled_from(["put", "set", "append and set"]), EXCHANGES), max_size=5))
def test_a_session_behaves_as_a_list_and_never_stores_what_it_may_not(calls):
    with Memory(":memory:", embedder=DeterministicFakeEmbedding(size=4)) as memory:
        options = Settings(memory, remember=lambda message: message.content != "secret", recent_turns=3)
        session, expected = Session(options, "u1", "s1"), []
        for call, exchanges in calls:
            given = [said for pair in exchanges for said in zip(("user", "assistant"), pair, strict=True)]
            # A question whose answer wasn't stored is unanswered, so saying it again would be a retry.
            given = [(role, f"{text}!" if (role, text) == ("assistant", "secret") else text) for role, text in given]
            before, expected = len(memory.history(user_id="u1")), given if call == "set" else expected + given
            if call == "put":
                session.put([ThreadMessage(*said) for said in given])
            else:
                session.set([ThreadMessage(*said) for said in expected])
            assert [(each.role, each.text) for each in session.everything()] == expected
            assert [(each.role, each.text) for each, *_ in session.prompt(None, Circumstances()).shown] == expected[-6:]
            assert before <= len(memory.history(user_id="u1")) <= before + len(given)
        restarted = Session(options, "u1", "s1").everything()
        assert [(each.role, each.text) for each in restarted] == [said for said in expected if said[1] != "secret"]


def test_a_search_finds_nothing_when_nothing_fits_and_says_what_was_pasted(options):
    assert tools.search_text(options, "u1", "quantum chromodynamics") == "Nothing found."
    email = (
        "Summarise this email:\n\nFrom: Greg Hall <greg@example.com>\nSubject: News\n\nI have just moved to Bristol."
    )
    options.memory.add([{"role": "user", "content": email}], user_id="u1")
    [line] = [line for line in tools.search(options, "u1", "moved to Bristol") if "Bristol" in line["text"]]
    assert line["role"].startswith("pasted") and "Greg" in line["role"]


def test_forgetting_takes_only_a_few_of_the_users_own_ids(options):
    own, anothers = id_of(options, "u1", "I like tea."), id_of(options, "u2", "I like tea.")
    assert id_of(options, "u1", "The team's locker code is 9000.") is None
    for ids in (
        [],
        own,
        [own] * 11,
        [own, anothers],
        ["*"],
        [None],
        [own.replace("m1", "m3")],
        [f"m{'9' * 30}-000000"],
    ):
        assert "Nothing was erased" in tools.forget_text(options, "u1", ids)
    assert "read-only" in tools.forget_text(options.changed(remember=False), "u1", [own])
    assert len(options.memory.history(user_id="u1")) == 6


@pytest.mark.parametrize("package", [langchain_rawrag, llamaindex_rawrag])
def test_a_frameworks_model_writes_the_summaries(package, path, memory, model, llm):
    writer = model if package is langchain_rawrag else llm
    writer.script = ["The printer jams, and reseating its tray fixes that."] * 9
    for day in range(1, 5):
        exchange = [("user", "The office printer jams again."), ("assistant", "Reseat the paper tray to fix the jam.")]
        rows = [{"role": role, "content": text, "created_at": f"2020-01-0{day}"} for role, text in exchange]
        memory.add(rows, user_id="u1", session_id=f"ticket {day}")
    assert package.consolidate(path, llm=writer, user_id="u1").archived
    assert "reseating its tray" in memory.recall("The printer jams", user_id="u1").text


async def test_the_check_for_a_blocked_event_loop_can_fail(path, unblocked):
    with pytest.raises(BlockingError), unblocked():
        llamaindex_rawrag.RawRAGMemory(path, user_id="u1").get()
