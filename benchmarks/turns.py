"""The time that a drop-in adds to a turn, beside each framework's own vector memory.

    python -m benchmarks.turns --data DIR

The chat model is scripted. The history is a BEAM chat, and the turns are BEAM's questions with short replies. What a
memory adds is the median turn with it, less the median turn of the same consumer without it. The frameworks'
memories keep their vectors in RAM and get the same embedding model through sentence-transformers, as their
integrations do; rawrag writes to a SQLite file.
"""

import argparse
import asyncio
import itertools
import shutil
import statistics
import tempfile
import time
import warnings
from pathlib import Path

from langchain.agents import create_agent
from langchain_classic.chains import ConversationChain
from langchain_classic.memory import ConversationBufferWindowMemory
from langgraph.checkpoint.memory import InMemorySaver
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.chat_engine import SimpleChatEngine
from llama_index.core.llms import ChatMessage
from llama_index.core.memory import ChatMemoryBuffer, VectorMemory

import langchain_rawrag
import llamaindex_rawrag
from benchmarks import histories
from benchmarks.growth import timed
from rawrag import Memory
from rawrag.text.tokens import DEFAULT_ENCODING, exact_counter
from tests.scripted import Call, ScriptedChatModel, ScriptedLLM

WARM_UP = 5
TURNS_IN_A_SESSION = 10
RESULTS = 4  # for the vector memories: LangChain's default


def medians(turns, questions):
    """Each turn takes a question and a session's name. They take a session each in turn, to meet the same load."""
    times = {name: [] for name in turns}
    for first in range(0, len(questions), TURNS_IN_A_SESSION):
        for number, (name, turn) in enumerate(turns.items()):
            # The spaces keep the tagger from knowing a question by another's turn.
            asked = (question + " " * number for question in questions[first : first + TURNS_IN_A_SESSION])
            times[name] += [timed(turn, question, f"{id(turn)}-{first}") for question in asked]
    return {name: statistics.median(each[WARM_UP:]) for name, each in times.items()}


def replies():
    script = [f"You told me on day {day} that it would take about {day % 9 + 2} weeks." for day in range(1000)]
    return {"script": script, "keep": False}


def agent(middleware):
    """Compiling a graph is left out: LangChain's agents are built once, and serve every user."""
    built = create_agent(ScriptedChatModel(**replies()), middleware=middleware, checkpointer=InMemorySaver())
    return lambda question, session: built.invoke({"messages": question}, {"configurable": {"thread_id": session}})


def chain(memory_for):
    model = ScriptedChatModel(**replies())
    return lambda question, session: ConversationChain(llm=model, memory=memory_for(session)).invoke(question)


def engine(memory_for):
    llm = ScriptedLLM(**replies())
    return lambda question, session: SimpleChatEngine.from_defaults(llm=llm, memory=memory_for(session)).chat(question)


def kept(build):
    """One memory object for each session, where the plain `build` makes one for each request."""
    memories = {}
    return lambda session: memories.get(session) or memories.setdefault(session, build(session))


class AskedVectorMemory(VectorMemory):
    """SimpleChatEngine doesn't pass the question to `get`, and a VectorMemory searches only if it is given one."""

    question: str = ""

    def put(self, message):
        self.question = message.content
        super().put(message)

    def get(self, input=None, **kwargs):
        return super().get(input or self.question)


def own_vector_memories(messages):
    from benchmarks.systems import langchain_memory, llamaindex_memory  # which import torch

    of_langchain = langchain_memory.vector_memory(langchain_memory.Model(), RESULTS)
    of_llamaindex = AskedVectorMemory.from_defaults(
        embed_model=llamaindex_memory.Model(), retriever_kwargs={"similarity_top_k": RESULTS}
    )
    for question, answer in zip(messages[::2], messages[1::2], strict=False):
        of_langchain.save_context({"input": question["content"]}, {"response": answer["content"]})
        of_llamaindex.put_messages([ChatMessage(question["content"]), ChatMessage(answer["content"], role="assistant")])
    return of_langchain, of_llamaindex


def huge_result_seconds(store, count, texts):
    """For LangChain's agent and for LlamaIndex's."""
    log = ""
    while count(log) < 50_000:
        log += f"{next(texts)}\n"

    def read_log() -> str:
        """Gives the log."""
        return log

    def langchain(*middleware):
        built = create_agent(ScriptedChatModel(script=[Call("read_log", {})]), [read_log], middleware=middleware)
        started = time.perf_counter()
        built.invoke({"messages": "Read the log"})
        return time.perf_counter() - started

    async def llamaindex(memory):
        built = FunctionAgent(llm=ScriptedLLM(script=[Call("read_log", {})]), tools=[read_log])
        started = time.perf_counter()
        await built.run("Read the log", memory=memory)
        return time.perf_counter() - started

    bare = [ChatMemoryBuffer.from_defaults(tokenizer_fn=str.split) for _ in range(2)]
    return (
        langchain(langchain_rawrag.RawRAGMiddleware(store, user_id="u1")) - min(langchain(), langchain()),
        asyncio.run(llamaindex(llamaindex_rawrag.RawRAGMemory(store, user_id="u1")))
        - min(asyncio.run(llamaindex(memory)) for memory in bare),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--alone", action="store_true", help="leave out the frameworks' vector memories, and torch")
    options = parser.parse_args()
    warnings.simplefilter("ignore", DeprecationWarning)

    *others, case = histories.read(options.data, "beam")
    messages = histories.in_order(case)
    questions = [question.text for each in others for question in each.questions][: WARM_UP + 100]
    tokens = sum(map(exact_counter(DEFAULT_ENCODING), (message["content"] for message in messages)))
    with tempfile.TemporaryDirectory() as folder:
        with Memory(original := Path(folder, "memory.db")) as memory:
            memory.add(messages, user_id="u1")
        copies = (shutil.copy(original, Path(folder, f"{number}.db")) for number in itertools.count())

        def ours(package):
            store = next(copies)
            return lambda session: package.RawRAGMemory(store, user_id="u1", session_id=session)

        given = {
            (agent, None): [],
            (agent, "RawRAGMiddleware"): [langchain_rawrag.RawRAGMiddleware(next(copies), user_id="u1")],
            (chain, None): kept(lambda _: ConversationBufferWindowMemory(k=0)),
            (chain, "RawRAGMemory"): kept(ours(langchain_rawrag)),
            (chain, "RawRAGMemory built for each request"): ours(langchain_rawrag),
            (engine, None): lambda _: ChatMemoryBuffer.from_defaults(tokenizer_fn=str.split),
            (engine, "RawRAGMemory"): kept(ours(llamaindex_rawrag)),
            (engine, "RawRAGMemory built for each request"): ours(llamaindex_rawrag),
        }
        if not options.alone:
            of_langchain, of_llamaindex = own_vector_memories(messages)
            given[chain, "LangChain's VectorStoreRetrieverMemory"] = lambda _: of_langchain
            given[engine, "LlamaIndex's VectorMemory"] = lambda _: of_llamaindex
        found = medians({(consumer, name): consumer(each) for (consumer, name), each in given.items()}, questions)
        print(f"Added to a turn over {tokens:,} tokens of history, at the median of 100")
        for (consumer, name), median in found.items():
            if name:
                print(f"{consumer.__name__:<8}{name:<42}{median - found[consumer, None]:7.1f} ms")
        texts = (each["content"] for each in histories.in_order(others[0]))
        seconds = huge_result_seconds(original, exact_counter(DEFAULT_ENCODING), texts)
        print("Added by a 50,000-token tool result: create_agent {:.2f} s, FunctionAgent {:.2f} s".format(*seconds))


if __name__ == "__main__":
    main()
