"""The time that a drop-in adds to a turn, beside each framework's own vector memory.

    python -m benchmarks.turns --data DIR

The chat model is scripted. The history is a BEAM chat, and the turns are BEAM's questions with short replies. What a
memory adds is the median turn with it, less the median turn of the same consumer without it. The frameworks'
memories keep their vectors in RAM and get the same embedding model through sentence-transformers, as their
integrations do; rawrag writes to a SQLite file.
"""

import argparse
import asyncio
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
from rawrag import Memory
from rawrag.text.tokens import DEFAULT_ENCODING, exact_counter
from tests.scripted import Call, ScriptedChatModel, ScriptedLLM

WARM_UP = 5
TURNS_IN_A_SESSION = 10
RESULTS = 4  # for the vector memories: LangChain's default


def median_ms(turn, questions):
    """`turn` takes a question and a session's name."""
    times = []
    for number, question in enumerate(questions):
        started = time.perf_counter()
        turn(question, f"{id(turn)}-{number // TURNS_IN_A_SESSION}")
        times.append(time.perf_counter() - started)
    return 1000 * statistics.median(times[WARM_UP:])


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

    with tempfile.TemporaryDirectory() as folder, Memory(store := Path(folder, "memory.db")) as memory:
        *others, case = histories.read(options.data, "beam")
        messages = histories.in_order(case)
        questions = [question.text for each in others for question in each.questions][: WARM_UP + 100]
        memory.add(messages, user_id="u1")
        tokens = sum(map(exact_counter(DEFAULT_ENCODING), (message["content"] for message in messages)))

        def for_chains(session):
            return langchain_rawrag.RawRAGMemory(store, user_id="u1", session_id=session)

        def for_engines(session):
            return llamaindex_rawrag.RawRAGMemory(store, user_id="u1", session_id=session)

        bare = {
            agent: [],
            chain: kept(lambda _: ConversationBufferWindowMemory(k=0)),
            engine: lambda _: ChatMemoryBuffer.from_defaults(tokenizer_fn=str.split),
        }
        without = {consumer: median_ms(consumer(nothing), questions) for consumer, nothing in bare.items()}

        def report(name, consumer, given):
            added = median_ms(consumer(given), questions) - without[consumer]
            memory.forget(user_id="u1", message_ids=[each.id for each in memory.history(user_id="u1")[len(messages) :]])
            print(f"{name:<62}{added:7.1f} ms")

        print(f"Added to a turn over {tokens:,} tokens of history, at the median of 100")
        report("create_agent, RawRAGMiddleware", agent, [langchain_rawrag.RawRAGMiddleware(store, user_id="u1")])
        report("ConversationChain, RawRAGMemory", chain, kept(for_chains))
        report("ConversationChain, RawRAGMemory built for each request", chain, for_chains)
        report("SimpleChatEngine, RawRAGMemory", engine, kept(for_engines))
        report("SimpleChatEngine, RawRAGMemory built for each request", engine, for_engines)
        seconds = huge_result_seconds(
            store, memory.count_tokens, (each["content"] for each in histories.in_order(others[0]))
        )
        if not options.alone:
            of_langchain, of_llamaindex = own_vector_memories(messages)
            report("ConversationChain, LangChain's VectorStoreRetrieverMemory", chain, lambda _: of_langchain)
            report("SimpleChatEngine, LlamaIndex's VectorMemory", engine, lambda _: of_llamaindex)
        print("Added by a 50,000-token tool result: create_agent {:.2f} s, FunctionAgent {:.2f} s".format(*seconds))


if __name__ == "__main__":
    main()
