"""Wrong arguments and those past a limit are refused clearly, and those just within it work."""

import functools
import itertools
import secrets
import tracemalloc

import pytest

from rawrag import Memory, messages
from rawrag.errors import InputError
from tests.store.samples import contents, recalled, said


@pytest.fixture
def lone(path):
    """For checks that come before any store is reached."""
    with Memory(path) as memory:
        memory.add([said("kept")], user_id="u", embed=False)
        yield memory
        assert (memory.users(), contents(memory, "u")) == (["u"], ["kept"])


def nested(depth):
    return functools.reduce(lambda inner, _: {"k": inner}, range(depth), 0)


def circular():
    value = {}
    value["again"] = value
    return value


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: {"content": "x"}, "no role"),
        (lambda: {"role": "user"}, "no content"),
        (lambda: "x", "a dict with role and content"),
        (lambda: said("x", role=""), "role"),
        (lambda: said(b"x"), "content must be"),
        (lambda: said(None), "content must be"),
        (lambda: said("x", timestamp=1), "Use metadata"),
        (lambda: said("x", id=7), "id must be"),
        (lambda: said("x", id="é" * 513), "1,024 bytes"),
        (lambda: said("x", name="a\0"), "NUL"),
        (lambda: said("x", created_at="yesterday"), "ISO 8601"),
        (lambda: said("x", created_at=1767225600), "ISO 8601"),
        (lambda: said("x", created_at="0001-01-01"), "between the years"),
        (lambda: said("x", metadata=[1]), "must be a dict"),
        (lambda: said("x", metadata={"k": {1}}), "JSON"),
        (lambda: said("x", metadata={"k": float("nan")}), "JSON"),
        (lambda: said("x", metadata=nested(33)), "32 deep"),
        (lambda: said("x", metadata=circular()), "32 deep"),
        (lambda: said("x", metadata={"k": "x" * 1_000_000}), "1,000,000 characters"),
        (lambda: said("x" * (messages.MAX_MESSAGE_CHARACTERS + 1)), "32,000,000 characters"),
    ],
)
def test_one_bad_message_fails_its_batch(lone, make, cause):
    with pytest.raises(InputError, match=rf"messages\[1\].*{cause}"):
        lone.add([said("fine"), make()], user_id="u")


@pytest.mark.parametrize("user_id", [None, "", "  ", 7, "a\0", "\ud83d", "x" * 1025], ids=lambda id: ascii(id)[:10])
def test_no_user_is_ever_assumed(lone, user_id):
    add, recall = functools.partial(lone.add, [said("x")]), functools.partial(lone.recall, "x")
    for call in (add, recall, lone.history, lone.sessions, lone.forget):
        with pytest.raises(InputError, match="user_id"):
            call(user_id=user_id)


@pytest.mark.parametrize(
    ("batch", "cause"),
    [
        (lambda: said("x"), "must be a list"),
        (lambda: "x", "must be a list"),
        (lambda: itertools.repeat(said("x")), "250,000 messages"),
        (lambda: [said("x" * 30_000_000)] * 9, "256,000,000 characters"),
    ],
)
def test_a_bad_batch_is_refused(lone, batch, cause):
    with pytest.raises(InputError, match=cause):
        lone.add(batch(), user_id="u")


@pytest.mark.parametrize(
    "options",
    [{"sesion_id": "s"}, {"max_tokens": 0}, {"max_tokens": True}, {"shared": "team"}, {"after": "soon"}, {"query": 7}],
    ids=str,
)
def test_a_bad_recall_names_the_argument(lone, options):
    with pytest.raises(InputError, match=next(iter(options))):
        lone.recall(**{"query": "x", "user_id": "u"} | options)


@pytest.mark.parametrize(
    "slip",
    [
        *({name: None} for name in ("session_id", "agent_id", "message_ids", "before", "metadata")),
        *({"session_id": ""}, {"metadata": {}}, {"message_ids": "m1"}, {"sesion_id": "s"}, {"after": "2020-01-01"}),
    ],
    ids=str,
)
def test_a_slip_never_widens_an_erasure(lone, slip):
    with pytest.raises(InputError, match=next(iter(slip))):
        lone.forget(user_id="u", **slip)


def test_no_ids_match_nothing(lone):
    assert lone.forget(user_id="u", message_ids=[]) == 0


@pytest.mark.parametrize("location", ["", 7, "a\0b", "sqlite:///memory.db", "mysql://host/name"], ids=ascii)
def test_a_bad_location_creates_nothing(location, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="postgresql://"):
        Memory(location)
    assert not list(tmp_path.iterdir())


def test_a_path_may_hold_what_is_special_in_a_url(tmp_path):
    path = tmp_path / "new folder" / "50% é?mode=ro#1.db"
    with Memory(path) as memory:
        memory.add([said("hello")], user_id="u")
    assert [file.name for file in path.parent.iterdir()] == [path.name]


def test_the_longest_query_works_and_a_longer_is_refused(lone):
    query = "kept " * (messages.MAX_QUERY_CHARACTERS // 5)
    assert "kept" in recalled(lone, query, "u")
    with pytest.raises(InputError, match="1,000,000 characters"):
        recalled(lone, f"{query}!", "u")


def test_the_longest_ids_and_the_deepest_metadata_are_stored(memory):
    user, session, agent, id = (secrets.token_hex(messages.MAX_ID_BYTES // 2) for _ in range(4))
    memory.add([said("hello", id=id, metadata=nested(32))], user_id=user, session_id=session, agent_id=agent)
    assert memory.history(user_id=user, session_id=session)[0].metadata == nested(32)
    assert memory.forget(user_id=user, message_ids=[id]) == 1


def test_a_line_of_ten_megabytes_without_spaces_is_stored(memory):
    text = f"{'x' * 10_000_000} marigold"
    memory.add([said(text, "tool")], user_id="u", embed=False)
    assert contents(memory, "u") == [text]
    assert "marigold" in recalled(memory, "marigold", "u")


def test_memory_grows_in_step_with_a_line(path):
    def peak(size):
        text = secrets.token_urlsafe(size)
        tracemalloc.start()
        memory.add([said(text, "tool")], user_id="u", embed=False)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    with Memory(path) as memory:
        peak(10)
        assert peak(200_000) < 8 * peak(50_000)


def test_more_ids_than_a_statement_takes(store):
    with Memory(store) as memory:
        ids = memory.add([said("")] * 11_000, user_id="u", embed=False)
        assert memory.forget(user_id="u", message_ids=[*ids[1:], *map(str, range(60_000))]) == 10_999
        assert [message.id for message in memory.history(user_id="u")] == ids[:1]
