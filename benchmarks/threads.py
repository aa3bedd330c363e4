"""What a thread of 40 turns costs, with and without a provider's prompt cache, and the time that memory adds.

    python -m benchmarks.threads --data DIR [--beside CHECKOUT]

The history is the first 100,000 tokens of one of RHELM's dense lives. The turns come from that person's later days, one
from each, so every turn changes the subject. The chat model is scripted, and the memory is built anew for each request.
A request's cached part is what it has in common with the start of the request before, in whole messages. `--beside`
runs another checkout's code, such as a release, on the same turns.
"""

import argparse
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from llama_index.core.chat_engine import SimpleChatEngine
from llama_index.core.memory import ChatMemoryBuffer
from sqlalchemy import Pool, event

import langchain_rawrag
import llamaindex_rawrag
from rawrag import Memory
from tests.scripted import ScriptedChatModel, ScriptedLLM, prompt_text

HISTORY_TOKENS, TURNS, CACHED_PRICE = 100_000, 40, 0.1
SYSTEM = "You are a helpful personal assistant."


def material(data, person):
    """The history, and the turns for each size."""
    from benchmarks import histories

    with Memory(":memory:", tokenizer="o200k_base") as memory:
        count = memory.count_tokens

        def clipped(text, tokens):
            words = text.split(" ")
            return " ".join(words[: max(3, len(words) * tokens // max(tokens, count(text)))])

        def turn(day, tokens):
            """A short reply is made up to size from the day's others."""
            question = clipped(day[0]["content"], tokens // 3)
            return question, clipped(" ".join(each["content"] for each in day[1::2]), tokens - count(question))

        days, history, size = iter(histories.read(data, "rhelm")[person].messages.items()), [], 0
        while size < HISTORY_TOKENS:
            session, day = next(days)
            history += [each | {"session_id": session, "created_at": str(each["created_at"])} for each in day]
            size += sum(count(each["content"]) for each in day)
        later = [day for _, day in itertools.islice(days, TURNS)]
        return {"history": history, "turns": {tokens: [turn(day, tokens) for day in later] for tokens in (150, 500)}}


def langchain(store, session):
    model, saver = ScriptedChatModel(), InMemorySaver()

    def built():
        middleware = [langchain_rawrag.RawRAGMiddleware(store, user_id="u1")] if store else []
        agent = create_agent(model, system_prompt=SYSTEM, middleware=middleware, checkpointer=saver)
        return lambda question: agent.invoke({"messages": question}, {"configurable": {"thread_id": session}})

    return model, built


def llamaindex(store, session):
    model, plain = ScriptedLLM(), ChatMemoryBuffer.from_defaults(token_limit=10**6, tokenizer_fn=str.split)

    def built():
        memory = llamaindex_rawrag.RawRAGMemory(store, user_id="u1", session_id=session) if store else plain
        return SimpleChatEngine.from_defaults(llm=model, memory=memory, system_prompt=SYSTEM).chat

    return model, built


def run(framework, store, session, turns, count):
    """The tokens that were sent, those of them that were cached, and the median turn in milliseconds."""
    (model, built), times, sent, cached, before = framework(store, session), [], 0, 0, []
    model.script, model.keep = [reply for _, reply in turns], False
    for question, _ in turns:
        say, started = built(), time.perf_counter()
        say(question)
        times.append(time.perf_counter() - started)
        request = [prompt_text([message]) for message in model.prompts[-1]]
        common = itertools.takewhile(lambda pair: pair[0] == pair[1], zip(before, request, strict=False))
        sent, cached = sent + sum(map(count, request)), cached + sum(count(text) for text, _ in common)
        before = request
    return sent, cached, 1000 * statistics.median(times[2:])


def rows_read(store, turns):
    """By a turn of LlamaIndex's, whose thread is in the store, after so many."""
    session, rows = f"long {turns}", []
    said = [
        {"role": role, "content": f"Invoice {at} is paid."} for at in range(turns) for role in ("user", "assistant")
    ]
    with Memory(store) as memory:
        memory.add(said, user_id="u1", session_id=session)
    _, built = llamaindex(store, session)
    for number in range(3):
        built()(f"Is invoice {number} paid?")

    def count_rows(connection, *_):
        connection.row_factory = lambda _, row: rows.append(row) or row

    event.listen(Pool, "checkout", count_rows)
    built()("Is the last invoice paid?")
    event.remove(Pool, "checkout", count_rows)
    return len(rows)


def measure(given, name):
    with (
        tempfile.TemporaryDirectory() as folder,
        Memory(store := Path(folder, "memory.db"), tokenizer="o200k_base") as memory,
    ):
        memory.add(given["history"], user_id="u1")
        for (tokens, turns), framework in itertools.product(given["turns"].items(), (langchain, llamaindex)):
            *_, without = run(framework, None, "thread", turns, len)
            sent, cached, taken = run(
                framework, store, session := f"{tokens} {framework.__name__}", turns, memory.count_tokens
            )
            memory.forget(user_id="u1", session_id=session)
            cost = sent - cached + CACHED_PRICE * cached
            figures = f"{tokens:>6}{cached / sent:>9.0%}{cost:>12,.0f}{sent:>12,}{taken - without:>8.1f}"
            print(f"{name:<10}{framework.__name__:<12}{figures}")
        print(
            f"{name:<10}rows read by a turn after 20 turns, and after 2,000:",
            *(rows_read(store, n) for n in (20, 2000)),
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--person", type=int, default=2, help="which of RHELM's people")
    parser.add_argument("--beside", type=Path)
    options = parser.parse_args()
    if not options.data:  # in the other checkout
        return measure(json.load(sys.stdin), "beside")
    print(f"{'':<22}{'turn':>6}{'cached':>9}{'with cache':>12}{'without':>12}{'ms':>8}")
    measure(given := material(options.data, options.person), "this")
    if options.beside:
        path = os.pathsep.join(map(str, [options.beside / "core", options.beside]))
        command = [sys.executable, "-P", __file__]
        subprocess.run(command, input=json.dumps(given), text=True, check=True, env=os.environ | {"PYTHONPATH": path})


if __name__ == "__main__":
    main()
