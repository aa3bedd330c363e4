"""What the inspector is given, on both stores."""

import pytest

from rawrag import Memory
from rawrag.server import previews
from rawrag.server.views import Views

CARD = "4111 1111 1111 1111"


@pytest.fixture
def memory(store):
    with Memory(store) as memory:
        yield memory


def said(content, role="user", **fields):
    return {"role": role, "content": content, **fields}


def test_users_are_found_by_any_part_of_their_id(memory):
    for user_id in ("ann", "Joanna", "100%", "gone"):
        memory.add([said("Hello."), said("Hi.", session_id="s")], user_id=user_id, embed=False)
    memory.forget(user_id="gone")
    views = Views(memory, page=2)

    def found(*arguments):
        return [row["user_id"] for row in views.users(*arguments)["users"]]

    assert (found("ann"), found("%"), found("_"), len(found("", 2))) == (["ann", "Joanna"], ["100%"], [], 1)
    assert views.users("ann")["users"][0].items() >= {"sessions": 1, "messages": 2}.items()


def test_sessions_and_their_pages(memory):
    memory.add(
        [said(f"Note {n}.", id=f"m{n}", created_at="2026-03-01") for n in range(5)], user_id="ada", session_id="long"
    )
    memory.add(
        [said("Welcome.", "assistant", created_at="2026-03-04"), said("Thanks.", created_at="2026-03-04")],
        user_id="ada",
    )
    views = Views(memory, page=2)
    assert views.user("ada")["days"] == [("2026-03-01", 5), ("2026-03-04", 2)]
    assert [(row["session_id"], row["opening"]) for row in views.sessions("ada")["sessions"]] == [
        ("", "Thanks."),
        ("long", "Note 0."),
    ]
    assert views.sessions("ada", before="2026-03-02")["total"] == views.sessions("ada", "LON")["total"] == 1
    assert [each["id"] for each in views.session("ada", "long", around="m3")["messages"]] == ["m2", "m3"]
    assert views.session("ada", "")["total"] == 2


def test_a_turn_shows_what_the_model_got_until_that_is_erased(memory):
    memory.add([said("I take my coffee black.", id="fact")], user_id="ada", session_id="old")
    sent = memory.conversation(user_id="ada", session_id="new").prompt([said("How do I take my coffee?", id="asked")])
    views = Views(memory)
    [turn] = views.turn("ada", "asked")
    assert "black" in turn["block"] and turn["block"] in sent[-1]["content"]
    [given] = views.session("ada", "new")["messages"][0]["given"]
    assert [(each["id"], each["session_id"]) for each in given["excerpts"]] == [("fact", "old")]

    memory.forget(user_id="ada", session_id="old")
    [turn] = views.turn("ada", "asked")
    assert (turn["struck"], turn["block"], turn["excerpts"]) == (True, None, [])


def test_no_part_of_a_secret_shows_until_asked_for(memory):
    text = f"{'x' * 189} {CARD} is my card."  # the end of a line falls inside it
    memory.add([said(text, id="m", metadata={"card": CARD})], user_id="ada", session_id="s")
    views = Views(memory)
    shown = [views.sessions("ada"), views.session("ada", "s"), views.message("ada", "m", span=[195, 201])]
    assert "4111 " not in str([*shown, previews.erasure(memory, "ada", "user", "")])
    assert views.message("ada", "m", reveal=True)["text"] == text


@pytest.mark.parametrize(
    ("extent", "id", "count"),
    [("message", "b1", 2), ("exchange", "b1", 4), ("session", "b", 4), ("session", "", 1), ("user", "", 7)],
)
def test_what_is_shown_is_what_goes(memory, extent, id, count):
    for session_id, day in (("a", "2026-03-01"), ("b", "2026-03-02")):
        exchange = [("user", "How do I export the list?"), ("assistant", "Open Reports, and save it as CSV.")]
        messages = [
            said(text, role, id=f"{session_id}{at}", created_at=day) for at, (role, text) in enumerate(exchange)
        ]
        memory.add(messages, user_id="ada", session_id=session_id)
    memory.add([said("Is it raining in Leeds?"), said("Yes.", "assistant")], user_id="ada", session_id="b")
    memory.add([said("My kayak is red.")], user_id="ada")
    assert memory.consolidate().archived == 2
    before = {each.id for each in memory.history(user_id="ada")}
    preview = previews.erasure(memory, "ada", extent, id)
    memory.forget(**preview["arguments"])
    went = before - {each.id for each in memory.history(user_id="ada")}
    assert (went, len(went)) == ({each["id"] for each in preview["messages"]}, count)
