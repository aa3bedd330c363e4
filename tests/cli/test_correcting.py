"""`show`, `profile`, `edit` and `pin`."""

import pytest

CARD = "4111 1111 1111 1111"


def test_show_goes_from_users_to_what_a_turn_was_given(run, ada, memory):
    thread = [{"role": "user", "content": "How do I take my coffee?\x1b[2J", "id": "asked"}]
    memory.conversation(user_id="ada", session_id="s3").prompt(thread)
    assert {row["user_id"] for row in run("show", *ada[:2], "--json").json()["users"]} == {"ada", "bob"}
    sessions = run("show", *ada, "--limit", 2)
    assert ("locker" in sessions.out, "black" in sessions.out, "--skip 2" in sessions.err) == (True, False, True)
    for chosen in (["--session", "s3"], ["--message", "asked"]):
        chat = run("show", *ada, *chosen).out
        assert "I take my coffee black. (id m1)" in chat and "\x1b" not in chat
    assert run("show", *ada, "--message", "nothing").status == 2


def test_pin_and_profile(run, ada):
    assert run("pin", *ada, "--message", "m2", "--always").out == "Pinned 1 message.\n"
    assert "48151" in run("profile", *ada).out
    assert "48151" in run("profile", *ada, "--json").json()["text"]
    removed = run("pin", *ada, "--message", "m2", "--message", "nothing", "--remove")
    assert (removed.out, "1 id matched none" in removed.err) == ("Unpinned 1 message.\n", True)
    assert run("stats", *ada, "--json").json()["pinned"] == 0


@pytest.mark.parametrize(("text", "typed"), [("Iced, café style.", ""), ("-", "\ufeffIced, café style.\r\n")])
def test_edit(run, ada, memory, path, text, typed):
    assert run("edit", text, *ada, "--message", "m1", input=typed).status == 0
    assert memory.history(user_id="ada")[0].content == "Iced, café style."
    assert not any(b"coffee black" in file.read_bytes() for file in path.parent.glob("memory.db*"))


def test_an_edit_saves_neither_a_mask_nor_nothing(run, ada, memory):
    memory.edit(user_id="ada", message_id="m1", content=f"My card is {CARD}.")
    [shown] = run("show", *ada, "--message", "m1", "--json").json()["messages"]
    assert CARD not in shown["text"]
    assert [run("edit", text, *ada, "--message", "m1").status for text in (shown["text"] + "!", "")] == [2, 2]
    assert CARD in run("show", *ada, "--message", "m1", "--reveal").out
