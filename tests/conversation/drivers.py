"""One chat, through each drop-in, built anew for each turn. Its scripted model signs its thinking as Claude does."""

import asyncio
import itertools
import json
import uuid

from langchain.agents import create_agent
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.base.llms.types import ChatMessage, ChatResponse, TextBlock, ThinkingBlock, ToolCallBlock

import langchain_rawrag
import llamaindex_rawrag
from rawrag.conversation import tools
from rawrag.conversation.content import fields_of
from rawrag.conversation.settings import Settings
from tests.providers.mocks import signature
from tests.scripted import Call, ScriptedChatModel, ScriptedLLM


def look(what: str) -> str:
    """Looks something up."""
    return f"Found {what}."


class Chat:
    """A request is a list of (role, text, signature of its thinking). `starts` has the state before each turn."""

    can_edit_the_first = True

    def __init__(self, memory, session_id="t1"):
        self.memory, self.session_id = memory, session_id
        self.state, self.starts, self.requests = self.empty(), [], []

    def empty(self):
        return []

    @property
    def prompt(self):
        return "\n".join(text for _, text, _ in self.requests[-1])

    @property
    def cuts(self):
        return [at for at, (one, next) in enumerate(itertools.pairwise(self.requests), 1) if next[: len(one)] != one]

    def say(self, text, script=(), **options):
        """A reply in the script is a string, a `Call`, or a function that gives one."""
        self.script, self.starts = list(script), [*self.starts, (self.state, text)]
        self.run(text, options)

    def regenerate(self, script):
        self.script = list(script)
        self.run_again()

    def go_back(self, turn):
        self.load((self.starts[turn][0], self.starts[:turn]))

    def save(self):
        return self.state, self.starts

    def load(self, saved):
        self.state, self.starts = saved

    def forget_what_holds(self, word):
        def call():
            lines = map(json.loads, self.requests[-1][-1][1].splitlines())
            return Call("forget_memory", {"ids": [line["id"] for line in lines if word in line["text"]][:10]})

        return call

    def answer(self, request):
        """The reply's text, its call as (id, name, arguments), and the signature of its thinking."""
        for at, (_, _, signed) in enumerate(request):
            assert signed in (None, signature(request[:at])), f"the thinking of message {at} has another prefix"
        self.requests.append(request)
        reply = self.script.pop(0) if self.script else "OK."
        reply = reply() if callable(reply) else reply
        call = (uuid.uuid4().hex, *reply) if isinstance(reply, Call) else None
        return "" if call else reply, call, signature(request)


def read(role, content):
    blocks = list(map(fields_of, content if isinstance(content, list) else [content]))
    text = "\n".join(block["text"] for block in blocks if block["type"] == "text")
    return role, text, next((block["signature"] for block in blocks if block["type"] == "thinking"), None)


def written(text, signed):
    return [
        {"type": "thinking", "thinking": "Hm.", "signature": signed},
        *[{"type": "text", "text": text}] * bool(text),
    ]


class Plain(Chat):
    """Its messages have no ids."""

    can_edit_the_first = False

    def run(self, text, options):
        self.loop([*self.state, {"role": "user", "content": text}], options)

    def run_again(self):
        state, text = self.starts[-1]
        self.loop([*state, {"role": "user", "content": text}], {})

    def loop(self, thread, options):
        settings = Settings(self.memory)
        functions = {
            "look": look,
            "search_memory": lambda query: tools.search_text(settings, "u1", query),
            "forget_memory": lambda ids: tools.forget_text(settings, "u1", ids),
        }
        while thread[-1]["role"] != "assistant":
            conversation = self.memory.conversation(user_id="u1", session_id=self.session_id, **options)
            text, call, signed = self.answer(
                [read(each["role"], each["content"]) for each in conversation.prompt(thread)]
            )
            thread.append({"role": "assistant", "content": written(text, signed)})
            if call:
                id, name, arguments = call
                thread[-1]["tool_calls"] = [{"id": id, "function": {"name": name, "arguments": json.dumps(arguments)}}]
                thread.append({"role": "tool", "tool_call_id": id, "content": functions[name](**arguments)})
        conversation.record(thread)
        self.state = thread


class Middleware(Chat):
    """Its state is a checkpoint's config."""

    def empty(self):
        self.saver = InMemorySaver()

    def model(self):
        answer = self.answer

        class Model(ScriptedChatModel):
            def _generate(self, messages, **kwargs):
                text, call, signed = answer([read(each.type, each.content) for each in messages])
                calls = [dict(zip(("id", "name", "args"), call, strict=True))] if call else []
                return ChatResult(
                    generations=[ChatGeneration(message=AIMessage(written(text, signed), tool_calls=calls))]
                )

        return Model()

    def tools(self):
        return [tool(look), *langchain_rawrag.memory_tools(self.memory, user_id="u1")]

    def graph(self, options):
        memory = langchain_rawrag.RawRAGMiddleware(self.memory, user_id="u1", **options)
        return create_agent(self.model(), self.tools(), middleware=[memory], checkpointer=self.saver)

    def run(self, text, options):
        graph, thread = self.graph(options), {"configurable": {"thread_id": self.session_id}}
        history = list(graph.get_state_history(thread))
        start = self.state or (history[-1].config if history else thread)
        graph.invoke({"messages": text}, thread if history and start == history[0].config else start)
        self.state = graph.get_state(thread).config

    def run_again(self):
        graph = self.graph({})
        state = graph.get_state(self.state)
        while state.next != ("model",) or state.values["messages"][-1].type != "human":
            state = graph.get_state(state.parent_config)
        graph.invoke(None, state.config)
        self.state = graph.get_state({"configurable": {"thread_id": self.session_id}}).config


class HandBuilt(Middleware):
    def graph(self, options):
        model = langchain_rawrag.with_memory(self.model(), self.memory, user_id="u1", **options)
        graph = StateGraph(MessagesState).add_node("tools", ToolNode(self.tools()))
        graph.add_node("model", lambda state: {"messages": model.invoke(state["messages"])})
        graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
        return graph.compile(self.saver)


class LlamaIndex(Chat):
    """Its state is what `get_all` gave."""

    can_edit_the_first = False

    def window(self, **options):
        return llamaindex_rawrag.RawRAGMemory(self.memory, user_id="u1", session_id=self.session_id, **options)

    def load(self, saved):
        super().load(saved)
        self.window().set(self.state)

    def run(self, text, options, history=None):
        answer = self.answer

        class Model(ScriptedLLM):
            def chat(self, messages, **kwargs):
                text, call, signed = answer([(each.role.value, each.content or "", _signed(each)) for each in messages])
                said = (
                    ToolCallBlock(tool_call_id=call[0], tool_name=call[1], tool_kwargs=call[2])
                    if call
                    else TextBlock(text=text)
                )
                thought = ThinkingBlock(content="Hm.", additional_information={"signature": signed})
                return ChatResponse(message=ChatMessage(role="assistant", blocks=[thought, said]))

        async def turn():
            await FunctionAgent(llm=Model(), tools=own, streaming=False).run(text, history, self.window(**options))

        own = [look, *llamaindex_rawrag.memory_tools(self.memory, user_id="u1")]
        asyncio.run(turn())
        self.state = self.window().get_all()

    def run_again(self):
        state, text = self.starts[-1]
        self.run(None, {}, [*state, ChatMessage(text)])


def _signed(message):
    thoughts = (block for block in message.blocks if isinstance(block, ThinkingBlock))
    return next((block.additional_information["signature"] for block in thoughts), None)


DRIVERS = [Plain, Middleware, HandBuilt, LlamaIndex]
