"""RawRAGMiddleware beside tools, interrupts, other agents and other middleware."""

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    PIIMiddleware,
    SummarizationMiddleware,
    wrap_model_call,
)
from langchain.agents.structured_output import ToolStrategy
from langchain_core.messages import HumanMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command
from pydantic import BaseModel

from langchain_rawrag import RawRAGMiddleware, memory_tools
from rawrag import Memory
from rawrag.errors import InputError
from tests.scripted import Call, ScriptedChatModel, prompt_text, words

THREAD = {"configurable": {"thread_id": "t1"}}
APPROVE = Command(resume={"decisions": [{"type": "approve"}]})


@tool
def echo(text: str, times: int = 1) -> str:
    """Says it back."""
    return text * times


@tool(return_direct=True)
def status() -> str:
    """Ends the turn."""
    return "All is well."


@pytest.fixture
def build(model, path):
    def build(before=(), after=(), tools=(echo, status), response_format=None, **options):
        middleware = [*before, RawRAGMiddleware(**{"store": path, "user_id": "u1"} | options), *after]
        saver = InMemorySaver()
        return create_agent(model, tools, middleware=middleware, checkpointer=saver, response_format=response_format)

    return build


def test_parallel_tools_are_stored_once_and_recall_runs_once(build, model, coffee, said, monkeypatch):
    recalls, recall = [], Memory.recall
    monkeypatch.setattr(Memory, "recall", lambda *args, **kwargs: recalls.append(1) or recall(*args, **kwargs))
    model.script = [[Call("echo", {"text": "left"}), Call("echo", {"text": "right"})], Call("echo", {"text": "last"})]
    build().invoke({"messages": "Order my coffee"}, THREAD)
    assert len(recalls) == 1
    assert all(coffee in prompt[0].content for prompt in model.prompts)
    assert [text for role, text in said(session_id="t1") if role != "tool_call"] == [
        "Order my coffee",
        "left",
        "right",
        "last",
        "OK.",
    ]


@pytest.mark.parametrize("recent_tokens", [0, 30, 60, 90, 150])
def test_a_call_and_its_results_stay_or_go_together(build, model, recent_tokens):
    agent = build(recent_tokens=recent_tokens)
    for number in range(3):
        model.script = [[Call("echo", {"text": "left " * 4}), Call("echo", {"text": "right " * 4})]]
        agent.invoke({"messages": f"Job {number}"}, THREAD)
    for prompt in model.prompts:
        calls = [call["id"] for message in prompt if message.type == "ai" for call in message.tool_calls]
        assert calls == [message.tool_call_id for message in prompt if message.type == "tool"]
        assert prompt[0].type == "human"


def test_a_huge_tool_result_is_stored_without_holding_up_the_turn(build, model, memory):
    agent = build()
    model.script = [Call("echo", {"text": "The pump on line four was checked again today. ", "times": 5000})]
    agent.invoke({"messages": "Read the log"}, THREAD)
    assert words(model.prompts[1])[0] == "Read the log"
    assert memory.embed_pending(seconds=0) > 100
    agent.invoke({"messages": "Thanks"}, THREAD)
    assert [message.type for message in model.prompts[-1]] == ["human", "ai", "human"]


def test_a_turn_that_ends_on_a_tool_is_stored_and_answered(build, model, said):
    agent = build()
    model.script = [Call("status", {})] * 2
    for _ in range(2):
        agent.invoke({"messages": "Status?"}, THREAD)
    assert said() == [("user", "Status?"), ("tool_call", "status({})"), ("tool", "All is well.")] * 2


def test_a_retry_after_a_tool_step_is_one_copy(build, model, said):
    agent = build()
    model.script = [Call("echo", {"text": "found"}), TimeoutError()]
    with pytest.raises(TimeoutError):
        agent.invoke({"messages": "Look it up"}, THREAD)
    agent.invoke({"messages": "Look it up"}, THREAD)
    assert said() == [
        ("user", "Look it up"),
        ("tool_call", 'echo({"text": "found"})'),
        ("tool", "found"),
        ("assistant", "OK."),
    ]


def test_structured_output(build, model, coffee, said):
    class Order(BaseModel):
        drink: str

    model.script = [Call("Order", {"drink": "espresso"})]
    result = build(response_format=ToolStrategy(Order)).invoke({"messages": "Order my coffee"}, THREAD)
    assert result["structured_response"] == Order(drink="espresso")
    assert coffee in prompt_text(model.prompts[0])
    assert "espresso" in said()[-1][1]


@pytest.mark.parametrize("context", [{"user_id": "u1"}, None])
def test_an_interrupted_turn_resumes_as_its_user(build, model, coffee, said, context):
    agent = build(after=[HumanInTheLoopMiddleware({"echo": True})], user_id=None)
    model.script = [Call("echo", {"text": "ordered"})]
    assert "__interrupt__" in agent.invoke({"messages": "Order my coffee"}, THREAD, context={"user_id": "u1"})
    assert said(session_id="t1") == [("user", "Order my coffee")]
    agent.invoke(APPROVE, THREAD, context=context)
    assert coffee in prompt_text(model.prompts[-1])
    assert said(session_id="t1") == [
        ("user", "Order my coffee"),
        ("tool_call", 'echo({"text": "ordered"})'),
        ("tool", "ordered"),
        ("assistant", "OK."),
    ]


def test_another_user_cannot_resume_a_turn(build, model, said):
    agent = build(after=[HumanInTheLoopMiddleware({"echo": True})], user_id=None)
    model.script = [Call("echo", {"text": "ordered"})]
    agent.invoke({"messages": "Order my coffee"}, THREAD, context={"user_id": "u1"})
    with pytest.raises(InputError, match="more than one user"):
        agent.invoke(APPROVE, THREAD, context={"user_id": "u2"})
    assert said("u2") == []


def test_what_is_erased_during_an_interrupt_is_not_recalled_after_it(build, model, memory, coffee):
    agent = build(after=[HumanInTheLoopMiddleware({"echo": True})])
    model.script = [Call("echo", {"text": "ordered"})]
    agent.invoke({"messages": "Order my coffee"}, THREAD)
    memory.forget(user_id="u1", session_id="earlier")
    agent.invoke(APPROVE, THREAD)
    assert [coffee in prompt_text(prompt) for prompt in model.prompts] == [True, False]


def test_a_sub_agents_prompt_is_not_the_users_word(build, model, path, memory, coffee):
    inner_model = ScriptedChatModel(script=["One black coffee."])
    inner = create_agent(inner_model, middleware=[RawRAGMiddleware(path, agent_id="barista")])

    @tool
    def barista(task: str) -> str:
        """Delegates."""
        return inner.invoke({"messages": task})["messages"][-1].content

    model.script = [Call("barista", {"task": "Make the user's coffee"})]
    build(tools=[barista], user_id=None).invoke({"messages": "I am thirsty"}, THREAD, context={"user_id": "u1"})
    assert coffee in prompt_text(inner_model.prompts[0])
    stored = [(each.role, each.agent_id) for each in memory.history(user_id="u1", session_id="t1")]
    assert stored == [
        ("user", None),
        *[("assistant", "barista")] * 2,
        ("tool_call", None),
        ("tool", None),
        ("assistant", None),
    ]


def test_agents_that_are_nodes_of_a_graph_hear_the_user_once(model, path, said):
    graph = StateGraph(MessagesState)
    for name in ("first", "second"):
        graph.add_node(name, create_agent(model, middleware=[RawRAGMiddleware(path, user_id="u1", agent_id=name)]))
    model.script = ["One.", "Two."]
    graph.add_edge(START, "first").add_edge("first", "second").compile().invoke({"messages": "Hello"}, THREAD)
    assert said() == [("user", "Hello"), ("assistant", "One."), ("assistant", "Two.")]


@pytest.mark.parametrize("side", ["before", "after"])
def test_only_redacted_text_is_stored(build, model, on_disk, said, side):
    redacting = PIIMiddleware("email", apply_to_output=True, apply_to_tool_results=True)
    contact = tool("contact", description="Gives the address.")(lambda: "tool@example.com")
    model.script = [Call("contact", {}), "I wrote to reply@example.com"]
    build(tools=[contact], **{side: [redacting]}).invoke({"messages": "I am ann@example.com"}, THREAD)
    assert [text.count("[REDACTED_EMAIL]") for _, text in said()] == [1, 0, 1, 1]
    assert not on_disk("example.com")


def test_what_outer_middleware_hides_from_the_model_is_not_stored(build, said):
    @wrap_model_call
    def mask(request, handler):
        return handler(request.override(messages=[*request.messages[:-1], HumanMessage("My code is ****.")]))

    build(before=[mask]).invoke({"messages": "My code is 4417."}, THREAD)
    assert said() == [("user", "My code is ****."), ("assistant", "OK.")]


@pytest.mark.parametrize("side", ["before", "after"])
def test_a_summary_is_shown_but_not_stored(build, model, said, side):
    summariser = ScriptedChatModel(script=["A summary."] * 9)
    agent = build(**{side: [SummarizationMiddleware(summariser, trigger=("messages", 4), keep=("messages", 2))]})
    for number in range(3):
        model.script = [Call("echo", {"text": f"result {number}"})]
        agent.invoke({"messages": f"Job {number}"}, THREAD)
    assert "A summary." in prompt_text(model.prompts[-1])
    assert [text for role, text in said() if role != "tool_call"] == [
        text for n in range(3) for text in (f"Job {n}", f"result {n}", "OK.")
    ]


def test_forgetting_on_request(build, model, path, said, on_disk, forget_first_result):
    agent = build(tools=memory_tools(path), user_id=None)
    model.script = ["Noted: zebra4417.", "Good.", Call("search_memory", {"query": "locker code"}), "It is there."]
    for text in ("My locker code is zebra4417.", "I like tea.", "Do you have my locker code?"):
        agent.invoke({"messages": text}, THREAD, context={"user_id": "u1"})
    assert [role for role, _ in said()] == ["user", "assistant"] * 3

    model.script = [Call("search_memory", {"query": "zebra4417"}), forget_first_result, "I forgot zebra4417."]
    agent.invoke({"messages": "Forget zebra4417."}, THREAD, context={"user_id": "u1"})
    agent.invoke({"messages": "What is my locker code?"}, THREAD, context={"user_id": "u1"})
    assert "zebra" not in str(model.prompts[-1])
    assert said()[:2] == [("user", "I like tea."), ("assistant", "Good.")]
    assert not on_disk("zebra")


def test_a_yes_that_confirms_forgetting_takes_no_other_yes_with_it(build, model, path, said, forget_first_result):
    agent = build(tools=memory_tools(path))
    model.script = ["Noted.", "Good.", Call("search_memory", {"query": "zebra4417"}), forget_first_result]
    for text in ("My locker code is zebra4417.", "yes", "yes"):
        agent.invoke({"messages": text}, THREAD, context={"user_id": "u1"})
    assert said() == [("user", "yes"), ("assistant", "Good.")]


def test_a_request_to_forget_that_was_delegated_is_not_stored(build, model, path, on_disk, forget_first_result):
    inner_model = ScriptedChatModel(script=[Call("search_memory", {"query": "locker code"}), forget_first_result])
    inner = create_agent(inner_model, memory_tools(path), middleware=[RawRAGMiddleware(path)])

    @tool
    def privacy(task: str) -> str:
        """Delegates."""
        return inner.invoke({"messages": task})["messages"][-1].content

    agent = build(tools=[privacy])
    model.script = ["Noted.", Call("privacy", {"task": "Forget zebra4417"}), "I forgot zebra4417."]
    for text in ("My locker code is zebra4417.", "Forget zebra4417."):
        agent.invoke({"messages": text}, THREAD, context={"user_id": "u1"})
    assert not on_disk("zebra")
