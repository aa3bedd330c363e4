"""What a store does, on SQLite and on PostgreSQL alike."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest
from blockbuster import blockbuster_ctx

from rawrag import Memory, Message
from rawrag.errors import InputError, StoreError
from tests.store.samples import contents, recalled, said


def test_a_message_comes_back_whole_after_reopening(store):
    when = datetime.fromisoformat("2026-03-01T09:30:00.000123+01:00")
    metadata = {"tags": ["a", 1.5, None], "odd": "\0\ud83d", "deep": {"yes": True}}
    with Memory(store) as memory:
        message = said(" Two  spaces\r\n", name="Ada", id="m1", created_at=when, metadata=metadata)
        assert memory.add([message], user_id="u", session_id="s", agent_id="a") == ["m1"]
    with Memory(store) as memory:
        assert memory.history(user_id="u") == [
            Message("user", " Two  spaces\r\n", "Ada", "m1", when, metadata, "u", "s", "a")
        ]
        assert (memory.users(), memory.sessions(user_id="u")) == (["u"], ["s"])


def test_an_empty_store_has_nothing(memory):
    assert memory.add([], user_id="u") == []
    assert (recalled(memory, "anything", "u"), memory.history(user_id="u"), memory.users()) == ("", [], [])
    assert (memory.forget(user_id="u"), memory.embed_pending()) == (0, 0)


def test_empty_content_and_none_fields_are_accepted(memory):
    memory.add([said("", name=None, id=None, created_at=None, metadata=None), said(" \n")], user_id="u")
    assert contents(memory, "u") == ["", " \n"]
    assert recalled(memory, "anything", "u") == ""


def test_history_is_by_date_and_then_by_arrival(memory):
    memory.add([said("now")], user_id="u", session_id="new")
    old = [said("b", created_at="2020-01-02"), said("c", created_at="2020-01-02"), said("a", created_at="2020-01-01")]
    memory.add(old, user_id="u", session_id="old")
    assert contents(memory, "u") == ["a", "b", "c", "now"]
    assert [contents(memory, "u", limit=limit) for limit in (0, 2)] == [[], ["c", "now"]]
    assert contents(memory, "u", limit=10**30) == contents(memory, "u")
    assert contents(memory, "u", session_id="old", before="2020-01-02") == ["a"]
    assert memory.sessions(user_id="u") == ["old", "new"]


def test_imported_chats_keep_their_dates_and_their_order(memory):
    memory.add([said("I live in Porto.", created_at="2026-05-01")], user_id="u")
    recalled(memory, "Where do I live?", "u")
    memory.add([said("I live in Leeds.", created_at="2019-02-03")], user_id="u")
    text = recalled(memory, "Where do I live?", "u")
    assert text.index("2019-02-03") < text.index("Leeds") < text.index("2026-05-01") < text.index("Porto")


def test_a_date_keeps_its_zone_and_filters_compare_instants(memory):
    memory.add([said("Landed in Osaka.", created_at="2026-03-01T00:30+09:00")], user_id="u")
    instant = datetime(2026, 2, 28, 15, 30, tzinfo=UTC)
    [message] = memory.history(user_id="u")
    assert (message.created_at, message.created_at.utcoffset()) == (instant, timedelta(hours=9))
    assert "2026-03-01" in recalled(memory, "Osaka", "u", after=instant, before="2026-03-01")
    assert not recalled(memory, "Osaka", "u", before=instant)
    assert not recalled(memory, "Osaka", "u", after="2026-03-01")


def test_a_date_without_a_zone_is_utc(memory):
    memory.add([said("hello", created_at=datetime(1969, 7, 20, 20, 17))], user_id="u")
    assert memory.history(user_id="u")[0].created_at == datetime(1969, 7, 20, 20, 17, tzinfo=UTC)


def test_a_retried_turn_is_stored_once_and_a_repeated_word_twice(memory):
    for _ in range(2):
        memory.add([said("Book it.", id="t1")], user_id="u", session_id="s")
        memory.add([said("yes")], user_id="u", session_id="s")
    assert contents(memory, "u") == ["Book it.", "yes", "yes"]


def test_the_same_id_replaces_the_text_and_keeps_the_date_and_place(memory):
    memory.add([said("My pin is marigold.", id="a"), said("Thanks.", id="b")], user_id="u", session_id="s")
    assert "marigold" in recalled(memory, "pin", "u")
    date = memory.history(user_id="u")[0].created_at
    again = [said("Draft.", id="a"), said("Bye."), said("My pin is foxglove.", id="a", created_at="2030-01-01")]
    memory.add(again, user_id="u", session_id="s")
    assert contents(memory, "u") == ["My pin is foxglove.", "Thanks.", "Bye."]
    assert memory.history(user_id="u")[0].created_at == date
    text = recalled(memory, "pin marigold", "u")
    assert "foxglove" in text and "marigold" not in text
    assert memory.embed_pending(seconds=0) == 0


def test_an_id_from_another_session_fails_the_whole_batch(memory):
    memory.add([said("first", id="a")], user_id="u", session_id="s1")
    with pytest.raises(InputError, match="another of this user's sessions"):
        memory.add([said("innocent"), said("second", id="a")], user_id="u", session_id="s2")
    memory.add([said("later")], user_id="u")
    assert contents(memory, "u") == ["first", "later"]


@pytest.mark.parametrize("other", ["bob", "Ann", "ann ", "a%", "ann' OR '1'='1", "änn"])
def test_users_with_the_same_session_and_ids_stay_apart(memory, other):
    memory.add([said("My word is marigold.", id="m")], user_id="ann", session_id="s")
    memory.add([said("My word is foxglove.", id="m")], user_id=other, session_id="s")
    assert "marigold" not in recalled(memory, "marigold", other, session_id="s")
    assert memory.forget(user_id=other, session_id="s", message_ids=["m"]) == 1
    assert contents(memory, "ann") == ["My word is marigold."]
    assert memory.users() == ["ann"]


def test_shared_users_are_read_only_when_named(memory):
    memory.add([said("The office code is 4417.")], user_id="team")
    assert not recalled(memory, "office code", "u")
    [hit] = memory.recall("office code", user_id="u", shared=["team", "nobody"]).hits
    assert hit.user_id == "team"


def test_an_excerpt_names_the_agent_that_wrote_it(memory):
    memory.add([said("A refund was promised.", "assistant")], user_id="u", agent_id="billing")
    assert "billing" in recalled(memory, "refund", "u")


@pytest.mark.parametrize(
    ("filters", "wanted"),
    [
        ({"session_id": "s1"}, "a"),
        ({"agent_id": "y"}, "bc"),
        ({"before": "2021-01-01"}, "a"),
        ({"metadata": {"n": 1}}, "ac"),
        ({"metadata": {"n": True}}, "b"),
        ({"metadata": {"n": 1}, "agent_id": "y"}, "c"),
        ({"metadata": {"n": None}}, ""),
        ({"session_id": "none"}, ""),
    ],
)
def test_recall_and_forget_agree_on_what_a_filter_matches(memory, filters, wanted):
    rows = [("a", "s1", "x", 2020, 1), ("b", "s2", "y", 2021, True), ("c", "s3", "y", 2022, 1)]
    for id, session, agent, year, n in rows:
        message = said("A note on tea.", id=id, created_at=f"{year}-01-01", metadata={"n": n})
        memory.add([message], user_id="u", session_id=session, agent_id=agent)
    hits = memory.recall("tea", user_id="u", **filters).hits
    assert {id for hit in hits for id in hit.message_ids} == set(wanted)
    assert memory.forget(user_id="u", dry_run=True, **filters) == len(wanted)
    assert memory.forget(user_id="u", **filters) == len(wanted)
    assert {message.id for message in memory.history(user_id="u")} == set("abc") - set(wanted)


@pytest.mark.parametrize("embed", [True, False])
@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("我对花生过敏", "花生"),
        ("ฉันแพ้ถั่วลิสง", "ถั่วลิสง"),
        ("The backup runs on pve-01.", 'pve-01 "don\'t" TODO: ('),
        ("marigold <|endoftext|> after", "marigold <|endoftext|>"),
        ("half \ud83d a marigold", "marigold \ud83d"),
        ("nul\0 marigold \0", "marigold\0"),
        ("100% of :marigold ? %s \\x00 '; --", "marigold"),
    ],
    ids=["chinese", "thai", "operators", "special-token", "surrogate", "nul", "sql"],
)
def test_odd_text_is_stored_and_found(memory, text, query, embed):
    others = [said(f"We spoke about the weather on day {day}.") for day in range(8)]
    [id] = memory.add([said(text)], user_id="u", session_id="odd", embed=embed)
    memory.add(others, user_id="u", session_id="dull", embed=embed)
    assert contents(memory, "u")[0] == text
    context = memory.recall(query, user_id="u")
    assert id in max(context.hits, key=lambda hit: hit.score).message_ids
    context.text.encode()


def test_only_the_text_of_content_blocks_is_kept(memory):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,iVBORw0KGgo"}}
    memory.add([said([{"type": "text", "text": "My cat."}, image, "Isn't she fine?"])], user_id="u")
    assert contents(memory, "u") == ["My cat.\nIsn't she fine?"]


def test_history_can_be_added_to_another_user(memory):
    memory.add([said("hello", name="Ada", metadata={"k": 1})], user_id="u", session_id="s", agent_id="a")
    [original] = memory.history(user_id="u")
    memory.add([original], user_id="v")
    assert vars(memory.history(user_id="v")[0]) == vars(original) | {"user_id": "v"}


def test_the_paper_preset_follows_additions_replacements_and_erasures(store):
    with Memory(store, preset="paper") as memory:
        for number in range(4):
            memory.add([said(f"Word{number}x is here. " * 20, id=str(number))], user_id="u", session_id="s")
        memory.add([said("A marigold instead.", id="1")], user_id="u", session_id="s")
        memory.forget(user_id="u", message_ids=["2"])
        text = recalled(memory, "word", "u")
    assert [text.count(f"Word{number}x") for number in range(4)] == [20, 0, 0, 20]
    assert "marigold" in text


async def test_the_async_forms_never_block_the_event_loop(memory):
    with blockbuster_ctx():
        await asyncio.gather(*(memory.aadd([said(f"Note {n} on tea.")], user_id="u") for n in range(8)))
        assert "tea" in (await memory.arecall("tea", user_id="u")).text
        assert len(await memory.ahistory(user_id="u")) == 8
        assert await memory.aforget(user_id="u") == 8


def test_a_closed_memory_says_so_and_leaves_others_open(store, memory):
    with Memory(store) as closed:
        closed.add([said("hello")], user_id="u")
    closed.close()
    with pytest.raises(StoreError, match="closed"):
        closed.history(user_id="u")
    assert contents(memory, "u") == ["hello"]


def test_each_store_in_memory_is_its_own():
    with Memory(":memory:") as one, Memory(":memory:") as two:
        one.add([said("marigold", id="a"), said("foxglove")], user_id="u")
        assert one.forget(user_id="u", message_ids=["a"]) == 1
        assert (contents(one, "u"), two.users()) == (["foxglove"], [])


def test_the_store_defaults_to_the_variable(store, monkeypatch):
    monkeypatch.setenv("RAWRAG_STORE", store)
    with Memory() as memory, Memory(store) as named:
        memory.add([said("hello")], user_id="u")
        assert named.users() == ["u"]
