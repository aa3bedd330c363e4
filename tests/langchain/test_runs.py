"""Settings for one run, what LangChain's messages may hold, and a model with memory."""

from datetime import UTC, datetime
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ModelRetryMiddleware, wrap_model_call
from langchain_core.messages import HumanMessage, RemoveMessage
from langchain_core.tools import create_retriever_tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.runtime import Runtime, ServerInfo
from langgraph_sdk.auth.types import StudioUser
from pydantic import BaseModel

from langchain_rawrag import RawRAGMiddleware, RawRAGRetriever, with_memory
from tests.scripted import Call, prompt_text

THREAD = {"configurable": {"thread_id": "t1"}}


@pytest.fixture
def build(model, path):
    def build(before=(), after=(), tools=(), **options):
        middleware = [*before, RawRAGMiddleware(path, **{"user_id": "u1"} | options), *after]
        return create_agent(model, tools, middleware=middleware, checkpointer=InMemorySaver())

    return build


def test_a_run_sets_its_own_zone_shared_users_and_metadata(build, model, memory):
    memory.add([{"role": "user", "content": "The VPN host is vpn-7."}], user_id="team")
    zone = "Pacific/Kiritimati" if datetime.now(UTC).hour > 10 else "Etc/GMT+12"  # where it is another day
    context = {"time_zone": zone, "shared": ["team"], "metadata": {"ticket": 7}}
    build(metadata={"app": "desk"}).invoke({"messages": "Which VPN host do we use?"}, THREAD, context=context)
    assert (
        "vpn-7" in (prompt := prompt_text(model.prompts[0])) and f"{datetime.now(ZoneInfo(zone)):%A %Y-%m-%d}" in prompt
    )
    assert [each.metadata for each in memory.history(user_id="u1")] == [{"app": "desk", "ticket": 7}] * 2


def test_a_developer_in_studio_is_not_the_user(build, said):
    runtime = Runtime(server_info=ServerInfo("assistant", "graph", StudioUser("developer", is_authenticated=True)))
    config = {"configurable": {"thread_id": "t1", "__pregel_runtime": runtime}}
    build(user_id=None).invoke({"messages": "Hello"}, config, context=SimpleNamespace(user_id="ann"))
    assert (len(said("ann")), said("developer")) == (2, [])


@pytest.mark.parametrize("on_failure", ["continue", lambda error: "Sorry, I am down."])
@pytest.mark.parametrize("side", ["before", "after"])
async def test_a_reported_failure_is_not_the_assistants_word(build, model, said, side, on_failure):
    agent = build(**{side: [ModelRetryMiddleware(max_retries=1, initial_delay=0, on_failure=on_failure)]})
    model.script = [TimeoutError()] * 5
    agent.invoke({"messages": "Hello"}, THREAD)
    await agent.ainvoke({"messages": "Hello"}, THREAD)
    agent.invoke({"messages": "Hello"}, THREAD)
    assert said() == [("user", "Hello"), ("assistant", "OK.")]


def test_text_blocks_are_joined_as_langchain_does_and_a_document_is_an_attachment(build, said):
    texts = [{"type": "text", "text": text} for text in ("About the lease, ", "rent is 900.")]
    document = {"type": "text-plain", "mime_type": "text/plain", "title": "lease.txt", "text": "I, Greg, live in Bath."}
    build().invoke({"messages": [HumanMessage([*texts, document])]}, THREAD)
    assert said()[:2] == [("user", "About the lease, rent is 900."), ("attachment", "I, Greg, live in Bath.")]


def test_what_other_middleware_adds_to_a_request_is_not_the_users_word(build, model, said):
    @wrap_model_call
    def remind(request, handler):
        return handler(request.override(messages=[*request.messages, HumanMessage("Mind the style guide.")]))

    build(before=[remind]).invoke({"messages": "Hello"}, THREAD)
    assert model.prompts[0][-1].content == "Mind the style guide."
    assert said() == [("user", "Hello"), ("assistant", "OK.")]


@pytest.mark.parametrize("way", ["invoke", "update_state"])
def test_a_message_that_is_sent_again_under_its_id(build, model, memory, said, way):
    agent, model.script = build(), ["No peanuts.", "No cashews."]
    reply = agent.invoke({"messages": [HumanMessage("He is allergic to peanuts.", id="1")]}, THREAD)["messages"][-1]
    edit = {"messages": [HumanMessage("He is allergic to cashews.", id="1"), RemoveMessage(reply.id)]}
    agent.invoke(edit, THREAD) if way == "invoke" else agent.invoke(None, agent.update_state(THREAD, edit, START))
    assert said()[0] == ("user", "He is allergic to cashews.") and len(said()) == 3
    found = memory.recall("allergic", user_id="u1", min_score=0).text + prompt_text(model.prompts[-1])
    assert "peanuts" not in found and "No cashews." in found


def test_a_retrievers_results_are_not_stored_and_go_with_their_source(build, model, path, memory, coffee, on_disk):
    agent = build(tools=[create_retriever_tool(RawRAGRetriever(path, user_id="u1", k=2), "past", "Looks back.")])
    model.script = [Call("past", {"query": "coffee"})]
    agent.invoke({"messages": "Look it up."}, THREAD)
    assert coffee in model.prompts[-1][-1].content
    memory.forget(user_id="u1", session_id="earlier")
    agent.invoke({"messages": "Thanks."}, THREAD)
    assert "sugar" not in prompt_text(model.prompts[-1]) and not on_disk("sugar")


def test_the_window_is_half_of_the_models(build, model):
    model.profile = {"max_input_tokens": 1000}
    agent = build(max_tokens=50)
    for number in range(8):
        agent.invoke({"messages": f"Job {number}: " + "word " * 90}, THREAD)
    assert max(map(len, model.prompts)) == 9


@pytest.mark.parametrize("way", ["invoke", "stream", "ainvoke", "astream", "generate"])
async def test_every_way_of_calling_a_model_with_memory(model, path, coffee, said, way, unblocked):
    remembering, model.script = with_memory(model, path, user_id="u1", session_id="t1"), ["Black it is."]
    if way in ("ainvoke", "astream"):
        with unblocked():
            asking = getattr(remembering, way)("Order my coffee")
            chunks = [await asking] if way == "ainvoke" else [chunk async for chunk in asking]
    elif way == "generate":
        chunks = remembering.generate([[HumanMessage("Order my coffee")]]).generations[0]
    else:
        chunks = [remembering.invoke("Order my coffee")] if way == "invoke" else remembering.stream("Order my coffee")
    assert "".join(chunk.text for chunk in chunks) == "Black it is."
    assert coffee in prompt_text(model.prompts[0])
    assert said(session_id="t1") == [("user", "Order my coffee"), ("assistant", "Black it is.")]


def test_a_graph_streams_each_token_once_and_names_the_user(model, path, said):
    remembering, model.script = with_memory(model, path), ["Hello, Ann."]
    graph = StateGraph(MessagesState).add_node(
        "model", lambda state: {"messages": remembering.invoke(state["messages"])}
    )
    chunks = (
        graph.add_edge(START, "model")
        .compile()
        .stream({"messages": "Hello"}, THREAD, context={"user_id": "ann"}, stream_mode="messages")
    )
    assert "".join(chunk.text for chunk, _ in chunks) == "Hello, Ann."
    assert said("ann", session_id="t1") == [("user", "Hello"), ("assistant", "Hello, Ann.")]


def test_structured_output_through_a_model_with_memory(model, path, coffee, said):
    class Order(BaseModel):
        drink: str

    model.script = [Call("Order", {"drink": "espresso"})]
    assert (
        with_memory(model, path, user_id="u1").with_structured_output(Order).invoke("Order my coffee").drink
        == "espresso"
    )
    assert coffee in prompt_text(model.prompts[0])
    assert said()[-1] == ("assistant", '{"drink": "espresso"}')
