"""Each drop-in through the real packages of the providers."""

import json

import anthropic
import openai
import pytest
from deepagents import create_deep_agent
from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.llms.anthropic import Anthropic
from llama_index.llms.google_genai import GoogleGenAI
from llama_index.llms.openai import OpenAI

import langchain_rawrag
import llamaindex_rawrag
from rawrag import Conversation
from tests.providers import mocks
from tests.scripted import Call

THREAD = {"configurable": {"thread_id": "t1"}}
CLAUDE = "claude-sonnet-5"
THINKING = {"type": "enabled", "budget_tokens": 1024}
FACTS = ["I take my coffee black.", "My balcony faces north.", "My daughter is allergic to sesame."]


def weather(city: str) -> str:
    """Looks outside."""
    return f"Rain in {city}."


def chat_model(provider):
    if isinstance(provider, mocks.Anthropic):
        return ChatAnthropic(model=CLAUDE, base_url=provider.url, api_key="none", thinking=THINKING, max_tokens=2000)
    return ChatOpenAI(model="gpt-4o", base_url=provider.url, api_key="none")


def llm(provider):
    if isinstance(provider, mocks.Anthropic):
        return Anthropic(model=CLAUDE, base_url=provider.url, api_key="none", thinking_dict=THINKING, max_tokens=2000)
    if isinstance(provider, mocks.Gemini):
        return GoogleGenAI(model="gemini-3-pro", api_key="none", http_options={"base_url": provider.url})
    return OpenAI(model="gpt-4o", api_base=provider.url, api_key="none")


def in_a_graph(build):
    def start(provider, path, **options):
        model, saver = chat_model(provider), InMemorySaver()
        tools = [tool(weather), *langchain_rawrag.memory_tools(path, user_id="u1")]

        async def say(text):
            build(model, tools, saver, store=path, user_id="u1", **options).invoke({"messages": text}, THREAD)

        return say

    start.__name__ = build.__name__
    return start


@in_a_graph
def middleware(model, tools, saver, **options):
    memory = langchain_rawrag.RawRAGMiddleware(**options)
    return create_agent(model, tools, system_prompt="Be brief.", middleware=[memory], checkpointer=saver)


@in_a_graph
def deep_agent(model, tools, saver, **options):
    return create_deep_agent(
        model, tools, middleware=[langchain_rawrag.RawRAGMiddleware(**options)], checkpointer=saver
    )


@in_a_graph
def hand_built(model, tools, saver, **options):
    model = langchain_rawrag.with_memory(model, **options).bind_tools(tools)
    graph = StateGraph(MessagesState).add_node("tools", ToolNode(tools))
    graph.add_node("model", lambda state: {"messages": model.invoke([("system", "Be brief."), *state["messages"]])})
    graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    return graph.compile(saver)


def function_agent(provider, path, **options):
    tools = [weather, *llamaindex_rawrag.memory_tools(path, user_id="u1")]
    agent = FunctionAgent(llm=llm(provider), tools=tools, system_prompt="Be brief.", streaming=False)

    async def say(text):
        await agent.run(text, memory=llamaindex_rawrag.RawRAGMemory(path, user_id="u1", session_id="t1", **options))

    return say


def plain_loop(provider, path, **options):
    thread = []

    def ask_anthropic(messages):
        client = anthropic.Anthropic(base_url=provider.url, api_key="none")
        blocks = client.messages.create(model=CLAUDE, max_tokens=2000, messages=messages).content
        results = [
            {"type": "tool_result", "tool_use_id": each.id, "content": weather(**each.input)}
            for each in blocks
            if each.type == "tool_use"
        ]
        return {"role": "assistant", "content": blocks}, [{"role": "user", "content": results}] * bool(results)

    def ask_openai(messages):
        client = openai.OpenAI(base_url=provider.url, api_key="none")
        reply = client.chat.completions.create(model="gpt-4o", messages=messages).choices[0].message
        return reply, [
            {"role": "tool", "tool_call_id": call.id, "content": weather(**json.loads(call.function.arguments))}
            for call in reply.tool_calls or ()
        ]

    async def say(text):
        ask, following = (
            ask_anthropic if isinstance(provider, mocks.Anthropic) else ask_openai,
            [{"role": "user", "content": text}],
        )
        while following:
            thread.extend(following)
            conversation = Conversation(path, user_id="u1", session_id="t1", **options)
            reply, following = ask(conversation.prompt(thread))
            thread.append(reply)
            conversation.record(thread)

    return say


LOOPS = [middleware, deep_agent, hand_built, function_agent, plain_loop]
PAIRS = [(kind, loop) for kind in (mocks.Anthropic, mocks.OpenAI) for loop in LOOPS] + [(mocks.Gemini, function_agent)]


@pytest.fixture
def provider(request, memory, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    for number, fact in enumerate(FACTS):
        memory.add([{"role": "user", "content": fact}], user_id="u1", session_id=f"earlier {number}")
    with request.param() as provider:
        yield provider


@pytest.mark.parametrize(("provider", "loop"), PAIRS, indirect=["provider"])
async def test_each_request_extends_the_last_until_an_erasure(provider, loop, path, memory, said):
    say = loop(provider, path, max_tokens=80)
    provider.script = ["Black it is.", Call("weather", {"city": "Oslo"}), "Ferns, then."]
    for text in ("Order my coffee.", "What could grow on my balcony?", "Plan a lunch for my daughter."):
        await say(text)
    assert provider.cuts == []
    assert [provider.last.count(fact) for fact in FACTS] == [1, 1, 1]
    assert getattr(provider, "thoughts", 3) == 3
    assert [role for role, _ in said(session_id="t1")][2:6] == ["user", "tool_call", "tool", "assistant"]
    assert len(said(session_id="t1")) == 8

    memory.forget(user_id="u1", session_id="earlier 0")
    await say("Thanks.")
    await say("Goodbye.")
    assert (provider.cuts, provider.refusals) == ([4], [])
    assert FACTS[0] not in provider.last and "Rain in Oslo." in provider.last
    assert getattr(provider, "thoughts", 1) == 1


@pytest.mark.parametrize("loop", LOOPS[:-1])
@pytest.mark.parametrize("provider", [mocks.Anthropic], indirect=True)
async def test_the_turn_that_forgets_keeps_its_prompt_and_the_next_has_lost_the_fact(provider, loop, path, on_disk):
    def forget_the_best(provider):
        result = provider.seen[-1][-1][1]["content"]
        best = json.loads((result if isinstance(result, str) else result[0]["text"]).splitlines()[0])
        return Call("forget_memory", {"ids": [best["id"]]})

    say, search = loop(provider, path), Call("search_memory", {"query": "allergic to sesame"})
    provider.script = [search, "It is there.", "Good.", search, forget_the_best, "Done."]
    for text in ("What is my daughter allergic to?", "I like tea.", "Forget the sesame allergy.", "Hello.", "Bye."):
        await say(text)
    assert provider.refusals == []
    assert "sesame" not in provider.last and "I like tea." in provider.last
    assert not on_disk("sesame")


@pytest.mark.parametrize("loop", LOOPS)
@pytest.mark.parametrize("provider", [mocks.Anthropic], indirect=True)
async def test_a_long_thread_is_cut_seldom_and_deep(provider, loop, path):
    say = loop(provider, path, recent_tokens=600, max_tokens=100)
    for number in range(14):
        provider.script = [Call("weather", {"city": f"town {number}"})] * (number % 3 == 1)
        await say(f"Job {number}: " + "please check the pump. " * 8)
    assert provider.refusals == []
    assert 1 <= len(provider.cuts) <= 5
    assert "Job 12" in provider.last


@pytest.mark.parametrize("loop", [middleware, hand_built])
@pytest.mark.parametrize("provider", [mocks.Anthropic, mocks.OpenAI], indirect=True)
async def test_an_overflow_cuts_the_earlier_turns_and_is_tried_again(provider, loop, path):
    say = loop(provider, path, max_tokens=80)
    for number in range(6):
        await say(f"Job {number}: " + "please check the pump. " * 50)
    provider.longest = len(provider.last)
    await say("And the valve?")
    await say("Thanks.")
    assert (len(provider.refusals), provider.cuts) == (1, [6])
    assert "Job 5" in provider.last and "And the valve?" in provider.last


@pytest.mark.parametrize("provider", [mocks.OpenAI], indirect=True)
def test_after_an_erasure_no_request_chains_to_the_providers_copy(provider, path, memory):
    model = ChatOpenAI(model="gpt-4o", base_url=provider.url, api_key="none", use_previous_response_id=True)
    agent = create_agent(
        model, middleware=[langchain_rawrag.RawRAGMiddleware(path, user_id="u1")], checkpointer=InMemorySaver()
    )
    for text in ("Order my coffee.", "Thanks."):
        agent.invoke({"messages": text}, THREAD)
    assert provider.chained == 1 and FACTS[0] in provider.last
    memory.forget(user_id="u1", session_id="earlier 0")
    for text in ("Hello.", "Goodbye."):
        agent.invoke({"messages": text}, THREAD)
        assert FACTS[0] not in provider.last
    assert provider.chained == 2
