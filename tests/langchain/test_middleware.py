"""RawRAGMiddleware in create_agent: turns, threads and users."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from types import SimpleNamespace

import pytest
from langchain.agents import create_agent
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.runtime import Runtime, ServerInfo

from langchain_rawrag import RawRAGMiddleware
from rawrag import Memory
from rawrag.errors import InputError, MismatchError, RawRAGWarning, StoreError
from tests.scripted import ScriptedChatModel, prompt_text, words

THREAD = {"configurable": {"thread_id": "t1"}}


@pytest.fixture
def build(model, path):
    def build(checkpoints=True, **options):
        middleware = RawRAGMiddleware(**{"store": path, "user_id": "u1"} | options)
        saver = InMemorySaver() if checkpoints else None
        return create_agent(model, system_prompt="Be brief.", middleware=[middleware], checkpointer=saver)

    return build


@pytest.mark.parametrize("checkpoints", [True, False])
def test_a_fact_reaches_a_later_session(model, store, build, checkpoints):
    build(checkpoints, store=store).invoke({"messages": "I take my coffee black."}, THREAD)
    result = build(checkpoints, store=store).invoke({"messages": "Order my coffee"}, {"configurable": {"thread_id": 2}})

    system, question = model.prompts[-1]
    assert system.content == "Be brief."
    assert "I take my coffee black." in question.content
    assert question.content.endswith("Order my coffee")
    assert list(result) == ["messages"]
    assert [message.content for message in result["messages"]] == ["Order my coffee", "OK."]
    with Memory(store) as memory:
        assert [each.content for each in memory.history(user_id="u1", session_id="2")] == ["Order my coffee", "OK."]
        assert memory.embed_pending(seconds=0) == 0


def test_excerpts_are_never_checkpointed(build, coffee, model):
    agent = build()
    agent.invoke({"messages": "Order my coffee"}, THREAD)
    assert coffee in prompt_text(model.prompts[0])
    assert "no sugar" not in repr([state.values for state in agent.get_state_history(THREAD)])


@pytest.mark.parametrize("way", ["invoke", "stream", "ainvoke", "astream"])
async def test_every_way_of_calling_gives_one_prompt_and_one_copy(way, build, model, coffee, said, unblocked):
    agent, question = build(), {"messages": "Order my coffee"}
    if way == "invoke":
        agent.invoke(question, THREAD)
    elif way == "stream":
        list(agent.stream(question, THREAD, stream_mode="messages"))
    else:
        with unblocked():
            if way == "ainvoke":
                await agent.ainvoke(question, THREAD)
            else:
                assert [chunk async for chunk in agent.astream(question, THREAD, stream_mode="messages")]
    assert prompt_text(model.prompts[0]).endswith(f"user: {coffee}\n</memory>\n\nOrder my coffee")
    assert said(session_id="t1") == [("user", "Order my coffee"), ("assistant", "OK.")]


@pytest.mark.parametrize("resend", ["checkpoint", "same ids", "new ids"])
def test_what_is_in_the_prompt_is_neither_recalled_nor_doubled(resend, build, model, said):
    agent, thread = build(resend == "checkpoint"), []
    for question in ("My locker code is 4417.", "What is my locker code?"):
        reply = agent.invoke({"messages": [*thread, HumanMessage(question)]}, THREAD)["messages"]
        thread = {"checkpoint": [], "same ids": reply, "new ids": [(each.type, each.content) for each in reply]}[resend]
    assert prompt_text(model.prompts[-1]).count("4417") == 1
    assert len(said()) == 4


def test_a_turn_that_cannot_stand_alone_recalls_by_the_one_before(build, model, memory, coffee):
    chatter = [{"role": "user", "content": f"Yes, do that with invoice {number}."} for number in range(12)]
    memory.add(chatter, user_id="u1", session_id="invoices")
    agent = build(max_tokens=150, recent_turns=1)
    agent.invoke({"messages": "Good morning."}, THREAD)
    model.script = ["Shall I order your coffee, with sugar or black?"]
    agent.invoke({"messages": "I could use a coffee."}, THREAD)
    agent.invoke({"messages": "yes, do that"}, THREAD)
    assert coffee in model.prompts[-1][-1].content


@pytest.mark.parametrize("checkpoints", [True, False])
def test_a_retry_is_one_copy_and_a_repeat_is_two(build, model, said, checkpoints):
    agent = build(checkpoints)
    model.script = [TimeoutError()]
    with pytest.raises(TimeoutError):
        agent.invoke({"messages": "yes"}, THREAD)
    assert said() == [("user", "yes")]
    agent.invoke({"messages": "yes"}, THREAD)
    agent.invoke({"messages": "yes"}, THREAD)
    assert said() == [("user", "yes"), ("assistant", "OK.")] * 2


def test_a_forgotten_turn_leaves_the_prompt_and_stays_forgotten(build, model, memory, said):
    agent = build()
    model.script = [TimeoutError(), "Noted: 4417."]
    with pytest.raises(TimeoutError):
        agent.invoke({"messages": "My locker code is 4417."}, THREAD)
    agent.invoke({"messages": "My locker code is 4417."}, THREAD)
    memory.forget(user_id="u1")
    agent.invoke({"messages": "What is my locker code?"}, THREAD)
    assert "4417" not in prompt_text(model.prompts[-1])
    assert said() == [("user", "What is my locker code?"), ("assistant", "OK.")]


def test_replaying_a_checkpoint_stores_nothing_forgotten(build, memory, said):
    agent = build()
    agent.invoke({"messages": "My locker code is 4417."}, THREAD)
    memory.forget(user_id="u1")
    agent.invoke(None, next(state for state in agent.get_state_history(THREAD) if state.next == ("model",)).config)
    assert said() == []


def test_a_resent_copy_of_what_was_erased_reaches_neither_the_model_nor_the_store(build, model, memory, said):
    agent, past = build(False), [("user", "My locker code is 4417."), ("assistant", "OK.")]
    agent.invoke({"messages": past[:1]}, THREAD)
    memory.forget(user_id="u1")
    agent.invoke({"messages": [*past, ("user", "Hello")]}, THREAD)
    assert words(model.prompts[-1][1:]) == ["Hello"]
    assert said() == [("user", "Hello"), ("assistant", "OK.")]


def test_a_second_user_of_a_thread_stores_only_their_own_turn(build, model, said):
    agent = build(user_id=None)
    model.script = ["Hello, Ann.", TimeoutError()]
    agent.invoke({"messages": "I am Ann."}, THREAD, context={"user_id": "ann"})
    with pytest.raises(TimeoutError):
        agent.invoke({"messages": "My code is 4417."}, THREAD, context={"user_id": "ann"})
    agent.invoke({"messages": [("user", "I am Bo."), ("user", "Hello?")]}, THREAD, context={"user_id": "bo"})
    assert said("bo") == [("user", "I am Bo."), ("user", "Hello?"), ("assistant", "OK.")]
    assert len(said("ann")) == 3


def test_ids_that_each_thread_counts_from_one_lose_nothing(build, model, memory, said):
    agent = build()
    for thread_id, text in (("a", "I like tea."), ("b", "My code is 4417.")):
        agent.invoke({"messages": [HumanMessage(text, id="1")]}, {"configurable": {"thread_id": thread_id}})
    assert said(session_id="b")[0] == ("user", "My code is 4417.")
    memory.forget(user_id="u1", session_id="b")
    agent.invoke({"messages": "Hello"}, {"configurable": {"thread_id": "b"}})
    assert "4417" not in prompt_text(model.prompts[-1])


def test_a_threads_past_stays_in_the_prompt_until_it_is_imported(model, path, said):
    saver, middleware = InMemorySaver(), RawRAGMiddleware(path, user_id="u1", recent_turns=1)
    for number in range(3):
        create_agent(model, checkpointer=saver).invoke({"messages": f"Old turn {number}"}, THREAD)
    agent = create_agent(model, checkpointer=saver, middleware=[middleware])
    agent.invoke({"messages": "A new turn"}, THREAD)
    assert (len(model.prompts[-1]), len(said())) == (7, 2)

    for _ in range(2):
        middleware.import_thread(agent.get_state(THREAD).values["messages"], thread_id="t1")
    agent.invoke({"messages": "Another"}, THREAD)
    assert (len(model.prompts[-1]), len(said())) == (3, 10)


def test_messages_without_ids_are_imported_once_and_stay_forgotten(path, memory, said):
    middleware, past = RawRAGMiddleware(path, user_id="u1"), [("user", "I like tea."), ("assistant", "Good.")]
    for _ in range(2):
        middleware.import_thread(past, thread_id="t1")
    assert said() == past
    memory.forget(user_id="u1")
    middleware.import_thread(past, thread_id="t1")
    assert said() == []


def test_the_prompt_of_a_2000_turn_thread_is_bounded(build, model, memory):
    thread = []
    for number in range(2000):
        text = "My locker code is 4417." if number == 3 else f"Invoice {number} is paid."
        thread += [HumanMessage(text, id=f"q{number}"), AIMessage("Noted.", id=f"a{number}")]
    rows = [{"role": each.type, "content": each.content, "id": each.id} for each in thread]
    memory.add(rows, user_id="u1", session_id="t1", embed=False)
    build().invoke({"messages": [*thread, HumanMessage("What is my locker code?")]}, THREAD)

    prompt = model.prompts[-1]
    assert prompt[-3].content == "Invoice 1999 is paid."
    assert "My locker code is 4417." in prompt[-1].content
    assert 10_000 < memory.count_tokens(prompt_text(prompt)) < 17_000  # cut to half of the default


def test_an_instruction_outlasts_its_turn(build, model):
    agent = build(recent_turns=1)
    for messages in ("One", [("system", "Answer in French."), ("user", "Two")], "Three", "Four"):
        agent.invoke({"messages": messages}, THREAD)
    assert [message.content for message in model.prompts[-1][1:-1]] == ["Answer in French.", "Three", "OK."]


def test_images_stay_in_the_prompt_and_out_of_the_store(build, model, coffee, said, on_disk):
    image = {"type": "image", "base64": "QUJDREVGR0g" * 50, "mime_type": "image/png"}
    agent = build()
    agent.invoke({"messages": [HumanMessage([{"type": "text", "text": "Is this my coffee?"}, image])]}, THREAD)
    excerpts, *own = model.prompts[0][-1].content
    assert coffee in excerpts["text"]
    agent.invoke({"messages": "Thanks"}, THREAD)
    assert model.prompts[1][1].content[1:] == own == [{"type": "text", "text": "Is this my coffee?"}, image]
    assert ("user", "Is this my coffee?") in said()
    assert not on_disk("QUJDREVGR0g")


def test_a_prompt_that_comes_back_as_a_message_loses_its_excerpts(build, model, coffee, said):
    build().invoke({"messages": "Order my coffee"}, THREAD)
    build().invoke({"messages": model.prompts[0][-1].content}, {"configurable": {"thread_id": "t2"}})
    assert said(session_id="t2")[0] == ("user", "Order my coffee")


@dataclass
class Caller:
    user_id: str
    remember: bool = True


@pytest.mark.parametrize(
    "naming",
    [{"context": Caller("ann")}, {"context": {"user_id": "ann"}}, {"config": {"configurable": {"user_id": "ann"}}}],
)
def test_the_user_comes_from_the_run(build, said, naming):
    build(False, user_id=None).invoke({"messages": "Hello"}, **naming)
    assert len(said("ann")) == 2


def test_the_authenticated_identity_names_the_user_and_admits_no_other(build, said):
    runtime = Runtime(server_info=ServerInfo("assistant", "graph", SimpleNamespace(identity="ann")))
    agent, config = build(False, user_id=None), {"configurable": {"__pregel_runtime": runtime}}
    agent.invoke({"messages": "Hello"}, config)
    with pytest.raises(InputError, match="more than one user"):
        agent.invoke({"messages": "Hello"}, config, context={"user_id": "bo"})
    assert (len(said("ann")), said("bo")) == (2, [])


@pytest.mark.parametrize("context", [None, {"user_id": ""}, {"user_id": ["ann"]}])
def test_a_run_without_a_user_fails_before_the_model(build, model, context):
    with pytest.raises(InputError, match="user"):
        build(False, user_id=None).invoke({"messages": "Hello"}, context=context)
    assert not model.prompts


async def test_one_agent_serves_many_users_at_once(path, said):
    echo = ScriptedChatModel(script=[prompt_text] * 24)
    agent = create_agent(echo, middleware=[RawRAGMiddleware(path, remember=lambda message: message.role == "user")])
    users = [f"user{number}" for number in range(12)]
    with ThreadPoolExecutor(4) as pool:
        list(
            pool.map(
                lambda user: agent.invoke({"messages": f"My code is {user}x."}, THREAD, context=Caller(user)), users
            )
        )
    asking = (agent.ainvoke({"messages": "What is my code?"}, THREAD, context=Caller(user)) for user in users)
    for user, result in zip(users, await asyncio.gather(*asking), strict=True):
        assert [other for other in users if f"{other}x" in result["messages"][-1].content] == [user]
        assert said(user) == [("user", f"My code is {user}x."), ("user", "What is my code?")]


def test_an_incognito_turn_recalls_and_is_never_stored(build, model, coffee, said):
    agent = build(user_id=None, recent_turns=0)
    agent.invoke({"messages": "A secret about my coffee"}, THREAD, context=Caller("u1", remember=False))
    assert coffee in prompt_text(model.prompts[0])
    agent.invoke({"messages": "Hello"}, THREAD, context=Caller("u1"))
    assert "A secret" in prompt_text(model.prompts[1])
    assert said(session_id="t1") == [("user", "Hello"), ("assistant", "OK.")]


def test_another_agents_and_a_teams_words_are_labelled(build, model, memory):
    memory.add([{"role": "user", "content": "The VPN host is vpn-7."}], user_id="team")
    model.script = ["Restart the VPN client."]
    build(agent_id="triage").invoke({"messages": "The VPN drops."}, THREAD)
    build(shared=["team"]).invoke({"messages": "What about the VPN client and host?"}, THREAD)
    assert "assistant (agent triage): Restart" in prompt_text(model.prompts[-1])
    assert "(shared by team): The VPN host" in prompt_text(model.prompts[-1])


def test_a_store_that_is_down_raises_unless_told_otherwise(build, model, tmp_path):
    (broken := tmp_path / "notes.txt").write_text("not a store" * 100)
    with pytest.raises(StoreError):
        build(store=broken).invoke({"messages": "Hello"}, THREAD)
    assert not model.prompts
    with pytest.warns(RawRAGWarning, match="without memory"):
        result = build(store=broken, on_error="warn").invoke({"messages": "Hello"}, THREAD)
    assert result["messages"][-1].content == "OK."


def test_langchains_own_embeddings_serve(build, model):
    embedder = DeterministicFakeEmbedding(size=8)
    build(embedder=embedder).invoke({"messages": "I take my coffee black."}, THREAD)
    build(embedder=embedder).invoke({"messages": "Order my coffee"}, THREAD)
    assert "black" in prompt_text(model.prompts[-1])
    with pytest.raises(MismatchError, match="DeterministicFakeEmbedding"):
        build(embedder="default").invoke({"messages": "Hello"}, THREAD)


class Recalls(BaseCallbackHandler):
    def __init__(self):
        self.sizes, self.documents = [], []

    def on_retriever_start(self, serialized, query, *, metadata, **kwargs):
        self.sizes.append(metadata)

    def on_retriever_end(self, documents, **kwargs):
        self.documents += documents


async def test_callbacks_and_events_show_the_recall(build, coffee):
    agent, seen = build(), Recalls()
    events = [event async for event in agent.astream_events({"messages": "Order my coffee"}, THREAD, version="v2")]
    assert [event["name"] for event in events if event["event"] == "on_retriever_end"] == ["rawrag"]
    agent.invoke({"messages": "Is my coffee black?"}, THREAD | {"callbacks": [seen]})
    assert [document.page_content for document in seen.documents] == [coffee]
    assert seen.sizes[0]["recent_turns"] == 1
    assert seen.sizes[0]["recent_tokens"] > seen.sizes[0]["recalled_tokens"] == 0  # the first turn has the excerpt
