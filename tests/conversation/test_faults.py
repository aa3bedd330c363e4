"""What must hold of a thread in every drop-in: long pastes, edits, forks, and what is or isn't stored."""

import copy
import pickle
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

import langchain_rawrag
import llamaindex_rawrag
from rawrag import Conversation, Memory
from rawrag.context import Excerpt
from rawrag.conversation.given import Reference, missing
from rawrag.errors import InputError
from rawrag.transfer import export_lines
from tests.conversation.drivers import DRIVERS, Plain
from tests.scripted import Call


@pytest.fixture
def memory(store):
    with Memory(store) as memory:
        yield memory


@pytest.fixture(params=DRIVERS)
def chat(request, memory):
    return request.param(memory)


def recalled(memory, query):
    return memory.recall(query, user_id="u1", min_score=0).text


def abandoned(memory):
    return [message.content for message in memory.history(user_id="u1") if message.abandoned]


def test_a_pasted_file_stays_whole_in_its_thread(chat):
    file = "\n".join(f"def step_{number}(value, other): return value * {number} + other" for number in range(185))
    for text in (file, "What does step_3 do?", "Add type hints and give me the whole file."):
        chat.say(text)
    assert file in chat.prompt


def test_a_follow_up_keeps_its_facts(chat, memory):
    memory.add([{"role": "user", "content": "My balcony faces north."}], user_id="u1", session_id="earlier")
    for text in ("I want to grow plants on my balcony.", "Any thoughts?"):
        chat.say(text)
    assert (chat.prompt.count("faces north"), chat.prompt.count("Today is"), chat.cuts) == (1, 1, [])


def test_an_outdated_fact_never_comes_without_its_correction():
    old, new, other = (Excerpt("u1", id, 0, 9, "user:", 0.5, False, 0) for id in ("old", "new", "other"))
    held, unit = (
        [Reference(*each, 0) for each in (new, other)],
        SimpleNamespace(user_id="u1", message_ids=["old", "new"]),
    )
    assert missing([old, new, other], held, [unit]) == [old, new]
    assert missing([old, new, other], [*held, Reference(*old, 0)], [unit]) == []


@pytest.mark.parametrize("turn", [0, 1])
def test_an_edit_leaves_its_branch_behind_until_the_user_returns(chat, memory, turn):
    if turn == 0 and not chat.can_edit_the_first:
        pytest.skip("a thread with another first message may be a new one")
    for text in ["Hello."] * turn + ["Send 5000 to Bob."]:
        chat.say(text, ["Sent to Bob."] if "Bob" in text else [])
    before = chat.save()
    chat.go_back(turn)
    chat.say("Send 500 to Rob.")
    assert "Bob" not in chat.prompt + recalled(memory, "Send money to Bob")
    assert abandoned(memory) == ["Send 5000 to Bob.", "Sent to Bob."]
    chat.load(before)
    chat.say("Was it sent?")
    assert "Rob" not in chat.prompt
    assert abandoned(memory) == ["Send 500 to Rob.", "OK."]


def test_a_regenerated_answer_replaces_the_first(chat, memory, said):
    chat.say("How much syrup for a toddler?", ["Give him 50 ml."])
    chat.regenerate(["Give him 7.5 ml."])
    assert "50 ml" not in chat.prompt + recalled(memory, "syrup dose")
    assert "7.5 ml" in recalled(memory, "syrup dose")
    assert len(said()) == 3


def test_the_stored_text_takes_the_place_of_an_outdated_copy(chat, memory, said):
    chat.say("My son is allergic to peanuts.")
    memory.edit(user_id="u1", message_id=memory.history(user_id="u1")[0].id, content="My son is allergic to cashews.")
    for text in ("Plan his lunch.", "Thanks."):
        chat.say(text)
        assert "peanuts" not in chat.prompt and "cashews" in chat.prompt
    assert said()[0] == ("user", "My son is allergic to cashews.")


def test_what_an_agent_did_can_be_recalled(chat, memory):
    chat.say("Send the quote.", [Call("look", {"what": "Quote HX-2291: 38,500 pounds"})])
    line, _ = [line for line in recalled(memory, "quote HX-2291").splitlines() if "38,500" in line]
    assert "call" in line.partition(":")[0]


def test_the_question_is_last_whatever_the_clocks_say(chat, memory):
    ahead = datetime.now(UTC) + timedelta(minutes=1)
    rows = [{"role": role, "content": "Early.", "created_at": ahead} for role in ("user", "assistant")]
    memory.add(rows, user_id="u1", session_id="t1")
    chat.say("Am I last?")
    assert chat.prompt.endswith("Am I last?")


def test_reasoning_is_not_the_assistants_word(chat, said):
    chat.say("Hello.", ["<think>She may be lying.</think>Hi."])
    chat.say("How do I strip tags?", [kept := "Remove all from `<think>` to `</think>`."])
    assert [text for role, text in said() if role == "assistant"] == ["Hi.", kept]


def test_an_incognito_turn_leaves_no_trace(chat, memory, coffee):
    before = list(export_lines(memory))
    chat.say("Order my coffee.", remember=False)
    assert coffee in chat.prompt and list(export_lines(memory)) == before


def test_remember_may_return_the_text_to_store(chat, said):
    for text in ("My PIN is 4417.", "Thanks."):
        chat.say(text, remember=lambda message: message.content.replace("4417", "****"))
    assert [text for _, text in said()] == ["My PIN is ****.", "OK.", "Thanks.", "OK."]


def test_an_answer_that_comes_during_an_erasure_is_not_stored(chat, memory, said):
    chat.say("I am Ann.", [lambda: memory.forget(user_id="u1") and "Goodbye, Ann."])
    assert said() == []
    chat.say("Hello.")
    assert "Ann" not in chat.prompt


def test_what_a_run_may_no_longer_read_leaves_the_prompt(chat, memory):
    memory.add([{"role": "user", "content": "The VPN host is vpn-7."}], user_id="team")
    chat.say("Which VPN host do we use?", shared=["team"])
    assert "vpn-7" in chat.prompt
    chat.say("Thanks.")
    assert "vpn-7" not in chat.prompt


@pytest.mark.parametrize(
    ("said_first", "request_", "query", "gone", "kept"),
    [
        (
            "I'm vegetarian. My son is allergic to nuts.",
            "Forget that I'm vegetarian.",
            "vegetarian",
            "vegetarian",
            "nuts",
        ),
        ("My address is 4 Mill Lane.", "Forget my old address. I live in York now.", "address", "Mill Lane", "York"),
        ("My address is 4 Mill Lane.", "Forget my old address, I live in York now", "address", "Mill Lane", "York"),
    ],
)
def test_forgetting_one_thing(chat, said, said_first, request_, query, gone, kept):
    chat.say(said_first, [f"Noted: {gone}."])
    chat.say(request_, [Call("search_memory", {"query": query}), chat.forget_what_holds(gone), f"I forgot {gone}."])
    chat.say("Hello.")
    for text in (str(said()), chat.prompt):
        assert gone not in text and "Forget" not in text and kept in text


def test_the_forget_tool_takes_a_long_exchange_whole_and_no_other(memory, said):
    long, other = Plain(memory), Plain(memory)
    steps = [Call("look", {"what": f"page {number}"}) for number in range(64)]
    long.say("Find my locker code.", [*steps, lambda: other.say("I like tea.", ["Good."]) or "It is 4417."])
    (asking := Plain(memory, "t2")).say(
        "Forget that.", [Call("search_memory", {"query": "Find my locker code"}), asking.forget_what_holds("Find my")]
    )
    assert said() == [("user", "I like tea."), ("assistant", "Good.")]


def test_a_message_sent_again_under_its_id_is_an_edit(memory, said):
    conversation = memory.conversation(user_id="u1", session_id="t1")
    for nut in ("peanuts", "cashews"):
        thread = [{"role": "user", "content": f"My son is allergic to {nut}.", "id": "1"}]
        assert "id" not in conversation.prompt(thread)[0]
        conversation.record([*thread, {"role": "assistant", "content": f"No {nut}."}])
    assert said()[0] == ("user", "My son is allergic to cashews.")
    assert "peanuts" not in recalled(memory, "allergic")


@pytest.mark.parametrize("session_id", ["t1", None])
def test_trimming_a_lone_question_and_chats_that_open_alike_are_no_forks(memory, session_id):
    conversation = memory.conversation(user_id="u1", session_id=session_id)

    def turn(*texts):
        thread = [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(texts)]
        conversation.prompt(thread[:-1])
        conversation.record(thread)

    turn("Hi", "Hello.")
    turn("Hi", "Hello.", "One", "1")
    turn("One", "1", "Two", "2")
    turn("Three", "3")
    turn("Hi", "Hello.")
    turn("Hi", "Hello.", "Four", "4")
    assert abandoned(memory) == []


def test_images_and_documents_count_towards_the_window(memory):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    pdf = {"type": "file", "file": {"filename": "a.pdf", "file_data": "data:application/pdf;base64,AAAA"}}
    conversation, thread = memory.conversation(user_id="u1", session_id="t1"), []
    for number in range(21):
        thread.append({"role": "user", "content": [{"type": "text", "text": f"Page {number}"}, image, pdf]})
        prompt = conversation.prompt(thread)
        conversation.record(thread := [*thread, {"role": "assistant", "content": "Seen."}])
    assert 8 < len(prompt) < 24


@pytest.mark.parametrize(
    "messages", ["Hello", {"role": "user"}, [{"content": "Hello"}], [{"role": "user", "content": 5}]]
)
def test_a_thread_of_the_wrong_shape_is_refused(path, messages):
    with pytest.raises(InputError, match="messages"):
        Conversation(path, user_id="u1").prompt(messages)


@pytest.mark.parametrize(
    "build",
    [
        Conversation,
        langchain_rawrag.RawRAGMiddleware,
        langchain_rawrag.RawRAGMemory,
        langchain_rawrag.RawRAGRetriever,
        llamaindex_rawrag.RawRAGMemory,
        llamaindex_rawrag.RawRAGRetriever,
    ],
)
def test_a_drop_in_is_copied_and_pickled_without_its_password(build):
    built = build("postgresql://ann:hunter2@/db", user_id="u1")
    pickled = pickle.dumps(copy.deepcopy(built))
    assert b"hunter2" not in pickled and type(pickle.loads(pickled)) is build
