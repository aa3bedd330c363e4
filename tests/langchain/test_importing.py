"""Switching from what a LangGraph application has today."""

import operator
from typing import Annotated, TypedDict

import pytest
from langchain.agents import create_agent
from langchain_core.chat_history import InMemoryChatMessageHistory
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.store.memory import InMemoryStore

from langchain_rawrag import RawRAGMiddleware, import_history, import_store, import_threads
from rawrag.errors import InputError
from tests.scripted import Call


def ask(agent, text, thread_id="t", **configurable):
    config = {"configurable": {"thread_id": thread_id, **configurable}}
    return agent.invoke({"messages": [HumanMessage(text)]}, config), config


def pay(to: str) -> str:
    """Pays someone."""
    return "paid"


@pytest.fixture
def agent(model):
    return create_agent(model, [pay], checkpointer=InMemorySaver())


def test_the_middleware_carries_on_an_imported_thread(agent, model, memory, said):
    model.script = [Call("pay", {"to": "Rob"})]
    ask(agent, "Pay Rob.")
    assert import_threads(agent.checkpointer, memory, user_id="u1").undated == 0
    turn = [("user", "Pay Rob."), ("tool_call", 'pay({"to": "Rob"})'), ("tool", "paid"), ("assistant", "OK.")]
    assert said(session_id="t") == turn
    ask(
        create_agent(
            model, [pay], checkpointer=agent.checkpointer, middleware=[RawRAGMiddleware(memory, user_id="u1")]
        ),
        "Thanks.",
    )
    assert import_threads(agent, memory, user_id="u1").stored == 0
    assert said() == [*turn, ("user", "Thanks."), ("assistant", "OK.")]
    memory.forget(user_id="u1")
    assert (import_threads(agent, memory, user_id="u1").stored, said()) == (0, [])


def test_users_stay_apart_even_in_one_thread(agent, memory, said):
    for thread_id, user_id in [("t", "ada"), ("t", "bob"), ("s", "bob")]:
        ask(agent, f"I am {user_id}.", thread_id, user_id=user_id)
    with pytest.raises(InputError, match="2 users"):
        import_threads(agent, memory, user_id="u1")
    assert import_threads(agent.checkpointer, memory, embed=False).users == ["ada", "bob"]
    assert (said("ada"), len(said("bob"))) == ([("user", "I am ada."), ("assistant", "OK.")], 4)


def test_threads_that_name_no_user_need_a_rule(agent, memory):
    ask(agent, "Hello", "ada:1")
    ask(agent, "Hello", "bob:1")
    with pytest.raises(InputError, match="user_from"):
        import_threads(agent, memory)
    summary = import_threads(agent, memory, user_from=lambda thread: thread["thread_id"].split(":")[0], embed=False)
    assert summary.users == ["ada", "bob"]


@pytest.mark.parametrize(("trimmed", "kept"), [(True, ["one", "three"]), (False, ["three"])])
def test_the_trimmed_start_is_recovered_but_no_deleted_message_or_other_branch(agent, memory, said, trimmed, kept):
    ask(agent, "one")
    _, config = ask(agent, "two")
    fork = agent.get_state(config).config["configurable"]["checkpoint_id"]
    ask(agent, "abandoned")
    messages = ask(agent, "three", checkpoint_id=fork)[0]["messages"]
    for removed in (messages[2:4], messages[:2]):
        agent.update_state(config, {"messages": [RemoveMessage(each.id) for each in removed]})
    import_threads(agent.checkpointer, memory, user_id="u1", trimmed=trimmed, embed=False)
    assert [text for role, text in said() if role == "user"] == kept


def test_messages_without_ids(memory, said):
    state = TypedDict("State", {"messages": Annotated[list, operator.add]})  # noqa: UP013
    graph = StateGraph(state).add_node("reply", lambda _: {"messages": [AIMessage("OK.")]}).add_edge(START, "reply")
    agent = graph.compile(InMemorySaver())
    ask(agent, "yes")
    ask(agent, "yes")
    assert [import_threads(agent, memory, user_id="u1", embed=False).stored for _ in range(2)] == [4, 0]


def test_a_deep_agents_threads_take_its_graph(model, memory, said):
    agent = pytest.importorskip("deepagents").create_deep_agent(model, checkpointer=InMemorySaver())
    ask(agent, "one")
    ask(agent, "two")
    with pytest.raises(InputError, match="Pass the compiled graph"):
        import_threads(agent.checkpointer, memory, user_id="u1")
    assert [import_threads(agent, memory, user_id="u1", embed=False).stored for _ in range(2)] == [4, 0]
    assert [text for _, text in said()] == ["one", "OK.", "two", "OK."]


def test_a_store(memory, said, monkeypatch):
    monkeypatch.setattr("langchain_rawrag.importing.PAGE", 2)
    source = InMemoryStore()
    for user_id, key in [("ada", "1"), ("ada", "2"), ("bob", "1")]:
        source.put(("memories", user_id), key, {"content": f"Fact {key} of {user_id}"})
    with pytest.raises(InputError, match="namespaces"):
        import_store(source, memory, user_id="u1")
    assert import_store(source, memory, user_from="namespace.1", embed=False).stored == 3
    assert import_store(source, memory, namespace=("memories", "bob"), user_id="u1", embed=False).stored == 1
    assert said() == said("bob") == [("fact", "Fact 1 of bob")]


def test_a_history(memory, said):
    document = {"type": "text-plain", "mime_type": "text/plain", "text": "Rent is 900."}
    history = InMemoryChatMessageHistory(
        messages=[HumanMessage([{"type": "text", "text": "My lease."}, document]), AIMessage("OK.")]
    )
    assert [import_history(history, memory, user_id="u1", embed=False).stored for _ in range(2)] == [3, 0]
    assert said() == [("user", "My lease."), ("attachment", "Rent is 900."), ("assistant", "OK.")]
