"""Times calls and whole turns through each interface, on a small history and a large one.

    python -m benchmarks.interfaces --stores DIR

It uses copies of the stores that benchmarks.growth keeps. The chat model is scripted, and a turn includes the
framework's own time. Each figure is a mean, since Python's garbage collector slows only some turns of a long thread.
"""

import argparse
import asyncio
import itertools
import os
import statistics
import sys
import time
import warnings
from pathlib import Path

from langchain.agents import create_agent
from langchain_classic.chains import ConversationChain
from langchain_core.messages import HumanMessage, convert_to_messages
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.chat_engine import SimpleChatEngine
from mcp import Client, StdioServerParameters, stdio_client

import langchain_rawrag
import llamaindex_rawrag
from benchmarks.features import QUERY, print_table
from benchmarks.growth import USER, timed
from benchmarks.server import caller, served
from benchmarks.turns import replies
from rawrag import Memory
from tests.scripted import ScriptedChatModel, ScriptedLLM

TIMES = 15
THREADS = (5, 200, 2000)  # earlier turns; the last are past the default bound of 30,000 tokens

invoices = itertools.count()  # a thread that repeated an erased one would be taken for it
questions = (f"Which deadline did I move on day {day}?" for day in itertools.count())


def mean(call):
    """Of a call that takes a new question each time."""
    return statistics.mean([timed(call, next(questions)) for _ in range(1 + TIMES)][1:])


# Each of these takes a stored thread, and gives a function that takes a turn in it, or in place of its last.


def plain_loop(prompt, record, thread):
    def turn(question, fork):
        thread[len(thread) - 2 * fork :] = [{"role": "user", "content": question}]
        prompt(thread)
        thread.append({"role": "assistant", "content": "The one for the report."})
        record(thread)

    return turn


def conversation(store, session, thread):
    own = Memory(store).conversation(user_id=USER, session_id=session)
    return plain_loop(own.prompt, own.record, thread)


def over_http(url):
    def start(store, session, thread):
        call = caller(url)

        def posting(name):
            return lambda messages: call(name, user_id=USER, session_id=session, messages=messages)

        return plain_loop(posting("prompt"), posting("record"), thread)

    return start


def resending(invoke, thread):
    messages = convert_to_messages(thread)

    def turn(question, fork):
        messages[:] = invoke([*messages[: len(messages) - 2 * fork], HumanMessage(question)])

    return turn


def agent(store, session, thread):
    middleware = langchain_rawrag.RawRAGMiddleware(store, user_id=USER, session_id=session)
    built = create_agent(ScriptedChatModel(**replies()), middleware=[middleware])
    return resending(lambda messages: built.invoke({"messages": messages})["messages"], thread)


def model_with_memory(store, session, thread):
    model = langchain_rawrag.with_memory(ScriptedChatModel(**replies()), store=store, user_id=USER, session_id=session)
    return resending(lambda messages: [*messages, model.invoke(messages)], thread)


def chain(store, session, thread):
    memory = langchain_rawrag.RawRAGMemory(store, user_id=USER, session_id=session)
    built = ConversationChain(llm=ScriptedChatModel(**replies()), memory=memory)
    return lambda question, fork: built.invoke(question)


def llamaindex(chat):
    def start(store, session, thread):
        memory, llm = llamaindex_rawrag.RawRAGMemory(store, user_id=USER, session_id=session), ScriptedLLM(**replies())

        def turn(question, fork):
            if fork:
                memory.set(memory.get_all()[:-2])
            chat(llm, memory, question)

        return turn

    return start


def engine(llm, memory, question):
    SimpleChatEngine.from_defaults(llm=llm, memory=memory).chat(question)


def workflow(llm, memory, question):
    async def run():
        await FunctionAgent(llm=llm).run(question, memory=memory)

    asyncio.run(run())


def turns(store, name, start):
    for count in THREADS:
        session = f"{name} {count}"
        thread = [
            {"role": role, "content": f"Invoice {next(invoices)} is paid."} for role in ("user", "assistant") * count
        ]
        with Memory(store) as memory:
            memory.conversation(user_id=USER, session_id=session).record(thread)
            memory.embed_pending()
            assert len(memory.history(user_id=USER, session_id=session)) == len(thread)
            turn = start(store, session, thread)
            yield f"{name}, after {count:,} turns", mean(lambda question, turn=turn: turn(question, fork=False))
            if count == THREADS[1] and start is not chain:  # which can't fork
                yield f"{name}, a fork there", mean(lambda question, turn=turn: turn(question, fork=True))
            memory.forget(user_id=USER, session_id=session)


def calls(name, call):
    yield f"{name}, `recall`", mean(lambda query: call("recall", user_id=USER, query=query))
    yield f"{name}, `profile`", mean(lambda _: call("profile", user_id=USER))
    yield f"{name}, `add`", mean(lambda text: call("add", user_id=USER, messages=[{"role": "user", "content": text}]))
    [id] = call("add", user_id=USER, messages=[{"role": "user", "content": QUERY}])
    yield f"{name}, `edit`", mean(lambda text: call("edit", user_id=USER, message_id=id, content=text))


async def over_mcp(store):
    words = ["-m", "rawrag", "mcp", "--store", str(store), "--user", USER]
    command = StdioServerParameters(command=sys.executable, args=words, env=dict(os.environ))
    tools = {"`recall`": ("search", "query"), "`profile`": ("profile", None), "`add`": ("remember", "text")}
    found = []
    async with Client(stdio_client(command)) as client:
        for name, (tool, argument) in tools.items():
            moments = []
            for _ in range(1 + TIMES):
                assert not (await client.call_tool(tool, {argument: next(questions)} if argument else {})).is_error
                moments.append(time.perf_counter())
            found.append((f"MCP, {name}", 1000 * (moments[-1] - moments[0]) / TIMES))
    return found


def measure(store):
    with Memory(store) as memory, served(store) as (url, _):
        yield from calls("Python", lambda name, **arguments: getattr(memory, name)(**arguments))
        yield from calls("HTTP", caller(url))
        yield from turns(store, "HTTP", over_http(url))
    yield from asyncio.run(over_mcp(store))
    starts = {
        "Python": conversation,
        "`create_agent`": agent,
        "`with_memory`": model_with_memory,
        "`ConversationChain`": chain,
        "`SimpleChatEngine`": llamaindex(engine),
        "`FunctionAgent`": llamaindex(workflow),
    }
    for name, start in starts.items():
        yield from turns(store, name, start)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--stores", type=Path, required=True)
    warnings.simplefilter("ignore", DeprecationWarning)
    print_table(parser.parse_args().stores, measure)


if __name__ == "__main__":
    main()
