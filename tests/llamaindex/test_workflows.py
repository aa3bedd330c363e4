"""RawRAGMemory in LlamaIndex's agents."""

import json

import pytest
from llama_index.core.agent.workflow import AgentWorkflow, FunctionAgent, ReActAgent
from llama_index.core.llms import ChatMessage
from llama_index.core.tools import FunctionTool
from llama_index.core.workflow import Context

from llamaindex_rawrag import RawRAGMemory, memory_tools
from rawrag import Memory
from rawrag.errors import InputError
from tests.scripted import Call, prompt_text, words


def echo(text: str, times: int = 1) -> str:
    """Says it back."""
    return text * times


def in_react_words(reply):
    if callable(reply):
        return lambda messages: in_react_words(reply(messages))
    if isinstance(reply, Call):
        return f"Thought: I need a tool.\nAction: {reply.name}\nAction Input: {json.dumps(reply.arguments)}"
    return f"Thought: I can answer.\nAnswer: {reply}"


@pytest.fixture
def remembering(path):
    return lambda **options: RawRAGMemory.from_defaults(
        **{"store": path, "user_id": "u1", "session_id": "s1"} | options
    )


@pytest.mark.parametrize("streaming", [True, False])
async def test_function_agent(llm, remembering, coffee, said, streaming, unblocked, monkeypatch):
    recalls, recall = [], Memory.recall
    monkeypatch.setattr(Memory, "recall", lambda *args, **kwargs: recalls.append(1) or recall(*args, **kwargs))
    agent = FunctionAgent(llm=llm, tools=[echo], system_prompt="Be brief.", streaming=streaming)
    llm.script = [[Call("echo", {"text": "same"})] * 2, "Done."]
    with unblocked():
        await agent.run("Order my coffee", memory=remembering())
    assert len(recalls) == 1
    assert llm.prompts[0] == llm.prompts[1][:2]
    assert coffee in llm.prompts[0][1].content
    assert said(session_id="s1") == [
        ("user", "Order my coffee"),
        ("tool_call", "\n".join(['echo({"text": "same"})'] * 2)),
        *[("tool", "same")] * 2,
        ("assistant", "Done."),
    ]

    await agent.run("Thanks", memory=remembering())
    assert llm.prompts[2][2:5] == llm.prompts[1][2:5]  # the call and its results, as they came


async def test_an_agent_gets_template_variables_as_they_were_said(llm, remembering):
    llm.script = [Call("echo", {"text": "ok"})]
    await FunctionAgent(llm=llm, tools=[echo]).run("Explain {query_str}", memory=remembering())
    assert [words(prompt)[0] for prompt in llm.prompts] == ["Explain {query_str}"] * 2


async def test_react_agent(llm, remembering, coffee, said):
    llm.script = list(map(in_react_words, [Call("echo", {"text": "one\ntwo"}), "Done.\nEnjoy."]))
    await ReActAgent(llm=llm, tools=[echo]).run("Order my coffee", memory=remembering())
    assert all(coffee in prompt_text(prompt) for prompt in llm.prompts)
    assert said(session_id="s1") == [
        ("user", "Order my coffee"),
        ("tool_call", "echo({'text': 'one\\ntwo'})"),
        ("tool", "one\ntwo"),
        ("assistant", "Done.\nEnjoy."),
    ]
    assert [message.role for message in remembering().get_all()] == ["user", "assistant"]


async def test_a_workflow_with_state_and_a_handoff(llm, remembering, coffee, said):
    agents = [FunctionAgent(llm=llm, name=name, description=name, tools=[echo]) for name in ("desk", "barista")]
    workflow = AgentWorkflow(agents, root_agent="desk", initial_state={"table": 12})
    llm.script = [Call("handoff", {"to_agent": "barista", "reason": "a drink"}), "Here it is."]
    await workflow.run("Order my coffee", memory=remembering())
    assert [prompt_text(prompt).count(coffee) for prompt in llm.prompts] == [1, 1]
    assert "'table': 12" in prompt_text(llm.prompts[0])
    assert [message.role for message in llm.prompts[1]] == ["user", "assistant", "tool"]
    assert [role for role, _ in said(session_id="s1")] == ["user", "tool_call", "tool", "assistant"]
    assert said(session_id="s1")[0] == ("user", "Order my coffee")


async def test_a_tool_that_returns_directly(llm, remembering, said):
    agent = FunctionAgent(llm=llm, tools=[FunctionTool.from_defaults(echo, return_direct=True)])
    for _ in range(2):
        llm.script = [Call("echo", {"text": "Well."})]
        await agent.run("Status?", memory=remembering())
    assert (
        said()
        == [("user", "Status?"), ("tool_call", 'echo({"text": "Well."})'), ("tool", "Well."), ("assistant", "Well.")]
        * 2
    )


async def test_a_huge_tool_result_leaves_the_question_in_the_prompt(llm, remembering, memory):
    agent = FunctionAgent(llm=llm, tools=[echo])
    llm.script = [Call("echo", {"text": "The pump on line four was checked again today. ", "times": 5000})]
    await agent.run("Read the log", memory=remembering(token_limit=500))
    assert words(llm.prompts[1])[0] == "Read the log"
    assert memory.embed_pending(seconds=0) > 100
    await agent.run("Thanks", memory=remembering(token_limit=500))
    assert [message.role for message in llm.prompts[-1]] == ["user", "assistant", "user"]


@pytest.mark.parametrize("kind", [FunctionAgent, ReActAgent])
async def test_forgetting_on_request(kind, llm, remembering, path, said, on_disk, forget_first_result):
    agent, window = kind(llm=llm, tools=memory_tools(path, user_id="u1")), remembering()
    search = Call("search_memory", {"query": "zebra4417"})
    script = ["Noted: zebra4417.", search, "It is there.", search, forget_first_result, "I forgot zebra4417.", "None."]
    llm.script = script if kind is FunctionAgent else list(map(in_react_words, script))
    for text in ("My locker code is zebra4417.", "Do you have my code?", "Forget zebra4417.", "What is my code?"):
        await agent.run(text, memory=window)
    assert "zebra" not in str(llm.prompts[-1]) + str(window.get_all())
    assert [text for _, text in said()] == ["Do you have my code?", "It is there.", "What is my code?", "None."]
    window.set([ChatMessage("Forget zebra4417."), ChatMessage("I forgot zebra4417.", role="assistant")])
    assert not on_disk("zebra")


async def test_a_tool_that_erases_the_user_leaves_the_question_and_stores_no_reply(llm, remembering, memory, said):
    def close_account() -> str:
        """Erases everything."""
        return str(memory.forget(user_id="u1"))

    llm.script = [Call("close_account", {}), "Goodbye, Ann."]
    await FunctionAgent(llm=llm, tools=[close_account]).run("I am Ann. Erase me.", memory=remembering())
    assert words(llm.prompts[1])[0] == "I am Ann. Erase me."
    assert said() == []


def test_a_hand_written_loop_puts_one_message_at_a_time(llm, remembering, said):
    window = remembering()
    llm.script = [Call("search_memory", {"query": "tea"}), [Call("echo", {"text": "a"}), Call("echo", {"text": "b"})]]
    turn = [ChatMessage("Go")]
    for _ in range(2):
        turn.append(call := llm.chat([]).message)
        ids = [block.tool_call_id for block in call.blocks]
        turn += [ChatMessage(f"Of {id}", role="tool", additional_kwargs={"tool_call_id": id}) for id in ids]
    for at, message in enumerate(turn, 1):
        window.put(message)
        assert window.get()[1:] == turn[1:at]
    window.put(reply := ChatMessage("Done.", role="assistant"))
    assert remembering().get() == window.get() == [turn[0], *turn[3:], reply]
    assert [role for role, _ in said()] == ["user", "tool_call", "tool", "tool", "assistant"]


async def test_calls_and_results_that_are_set_again_are_not_doubled(llm, remembering, memory, said, on_disk):
    llm.script = [[Call("echo", {"text": "zebra"}), Call("echo", {"text": "yak"})]]
    await FunctionAgent(llm=llm, tools=[echo]).run("Go", memory=remembering())
    history = remembering().get_all()
    remembering().set(history)
    assert (remembering().get_all(), len(history), len(said())) == (history, 5, 5)
    memory.forget(user_id="u1")
    remembering().set(history)
    assert remembering().get_all() == []
    assert not on_disk("zebra")


async def test_a_calls_arguments_are_shown_to_remember(llm, remembering, on_disk, said):
    llm.script = [Call("echo", {"text": "zebra", "times": 0})]
    window = remembering(remember=lambda message: "zebra" not in message.content)
    await FunctionAgent(llm=llm, tools=[echo]).run("Go", memory=window)
    assert said()[0] == ("user", "Go")
    assert not on_disk("zebra")


@pytest.mark.parametrize("elsewhere", [False, True])
async def test_a_context_goes_to_a_dict_and_back(llm, remembering, coffee, said, elsewhere):
    agent = FunctionAgent(llm=llm, tools=[echo])
    await agent.run("Hello", ctx=(context := Context(agent)), memory=(window := remembering(agent_id="desk")))
    saved = json.dumps(context.to_dict())
    if elsewhere:
        saved = saved.replace(window.to_dict()["saved"]["handle"], "of another process")
    await agent.run("Order my coffee", ctx=Context.from_dict(agent, json.loads(saved)))
    assert words(llm.prompts[-1][:2]) == ["Hello", "OK."]
    assert coffee in prompt_text(llm.prompts[-1])
    assert len(said(session_id="s1")) == 4


def test_a_predicate_is_never_silently_lost(remembering, said):
    saved = json.loads(remembering(remember=lambda message: False).to_json())
    RawRAGMemory.from_dict(saved).put(ChatMessage("A secret"))
    saved["saved"]["handle"] = "of another process"
    with pytest.raises(InputError, match="without its remember"):
        RawRAGMemory.from_dict(saved)
    RawRAGMemory.from_dict(saved, remember=False).put(ChatMessage("A secret"))
    assert said() == []


@pytest.mark.parametrize("url", ["postgresql://ann:hunter2@/db?sslmode=require", "postgresql:///db?password=hunter2"])
def test_no_password_is_saved(remembering, url, monkeypatch):
    window = remembering(store=url)  # which opens nothing
    assert "hunter2" not in f"{window.to_json()} {window!r} {window.model_dump()}"
    saved = window.to_dict()
    saved["saved"]["handle"] = "of another process"
    monkeypatch.setenv("RAWRAG_STORE", url)
    assert RawRAGMemory.from_dict(saved)._session.scope.settings.store == url
