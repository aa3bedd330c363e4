"""The time that a drop-in adds to a turn, beside each framework's own vector memory.

    python -m benchmarks.turns

The chat model is scripted and the history is made up. What a memory adds is the median turn with it, less the median
turn of the same consumer without it. The frameworks' memories keep their vectors in RAM and get the same embedding
model through sentence-transformers, as their integrations do; rawrag writes to a SQLite file.
"""

import argparse
import asyncio
import random
import statistics
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any

from langchain.agents import create_agent
from langchain_classic.chains import ConversationChain
from langchain_classic.memory import ConversationBufferWindowMemory, VectorStoreRetrieverMemory
from langchain_core.embeddings import Embeddings
from langchain_core.vectorstores import InMemoryVectorStore
from langgraph.checkpoint.memory import InMemorySaver
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.chat_engine import SimpleChatEngine
from llama_index.core.embeddings import BaseEmbedding
from llama_index.core.llms import ChatMessage
from llama_index.core.memory import ChatMemoryBuffer, VectorMemory

import langchain_rawrag
import llamaindex_rawrag
from rawrag import Memory, models
from tests.scripted import Call, ScriptedChatModel, ScriptedLLM

WARM_UP = 5
TURNS_IN_A_SESSION = 10
PEOPLE = ["my sister", "the plumber", "our manager", "a neighbour", "the dentist", "my coach", "the landlord"]
DEEDS = ["booked", "cancelled", "repaired", "recommended", "paid for", "asked about", "forgot", "moved"]
THINGS = ["the train to Leeds", "a pottery class", "the boiler", "a lunch order", "the tax return", "a new bicycle"]


def sentences(chance, count):
    return " ".join(
        f"On day {chance.randrange(365)}, {chance.choice(PEOPLE)} {chance.choice(DEEDS)} {chance.choice(THINGS)}."
        for _ in range(count)
    )


def history(tokens, count):
    chance, exchanges = random.Random(0), []
    while tokens > 0:
        exchanges.append((sentences(chance, 2), sentences(chance, 8)))
        tokens -= sum(map(count, exchanges[-1]))
    return exchanges


def median_ms(turn, turns):
    """`turn` takes a question and a session's name."""
    chance, times = random.Random(1), []
    for number in range(WARM_UP + turns):
        question = f"Who {chance.choice(DEEDS)} {chance.choice(THINGS)} on day {chance.randrange(365)}?"
        started = time.perf_counter()
        turn(question, f"{id(turn)}-{number // TURNS_IN_A_SESSION}")
        times.append(time.perf_counter() - started)
    return 1000 * statistics.median(times[WARM_UP:])


def replies():
    """The same short answer, for as many turns as it takes."""
    return {"script": ["That was your sister, as you told me in the spring."] * 10_000, "keep": False}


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


class LangChainEmbeddings(Embeddings):
    def __init__(self, model):
        self.model = model

    def embed_documents(self, texts):
        return [vector.tolist() for vector in self.model.embed_documents(texts)]

    def embed_query(self, text):
        return self.model.embed_query(text).tolist()


class LlamaIndexEmbedding(BaseEmbedding):
    embeddings: Any

    def _get_text_embedding(self, text):
        return self.embeddings.embed_documents([text])[0]

    def _get_query_embedding(self, query):
        return self.embeddings.embed_query(query)

    async def _aget_query_embedding(self, query):
        return self._get_query_embedding(query)


class AskedVectorMemory(VectorMemory):
    """SimpleChatEngine doesn't pass the question to `get`, and a VectorMemory searches only if it is given one."""

    question: str = ""

    def put(self, message):
        self.question = message.content
        super().put(message)

    def get(self, input=None, **kwargs):
        return super().get(input or self.question)


def own_vector_memories(exchanges):
    """Filled by the quick int8 model, since filling isn't what is timed."""
    from rawrag.models.reference import TorchEmbedder

    embeddings = LangChainEmbeddings(models.load_embedder("default"))
    vectors = InMemoryVectorStore(embeddings)
    vectors.add_texts([f"input: {question}\nresponse: {answer}" for question, answer in exchanges])
    of_llamaindex = AskedVectorMemory.from_defaults(
        embed_model=LlamaIndexEmbedding(embeddings=embeddings), retriever_kwargs={"similarity_top_k": 4}
    )
    for question, answer in exchanges:
        of_llamaindex.put_messages([ChatMessage(question), ChatMessage(answer, role="assistant")])
    embeddings.model = TorchEmbedder(models.DEFAULT_EMBEDDER)
    return VectorStoreRetrieverMemory(retriever=vectors.as_retriever()), of_llamaindex


def huge_result_seconds(store, count):
    """For LangChain's agent and for LlamaIndex's."""
    chance, log = random.Random(2), ""
    while count(log) < 50_000:
        log += sentences(chance, 200) + "\n"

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
    parser.add_argument("--tokens", type=int, default=100_000, help="the size of the history")
    parser.add_argument("--turns", type=int, default=100)
    parser.add_argument("--alone", action="store_true", help="leave out the frameworks' vector memories, and torch")
    options = parser.parse_args()
    warnings.simplefilter("ignore", DeprecationWarning)

    with tempfile.TemporaryDirectory() as folder, Memory(store := Path(folder, "memory.db")) as memory:
        exchanges = history(options.tokens, memory.count_tokens)
        rows = [
            {"role": role, "content": text, "session_id": f"old {number // TURNS_IN_A_SESSION}"}
            for number, exchange in enumerate(exchanges)
            for role, text in zip(("user", "assistant"), exchange, strict=True)
        ]
        memory.add(rows, user_id="u1")

        def for_chains(session):
            return langchain_rawrag.RawRAGMemory(store, user_id="u1", session_id=session)

        def for_engines(session):
            return llamaindex_rawrag.RawRAGMemory(store, user_id="u1", session_id=session)

        bare = {
            agent: [],
            chain: kept(lambda _: ConversationBufferWindowMemory(k=0)),
            engine: lambda _: ChatMemoryBuffer.from_defaults(tokenizer_fn=str.split),
        }
        without = {consumer: median_ms(consumer(nothing), options.turns) for consumer, nothing in bare.items()}

        def report(name, consumer, given):
            added = median_ms(consumer(given), options.turns) - without[consumer]
            print(f"{name:<62}{added:7.1f} ms")

        print(f"Added to a turn over {options.tokens:,} tokens of history, at the median of {options.turns}")
        report("create_agent, RawRAGMiddleware", agent, [langchain_rawrag.RawRAGMiddleware(store, user_id="u1")])
        report("ConversationChain, RawRAGMemory", chain, kept(for_chains))
        report("ConversationChain, RawRAGMemory built for each request", chain, for_chains)
        report("SimpleChatEngine, RawRAGMemory", engine, kept(for_engines))
        report("SimpleChatEngine, RawRAGMemory built for each request", engine, for_engines)
        seconds = huge_result_seconds(store, memory.count_tokens)
        if not options.alone:
            of_langchain, of_llamaindex = own_vector_memories(exchanges)
            report("ConversationChain, LangChain's VectorStoreRetrieverMemory", chain, lambda _: of_langchain)
            report("SimpleChatEngine, LlamaIndex's VectorMemory", engine, lambda _: of_llamaindex)
        print("Added by a 50,000-token tool result: create_agent {:.2f} s, FunctionAgent {:.2f} s".format(*seconds))


if __name__ == "__main__":
    main()
