"""An erasure takes all that it should and nothing else, in a new store and in one that 0.1.0 made."""

import asyncio
import shutil
import threading

import pytest

from rawrag import Memory, Policy
from rawrag.store import erasures, log, sqlite, tombstones
from rawrag.transfer import export_file
from rawrag.write import races
from tests.store.formats.make import FOLDER
from tests.store.samples import contents, on_disk, recalled, rows_of, said


@pytest.fixture(params=["new", "migrated"])
def memory(request, store):
    if request.param == "migrated" and "://" in store:
        request.getfixturevalue("postgres").run((FOLDER / "format-1.sql").read_text(), store.rpartition("/")[2])
    elif request.param == "migrated":
        shutil.copyfile(FOLDER / "format-1.sqlite", store)
    with Memory(store) as memory:
        yield memory


@pytest.fixture
def is_gone(memory, path, tmp_path):
    """From what a user can read, and from the files of a SQLite store."""

    def is_gone(word):
        export_file(memory, export := tmp_path / "export.jsonl")
        seen = export.read_text() + recalled(memory, word, "ada", include_archived=True, min_score=0)
        export.unlink()
        return word not in seen and not (path.exists() and word.encode() in on_disk(path))

    return is_gone


def slowly(messages, meanwhile):
    """A batch during whose reading something else happens."""
    yield from messages
    thread = threading.Thread(target=meanwhile)
    thread.start(), thread.join()


@pytest.mark.parametrize(
    "filters",
    [
        {},
        {"session_id": "s"},
        {"agent_id": "a"},
        {"message_ids": ["m"]},
        {"metadata": {"k": 1}},
        {"before": "2021-01-01"},
    ],
)
def test_an_erasure_covers_an_add_that_began_before_it(memory, is_gone, filters):
    message = said("foxglove", id="m", metadata={"k": 1}, created_at="2020-01-01")
    owners = {"user_id": "ada", "session_id": "s", "agent_id": "a"}
    memory.add(slowly([message], lambda: memory.forget(user_id="ada", **filters)), **owners)
    assert is_gone("foxglove")
    memory.add([message], **owners)
    assert contents(memory, "ada", session_id="s") == ["foxglove"]


@pytest.mark.parametrize(
    "filters",
    [{"session_id": "t"}, {"agent_id": "b"}, {"message_ids": ["n"]}, {"metadata": {"k": 2}}, {"before": "2019-01-01"}],
)
def test_and_spares_one_that_it_does_not_match(memory, filters):
    message = said("foxglove", id="m", metadata={"k": 1}, created_at="2020-01-01")
    batch = slowly([message], lambda: memory.forget(user_id="ada", **filters))
    memory.add(batch, user_id="ada", session_id="s", agent_id="a")
    assert contents(memory, "ada", session_id="s") == ["foxglove"]


def test_a_cancelled_add_does_not_land_after_the_erasure(memory, is_gone):
    reading, erased = threading.Event(), threading.Event()

    async def cancel_and_forget():
        batch = slowly([said("foxglove")], lambda: (reading.set(), erased.wait(30)))
        task = asyncio.create_task(memory.aadd(batch, user_id="ada"))
        await asyncio.to_thread(reading.wait, 30)
        task.cancel()
        await memory.aforget(user_id="ada")
        erased.set()

    asyncio.run(cancel_and_forget())  # which waits for the add's thread
    assert is_gone("foxglove")


def test_a_long_consolidation_summarises_what_was_said_after_an_erasure(memory):
    with races.begun():  # as for aconsolidate, which is busy with other users meanwhile
        memory.forget(user_id="ada")
        later = threading.Thread(target=lambda: memory.add([said("Plant foxglove.", "assistant")] * 2, user_id="ada"))
        later.start(), later.join()
        assert memory.consolidate(user_id="ada", llm=lambda prompt: "Foxglove, twice.").summaries == 1
    assert "Foxglove, twice." in contents(memory, "ada")


@pytest.mark.parametrize("llm", [None, lambda prompt: "The gate code is foxglove."], ids=["folded", "summarised"])
@pytest.mark.parametrize("erase", ["forget", "edit"])
def test_what_a_hit_stands_for_goes_with_it(memory, is_gone, llm, erase):
    for day, text in enumerate(["It's foxglove, I'm sure.", "It's foxglove, I am sure", "It's foxglove, I'm sure."], 1):
        memory.add([said(text, created_at=f"2026-09-0{day}")], user_id="ada", session_id=f"day-{day}")
        memory.consolidate(user_id="ada", llm=llm)
    hits = memory.recall("foxglove", user_id="ada").hits
    [hit] = [hit for hit in hits if "foxglove" in hit.text and (hit.role == "summary") == bool(llm)]
    if erase == "forget":
        memory.forget(user_id="ada", message_ids=hit.message_ids)
    else:
        memory.edit(user_id="ada", message_id=hit.message_ids[0], content="It has changed.")
    assert is_gone("foxglove")


@pytest.mark.parametrize(
    "tickets",
    [
        [said(f"Ticket #{number}: the VPN drops every few minutes.") for number in (4701, 4702)],
        [said(f"Hi, this is {name}. The VPN drops every few minutes.") for name in ("Ana", "Bo")],
        [said(f"Hi {name}, the VPN drops every few minutes.") for name in ("Ana", "Bo")],
        [said("The VPN drops every few minutes.", name=name) for name in ("Ana", "Bo")],
    ],
    ids=["number", "signed", "greeting", "speaker"],
)
def test_but_another_customers_ticket_does_not(memory, tickets):
    for number, ticket in enumerate(tickets):
        ids = memory.add([ticket, said("Switch to TCP.", "assistant")], user_id="desk", session_id=str(number))
    assert memory.consolidate(user_id="desk", policy=Policy.tickets()).archived == 2
    memory.forget(user_id="desk", message_ids=ids)
    assert contents(memory, "desk") == [tickets[0]["content"], "Switch to TCP."]


def test_a_replaced_text_and_its_metadata_go_with_the_next_scrub(memory, is_gone):
    memory.add([said("foxglove", id="m", metadata={"k": "bluebell"})], user_id="ada")
    memory.add([said("heather", id="m", metadata={})], user_id="ada")
    assert memory.scrub() and is_gone("foxglove") and is_gone("bluebell")


def test_a_text_that_is_replaced_again_and_again_leaves_few_fingerprints(memory):
    for number in range(40):
        memory.add([said(f"Draft {number}", id="m")], user_id="ada", embed=False)
    with memory.database.read() as connection:
        [record] = log.by_id(connection, "ada", ["m"])
    assert len(record.former) <= 8


@pytest.mark.parametrize("erase", ["forget", "edit"])
def test_a_title_goes_when_any_of_its_chat_does(memory, is_gone, erase):
    chat = [said(text, id=text, metadata={"title": "Foxglove poisoning"}) for text in ("first", "second")]
    memory.add(chat, user_id="ada", session_id="chat")
    if erase == "forget":
        memory.forget(user_id="ada", message_ids=["first"])
    else:
        memory.edit(user_id="ada", message_id="first", content="changed")
    assert is_gone("Foxglove") and "second" in contents(memory, "ada")


def test_erasing_by_id_can_put_its_scrub_off(path, monkeypatch):
    with Memory(path) as memory:
        memory.forget(user_id="u", message_ids=memory.add([said("foxglove")], user_id="u"), scrub=False)
    monkeypatch.setattr(sqlite.SQLite, "vacuum", lambda self: pytest.fail("An open scrubbed."))
    Memory(path).close()


def test_on_postgres_another_user_adds_and_erases_while_one_is_being_erased(postgres_url, monkeypatch):
    note, counts = erasures.note, []

    def other_user():
        memory.add([said("heather")], user_id="bo")
        counts.append(memory.forget(user_id="bo"))

    def before_the_commit(connection, user_id, *rest):
        note(connection, user_id, *rest)
        if user_id == "ada":
            (thread := threading.Thread(target=other_user)).start()
            thread.join(30)
            assert counts == [1]

    monkeypatch.setattr(erasures, "note", before_the_commit)
    with Memory(postgres_url) as memory:
        memory.add([said("foxglove")], user_id="ada")
        assert memory.forget(user_id="ada") == 1


def test_what_is_left_of_a_pin_fits_many_guesses(memory):
    memory.add([said("My PIN is 4471.", id="m")], user_id="eve")
    memory.forget(user_id="eve")
    with memory.database.read() as connection:
        [left] = tombstones.every(connection, "eve")
    assert sum(tombstones.with_text(None, f"My PIN is {pin:04}.") == left.former for pin in range(10_000)) > 20
    assert rows_of(memory, "eve").keys() == {"rawrag_users", "rawrag_tombstones", "rawrag_erasures"}


def chat(memory, session_id, thread, answer):
    conversation = memory.conversation(user_id="ada", session_id=session_id)
    conversation.prompt(thread)
    conversation.record([*thread, answer])


@pytest.mark.parametrize("session_id", ["old", "new"])
def test_new_messages_may_have_the_small_ids_of_erased_ones(memory, is_gone, session_id):
    erased = [said("My code is foxglove.", id="1"), said("Foxglove it is.", "assistant", id="2")]
    chat(memory, "old", erased[:1], erased[1])
    memory.forget(user_id="ada", session_id="old")
    chat(memory, session_id, [said("Book a taxi.", id="1")], said("Booked.", "assistant", id="2"))
    assert contents(memory, "ada", session_id=session_id) == ["Book a taxi.", "Booked."]
    chat(memory, "old", [*erased, said("Hello again.", id="3")], said("Hello.", "assistant", id="4"))
    assert is_gone("oxglove")


@pytest.mark.parametrize("erase", ["forget", "edit"])
@pytest.mark.parametrize("id", [None, "1"])
def test_an_erased_question_that_was_never_answered_is_not_in_the_next_prompt(memory, is_gone, erase, id):
    conversation, failed = memory.conversation(user_id="eve", session_id="s"), said("My code is foxglove.", id=id)
    conversation.prompt([failed])
    [stored] = memory.history(user_id="eve")
    if erase == "forget":
        memory.forget(user_id="eve")
    else:
        memory.edit(user_id="eve", message_id=stored.id, content="My code is private.")
    prompt = str(conversation.prompt([failed, said("Are you there?")]))
    assert "foxglove" not in prompt and "Are you there?" in prompt and is_gone("foxglove")


def test_a_thread_that_is_sent_again_without_its_erased_turns_is_known(memory):
    thread = []
    for number in range(4):
        thread += [said(f"Question {number}?"), said(f"Answer {number}.", "assistant")]
        chat(memory, "s", thread[:-1], thread[-1])
    ids = [message.id for message in memory.history(user_id="ada", session_id="s")]
    memory.forget(user_id="ada", message_ids=ids[2:6])
    rest = [*thread[:2], *thread[6:], said("And now?"), said("Now this.", "assistant")]
    memory.conversation(user_id="ada", session_id="s").record(rest)
    stored = memory.history(user_id="ada", session_id="s")
    assert [each.content for each in stored if not each.abandoned] == [each["content"] for each in rest]
    assert len(stored) == len(rest)


def test_an_erased_message_whose_id_could_be_a_hash_of_it_stays_gone(memory, is_gone):
    texts = ["Hi.", "Hello.", "What is my code?", "It is foxglove.", "Thanks.", "Welcome."]
    thread = [said(text, ["user", "assistant"][at % 2], id=f"{at:032x}") for at, text in enumerate(texts)]
    for stop in (1, 3):
        chat(memory, "s", thread[:stop], thread[stop])
    memory.forget(user_id="ada", message_ids=[thread[3]["id"]])
    conversation = memory.conversation(user_id="ada", session_id="s")
    assert "oxglove" not in str(conversation.prompt(thread[:5]))
    conversation.record(thread)
    assert is_gone("oxglove")


def as_in_format_1(memory):
    with memory.database.write() as connection:
        connection.exec_driver_sql("UPDATE rawrag_messages SET sequence = 0, parent = NULL")


@pytest.mark.parametrize("since", ["migrated", "pinned"])
def test_an_added_answer_that_is_regenerated_is_set_aside(memory, since):
    thread = [said("How much syrup?", id="1"), said("Give him 50 ml.", "assistant", id="2")]
    memory.add(thread, user_id="ada", session_id="s")
    as_in_format_1(memory) if since == "migrated" else memory.pin(user_id="ada", message_ids=["1"])
    chat(memory, "s", thread[:1], said("Give him 7.5 ml.", "assistant", id="3"))
    assert [message.id for message in memory.history(user_id="ada") if message.abandoned] == ["2"]


@pytest.mark.parametrize("since", ["migrated", "pinned"])
def test_a_note_that_was_added_between_two_turns_is_no_branch(memory, since):
    thread = [said("Hi.", id="1"), said("Hello.", "assistant", id="2")]
    memory.add(thread, user_id="ada", session_id="s")
    memory.add([said("I am allergic to sesame.", id="note")], user_id="ada", session_id="s")
    if since == "pinned":
        memory.pin(user_id="ada", message_ids=["2", "note"])
    else:
        as_in_format_1(memory)
    chat(memory, "s", [*thread, said("Find me a restaurant.", id="3")], said("Try Luigi's.", "assistant", id="4"))
    assert not any(message.abandoned for message in memory.history(user_id="ada"))
