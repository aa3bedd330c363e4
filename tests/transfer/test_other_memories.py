"""The files of mem0, LangMem, LangGraph and OpenAI's SDKs."""

import io
import json

import pytest
from langchain_core.load import dumpd
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage, messages_to_dict

from rawrag.errors import InputError
from rawrag.transfer import import_items, stream
from tests.transfer.exports import SAMPLES, chatgpt, claude_message, custom_instructions, lines

THREAD = [
    HumanMessage([{"type": "text", "text": "Send the "}, {"type": "text", "text": "quote."}], id="1"),
    AIMessage(
        "",
        id="2",
        tool_calls=[{"id": "a", "name": "search_memory", "args": {}}, {"id": "b", "name": "mail", "args": {"sum": 38}}],
    ),
    ToolMessage("a recalled copy", id="3", tool_call_id="a"),
    ToolMessage("sent", id="4", tool_call_id="b"),
    AIMessage("<think>secret</think>Done.", id="5"),
]
STORED = [("user", "Send the quote."), ("tool_call", 'mail({"sum": 38})'), ("tool", "sent"), ("assistant", "Done.")]


def sample(name):
    return (SAMPLES / name).read_bytes()


def test_mem0s_facts_are_labelled_and_never_the_users_words(bring, memory):
    assert bring(sample("mem0.json"), user_id=None).users == ["ada"]
    cashews, york, bike = history = memory.history(user_id="ada")
    assert [each.role for each in history] == ["fact"] * 3
    assert (cashews.content, york.content) == ("Is allergic to cashews", "Lives in York")
    assert york.metadata == {"channel": "chat", "rawrag": {"extracted_by": "mem0"}}
    assert (bike.session_id, bike.agent_id) == ("trip", "planner")


def test_a_forgotten_fact_stays_so(bring, memory, texts):
    results = json.loads(sample("mem0.json"))
    import_items(memory, results, user_id="u", embed=False)
    memory.forget(user_id="u", message_ids=[memory.history(user_id="u")[0].id])
    summary = bring(lines([{"results": []}, results]))
    assert (summary.forgotten, summary.already_stored, len(texts())) == (1, 2, 2)


def test_a_stores_namespaces_are_never_merged(bring, texts):
    file = sample("langmem.json")
    for user_id in (None, "u"):
        with pytest.raises(InputError, match="--user-from"):
            bring(file, user_id=user_id)
    assert bring(file, user_id="ada").skipped == {"of other users": 1}
    assert bring(file, user_id=None, user_from="namespace.1").stored == 1
    assert (texts("ada"), texts("bob")) == (
        ["Ada prefers window seats.", "name: Pickle\nspecies: cat"],
        ["Bob is vegan."],
    )
    summary = bring(file, user_id=None, user_from=lambda item: "pets" if "pets" in item["namespace"] else None)
    assert (summary.users, summary.skipped.total()) == (["pets"], 2)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ({"kind": "Memory", "content": {"content": "Likes tea"}}, "Likes tea"),
        ({"memory": "Likes tea"}, "Likes tea"),
        ({"drinks": ["tea", "cocoa"], "age": 40, "pet": None}, "drinks: tea; cocoa\nage: 40"),
    ],
)
def test_a_stores_values_as_text(bring, said, value, text):
    bring({"items": [{"namespace": ["memories"], "key": "1", "value": value, "created_at": "2025-01-01"}]})
    assert said("u") == [("fact", text)]


@pytest.mark.parametrize("dump", [lambda each: each.model_dump(), dumpd, lambda each: messages_to_dict([each])[0]])
def test_langchains_messages_are_stored_as_the_middleware_would(bring, said, dump):
    bring(list(map(dump, THREAD)))
    assert said("u") == STORED


def test_langgraphs_threads(bring, memory, said):
    values = {"messages": [each.model_dump() for each in [SystemMessage("Be kind."), *THREAD]]}
    file = [
        {"thread_id": "t", "created_at": "2025-03-01", "metadata": {"user_id": "ada"}, "values": values},
        {"config": {"configurable": {"thread_id": "s", "user_id": "bob"}}, "values": values},
        {"thread_id": "empty", "values": None},
    ]
    with pytest.raises(InputError, match="2 users"):
        bring(file)
    assert (bring(file, user_id=None).stored, bring(file, user_id=None).stored) == (8, 0)
    assert said("ada", session_id="t") == said("bob", session_id="s") == STORED
    assert memory.history(user_id="ada")[0].created_at.year == 2025


@pytest.mark.parametrize(
    "wrap", [list, lambda items: {"object": "list", "data": items}, lambda items: {"id": "r", "output": items}]
)
def test_openais_items(bring, said, wrap):
    file = wrap([*json.loads(sample("openai-agents.json")), {"type": "web_search_call"}, {"type": "hologram"}])
    assert (bring(file).skipped.total() >= 3, bring(file).stored) == (True, 0)
    assert said("u") == [
        ("user", "Book Café Nord for four."),
        ("tool_call", 'book_table({"place": "Café Nord", "guests": 4})'),
        ("tool", "Booked, reference K7Q2."),
        ("assistant", "Done."),
        ("user", "And remind me on Friday."),
        ("assistant", "Done."),
    ]


@pytest.mark.parametrize(
    "opening", ['{"results": [', '{"items": [', '{"object": "list", "data": [', '{"store": {"a": ']
)
def test_a_wrapped_list_is_streamed(opening):
    assert next(stream.Stream("", io.BytesIO(f"{opening}[], broken".encode())).items()) in ([], {"store": {"a": []}})


def test_a_user_who_is_named_after_the_list_is_never_overlooked(bring, monkeypatch):
    file = {"items": [{"role": "user", "content": "word " * 100}], "user_id": "ada"}
    assert bring(file, user_id=None).users == ["ada"]
    monkeypatch.setattr(stream, "BLOCK_BYTES", 64)
    with pytest.raises(InputError, match="Put it before the list"):
        bring(file)


@pytest.mark.parametrize("data", [b"Dear diary,\n", b"\x89PNG\r\n\x1a\n\0", b"sku,price\n1,2\n", b'{"any": 1}'])
def test_an_unknown_file_is_told_what_can_be_read(bring, data):
    with pytest.raises(InputError, match=r"ChatGPT, Claude, mem0.*CSV") as raised:
        bring(data)
    assert "Mend" not in str(raised.value)


def test_excerpts_say_what_is_not_the_users_own_word(bring, memory):
    call = {"id": "1", "function": {"name": "order", "arguments": '{"dish": "satay"}'}}
    lease = claude_message("q", "human", "Read this.", attachments=[{"extracted_content": "Rent is 900."}])
    file = [
        {"id": "5c1f", "memory": "Is allergic to cashews"},
        chatgpt("c", custom_instructions("No emojis.")),
        {"role": "assistant", "tool_calls": [call]},
        {"uuid": "d", "chat_messages": [lease]},
    ]
    bring(file, embed=True)
    lines = memory.recall("cashews, emojis, satay, rent", user_id="u", min_score=0).text.splitlines()
    labels = {"cashews": "mem0", "emojis": "custom instructions", "satay": "tool call", "900": "attach"}
    for word, label in labels.items():
        [line] = [line for line in lines if word in line]
        assert label in line.partition(":")[0]
