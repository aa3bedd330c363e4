"""RawRAGMemory in LlamaIndex's chat engines and by itself, and the retriever."""

import copy
import pickle

import pytest
from llama_index.core import MockEmbedding
from llama_index.core.chat_engine import (
    CondensePlusContextChatEngine,
    CondenseQuestionChatEngine,
    ContextChatEngine,
    SimpleChatEngine,
)
from llama_index.core.instrumentation import get_dispatcher
from llama_index.core.instrumentation.event_handlers import BaseEventHandler
from llama_index.core.llms import ChatMessage, DocumentBlock, ImageBlock, TextBlock
from llama_index.core.memory import BaseMemoryBlock, StaticMemoryBlock
from llama_index.core.query_engine import RetrieverQueryEngine
from llama_index.core.retrievers import BaseRetriever
from llama_index.core.schema import NodeWithScore, TextNode

from llamaindex_rawrag import RawRAGMemory, RawRAGRetriever, RecallEvent
from rawrag import Memory
from rawrag.errors import MismatchError, RawRAGWarning, StoreError
from tests.scripted import prompt_text, words


class Menu(BaseRetriever):
    def _retrieve(self, query_bundle):
        return [NodeWithScore(node=TextNode(text="The menu has espresso."), score=1.0)]


ENGINES = {
    "simple": lambda llm, memory: SimpleChatEngine.from_defaults(llm=llm, memory=memory),
    "context": lambda llm, memory: ContextChatEngine.from_defaults(Menu(), llm=llm, memory=memory),
    "condense plus": lambda llm, memory: CondensePlusContextChatEngine.from_defaults(Menu(), llm=llm, memory=memory),
    "condense": lambda llm, memory: CondenseQuestionChatEngine.from_defaults(
        RetrieverQueryEngine.from_args(Menu(), llm=llm), llm=llm, memory=memory
    ),
}


@pytest.fixture
def remembering(path):
    return lambda **options: RawRAGMemory.from_defaults(
        **{"store": path, "user_id": "u1", "session_id": "s1"} | options
    )


@pytest.fixture
def chat(llm, remembering):
    """One turn through an engine and a memory that are built for it."""
    return lambda text, history=None, **options: ENGINES["simple"](llm, remembering(**options)).chat(text, history)


def contents(messages):
    return [message.content for message in messages]


def exchange(question, answer):
    return [ChatMessage(question), ChatMessage(answer, role="assistant")]


@pytest.mark.parametrize("way", ["chat", "stream_chat", "achat", "astream_chat"])
@pytest.mark.parametrize("kind", ENGINES)
async def test_every_engine_recalls_and_stores_once(kind, way, llm, remembering, coffee, said, unblocked):
    engine = ENGINES[kind](llm, remembering())
    if way == "chat":
        engine.chat("Order my coffee")
    elif way == "stream_chat":
        response = engine.stream_chat("Order my coffee")
        assert "".join(response.response_gen) == "OK."
        if getattr(response, "write_response_to_history_thread", None):  # which older releases lack
            response.write_response_to_history_thread.join()
    else:
        with unblocked():
            response = await getattr(engine, way)("Order my coffee")
            if way == "astream_chat":
                assert "".join([token async for token in response.async_response_gen()]) == "OK."
    assert prompt_text(llm.prompts[0]).count(coffee) == 1
    assert said(session_id="s1") == [("user", "Order my coffee"), ("assistant", "OK.")]
    assert contents(engine.chat_history) == ["Order my coffee", "OK."]


def test_the_window_and_a_reset_outlast_a_restart(chat, llm, remembering, store):
    chat("My locker code is 4417.", store=store)
    chat("What is my locker code?", store=store)
    assert words(llm.prompts[-1]) == ["My locker code is 4417.", "OK.", "What is my locker code?"]
    remembering(store=store).reset()
    assert remembering(store=store).get_all() == []
    chat("What is my locker code?", store=store)
    (question,) = llm.prompts[-1]
    assert "user: My locker code is 4417." in question.content


def test_two_users_of_one_session_id_are_apart(chat, llm, remembering):
    chat("My locker code is 4417.")
    chat("What is my locker code?", user_id="u2")
    remembering(user_id="u2").reset()
    assert words(llm.prompts[-1]) == ["What is my locker code?"]
    assert len(remembering().get_all()) == 2


def test_a_retry_is_one_copy_and_a_repeat_is_two(chat, llm, said):
    llm.script = [TimeoutError()]
    with pytest.raises(TimeoutError):
        chat("yes")
    chat("yes")
    chat("yes")
    assert words(llm.prompts[1]) == ["yes"]
    assert said() == [("user", "yes"), ("assistant", "OK.")] * 2


def test_a_history_that_is_resent_is_stored_once(chat, llm, store):
    history = [ChatMessage("Be brief.", role="system"), *exchange("yes", "Good."), *exchange("yes", "Good.")]
    for text in ("One", "Two", "Three"):
        chat(text, history, store=store)
        assert words(llm.prompts[-1]) == [*contents(history), text]
        history += exchange(text, "OK.")
    with Memory(store) as memory:
        assert len(memory.history(user_id="u1")) == 10


def test_messages_that_are_put_in_bulk_or_never_answered_are_embedded(remembering, memory, said):
    history = [message for number in range(5) for message in exchange(f"Question {number}", "yes")]
    remembering().put_messages([*history, ChatMessage("I am allergic to peanuts.")])
    assert remembering().get_all()[:-1] == history
    remembering(session_id="s2").get("Which foods make me ill?")
    assert (memory.embed_pending(seconds=0), len(said())) == (0, 11)


def test_set_changes_the_window_and_erases_nothing(remembering, said):
    remembering(chat_history=[*exchange("One", "1"), *exchange("Two", "2"), *exchange("Three", "3")])
    edited = [*exchange("One", "1"), *exchange("Deux", "2"), *exchange("Three", "3")]
    remembering().set(edited)
    assert remembering().get_all() == remembering().get() == edited
    assert len(said()) == 7


@pytest.mark.parametrize("erasure", [{}, {"session_id": "s1"}])
def test_a_resent_history_does_not_bring_back_what_was_forgotten(chat, llm, memory, said, erasure):
    llm.script = ["Noted: 4417."]
    chat("My locker code is 4417.")
    memory.forget(user_id="u1", **erasure)
    chat("Hello", exchange("My locker code is 4417.", "Noted: 4417."))
    assert words(llm.prompts[-1]) == ["Hello"]
    assert said() == [("user", "Hello"), ("assistant", "OK.")]
    chat("My locker code is 4417.")
    assert ("user", "My locker code is 4417.") in said()


def test_a_copy_of_imported_messages_does_not_bring_them_back(remembering, memory, coffee, said):
    window = remembering(session_id="earlier")
    copied = window.get_all()
    memory.forget(user_id="u1")
    window.set(copied)
    assert (window.get_all(), said()) == ([], [])


@pytest.mark.parametrize("question", [None, "Is my coffee ready?"])
def test_a_prompt_that_is_set_as_history_loses_its_excerpts(remembering, coffee, said, question):
    window = remembering()
    window.put(ChatMessage("Order my coffee"))
    prompt = window.get(question)
    assert coffee in prompt_text(prompt)
    window.set(prompt)
    assert said(session_id="s1") == [("user", "Order my coffee")]
    assert contents(window.get_all()) == ["Order my coffee"]


def test_stored_text_is_not_a_template(llm, remembering, memory):
    text = "My template is {query_str} and {context_str}, with {other}."
    memory.add([{"role": "user", "content": text}], user_id="u1", session_id="earlier")
    engine = ENGINES["context"](llm, remembering())
    engine.chat(text)
    engine._memory.put(ChatMessage("What is my template?"))  # as a stream that failed leaves it
    engine.chat("What is my template?")
    assert prompt_text(llm.prompts[-1]).count("My template is { query_str } and { context_str }, with {other}.") == 2
    assert engine.chat_history[0].content == text
    ENGINES["simple"](llm, remembering()).chat("What is my template?")
    assert prompt_text(llm.prompts[-1]).count(text) == 2


def test_an_engines_empty_response_is_nobodys_word(llm, remembering, path, said):
    nothing = RawRAGRetriever(path, user_id="nobody")
    assert (
        ContextChatEngine.from_defaults(nothing, llm=llm, memory=remembering()).chat("Hi").response == "Empty Response"
    )
    assert said() == [("user", "Hi")]


@pytest.mark.parametrize("size", [300, 2_000_000])
def test_an_image_stays_in_the_window_and_is_not_indexed(remembering, said, size):
    image = ImageBlock(image=b"\x89PNG\r\n\x1a\n" + bytes(size), image_mimetype="image/png")
    message = ChatMessage([TextBlock(text="Look"), image, TextBlock(text="at this")])
    window = remembering()
    window.put_messages([message, ChatMessage("A square.", role="assistant")])
    assert (remembering() if size < 1000 else window).get()[0] == message
    assert said()[0] == ("user", "Look\nat this")


def test_a_text_document_is_an_attachment_and_is_stored_once(remembering, memory, said):
    document = DocumentBlock(data=b"I, Greg, live in Bath.", title="lease.txt", document_mimetype="text/plain")
    remembering().put_messages(
        history := [ChatMessage([TextBlock(text="Read this"), document]), *exchange("Well?", "Yes.")]
    )
    assert remembering().get_all() == history
    assert said()[:2] == [("user", "Read this"), ("attachment", "I, Greg, live in Bath.")]
    assert document.data.decode() not in str([each.metadata for each in memory.history(user_id="u1")])


@pytest.mark.parametrize(("insert_method", "role"), [("system", "system"), ("user", "user")])
def test_a_users_own_blocks_reach_the_prompt_and_get_what_leaves_it(chat, llm, coffee, insert_method, role):
    taken = []

    class Taking(BaseMemoryBlock[str]):
        async def _aget(self, messages=None, **kwargs):
            return ""

        async def _aput(self, messages):
            taken.extend(contents(messages))

    blocks = [StaticMemoryBlock(name="core", static_content="The shop opens at nine."), Taking(name="taking")]
    for text in ("One", "Two", "Order my coffee"):
        chat(text, memory_blocks=blocks, insert_method=insert_method, recent_turns=1, chat_history_token_ratio=0.5)
    assert [each.role for each in llm.prompts[-1] if "opens at nine" in each.content] == [role]
    assert coffee in llm.prompts[-1][-1].content and taken == ["One", "OK."]


@pytest.mark.parametrize("session_id", ["s1", None])
def test_a_history_that_is_resent_with_each_request_is_stored_once_and_stays_gone(
    remembering, memory, said, session_id
):
    history = [*exchange("My locker code is 4417.", "Noted."), *exchange("I like tea.", "Good.")]
    for _ in range(2):
        assert remembering(chat_history=history, session_id=session_id).get_all() == history
    assert len(said()) == 4
    memory.forget(user_id="u1")
    assert (remembering(chat_history=history, session_id=session_id).get_all(), said()) == ([], [])


def test_what_is_not_remembered_still_carries_the_conversation(llm, remembering, coffee, said, on_disk):
    engine = ENGINES["simple"](llm, remembering(remember=lambda message: "zebra" not in message.content))
    for text in ("One", "My word is zebra.", "Three"):
        engine.chat(text)
    assert contents(engine.chat_history) == ["One", "OK.", "My word is zebra.", "OK.", "Three", "OK."]
    assert not on_disk("zebra")

    before = said()
    incognito = ENGINES["simple"](llm, remembering(remember=False))
    incognito.reset()
    incognito.chat("Hello")
    incognito.chat("Order my coffee")
    assert words(llm.prompts[-1])[:2] == ["Hello", "OK."]
    assert coffee in llm.prompts[-1][2].content
    assert (said(), len(remembering().get_all())) == (before, 5)


@pytest.mark.parametrize("token_limit", [None, 60, 300])
def test_the_prompt_of_a_2000_turn_session_is_bounded(chat, llm, memory, token_limit):
    texts = ["My locker code is 4417." if number == 3 else f"Invoice {number} is paid." for number in range(2000)]
    rows = [row for text in texts for row in ({"role": "user", "content": text}, {"role": "ai", "content": "Noted."})]
    memory.add(rows, user_id="u1", session_id="s1", embed=False)
    chat("What is my locker code?", token_limit=token_limit)
    prompt = llm.prompts[-1]
    assert memory.count_tokens(prompt_text(prompt)) <= (token_limit or 17_000)
    assert prompt[-3].content == "Invoice 1999 is paid."
    assert "4417" in prompt[-1].content or token_limit == 60


def test_copies_carry_on_the_same_conversation(remembering):
    window = remembering(remember=False)
    assert window
    copy.deepcopy(window).put(ChatMessage("Hello"))
    window.get()[0].blocks[-1].text = "Changed"
    assert words(window.get()) == ["Hello"]
    remembering().put(ChatMessage("Stored"))
    assert contents(pickle.loads(pickle.dumps(remembering())).get_all()) == ["Stored"]


def test_a_store_that_is_down_raises_unless_told_otherwise(chat, llm, tmp_path):
    (broken := tmp_path / "notes.txt").write_text("not a store" * 100)
    with pytest.raises(StoreError):
        chat("Hello", store=broken)
    with pytest.warns(RawRAGWarning, match="without memory"):
        chat("Hello", store=broken, on_error="warn")
    assert list(map(contents, llm.prompts)) == [["Hello"]]


def test_llamaindexs_own_embedding_serves(chat, llm):
    chat("I take my coffee black.", embedder=MockEmbedding(8))
    chat("Order my coffee", embed_model=MockEmbedding(8), session_id="s2")
    assert "black" in prompt_text(llm.prompts[-1])
    with pytest.raises(MismatchError, match="MockEmbedding"):
        chat("Hello", embedder="default")


def test_instrumentation_shows_the_recall(chat, coffee, monkeypatch):
    events = []

    class Handler(BaseEventHandler):
        def handle(self, event, **kwargs):
            events.append(event)

    monkeypatch.setattr(get_dispatcher(), "event_handlers", [Handler()])
    chat("Order my coffee")
    (event,) = (event for event in events if isinstance(event, RecallEvent))
    assert [node.text for node in event.nodes] == [coffee]
    assert event.sizes["recalled_tokens"] > event.sizes["recent_turns"] == 0


async def test_the_retriever_in_a_query_engine(path, llm, coffee, unblocked):
    engine = RetrieverQueryEngine.from_args(RawRAGRetriever(path, user_id="u1", similarity_top_k=1), llm=llm)
    assert [node.text for node in engine.query("How do I take my coffee?").source_nodes] == [coffee]
    with unblocked():
        await engine.aquery("How do I take my coffee?")
    assert llm.prompts[0] == llm.prompts[1]
    assert "role: user\ncreated_at: " in prompt_text(llm.prompts[0])
    assert "message_ids" not in prompt_text(llm.prompts[0])
