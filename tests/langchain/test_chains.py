"""RawRAGMemory in chains, and the retriever and tools by themselves."""

from operator import itemgetter

import pytest
from langchain_classic.agents import AgentExecutor, create_tool_calling_agent
from langchain_classic.chains import ConversationalRetrievalChain, ConversationChain
from langchain_core.chat_history import InMemoryChatMessageHistory
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.tools import tool
from langchain_tests.integration_tests import RetrieversIntegrationTests, ToolsIntegrationTests
from langchain_tests.unit_tests import ToolsUnitTests
from langgraph.graph import START, MessagesState, StateGraph

from langchain_rawrag import RawRAGMemory, RawRAGRetriever, memory_tools
from rawrag import Memory
from rawrag.errors import InputError
from tests.scripted import Call, prompt_text

pytestmark = pytest.mark.filterwarnings("ignore::langchain_core._api.LangChainDeprecationWarning")

AGENT_PROMPT = ChatPromptTemplate(
    [("placeholder", "{chat_history}"), ("human", "{input}"), ("placeholder", "{agent_scratchpad}")]
)


@tool
def weather(city: str) -> str:
    """Looks outside."""
    return f"Rain in {city}."


@pytest.fixture
def remembering(path):
    return lambda **options: RawRAGMemory(**{"store": path, "user_id": "u1", "session_id": "s1"} | options)


@pytest.fixture
def executor(model, remembering):
    def build(tools):
        memory = remembering(memory_key="chat_history", return_messages=True)
        agent = create_tool_calling_agent(model, tools, AGENT_PROMPT)
        return AgentExecutor(agent=agent, tools=tools, memory=memory, return_intermediate_steps=True)

    return build


async def test_conversation_chain(model, remembering, coffee, said, unblocked):
    ConversationChain(llm=model, memory=remembering(ai_prefix="Bot")).invoke("My name is {Ann}.")
    with unblocked():
        await ConversationChain(llm=model, memory=remembering(ai_prefix="Bot")).ainvoke("Order my coffee")
    assert f"{coffee}\n</memory>\nHuman: " in model.prompts[1][0].content
    assert "Human: My name is {Ann}.\nBot: OK.\n" in model.prompts[1][0].content
    assert [text for _, text in said(session_id="s1")] == ["My name is {Ann}.", "OK.", "Order my coffee", "OK."]


@pytest.mark.parametrize("streaming", [False, True])
def test_agent_executor(model, executor, coffee, said, streaming):
    model.script = [Call("weather", {"city": "Oslo"}), "Stay in."]
    agent, question = executor([weather]), {"input": "Coffee outside?"}
    list(agent.stream(question)) if streaming else agent.invoke(question)
    assert coffee in prompt_text(model.prompts[0])
    assert said(session_id="s1") == [
        ("user", "Coffee outside?"),
        ("tool_call", 'weather({"city": "Oslo"})'),
        ("tool", "Rain in Oslo."),
        ("assistant", "Stay in."),
    ]
    agent.invoke({"input": "Thanks"})
    assert [message.content for message in model.prompts[-1][1:3]] == ["Coffee outside?", "Stay in."]


@pytest.mark.parametrize("steps", [True, False])
def test_agent_executor_forgets_on_request(model, executor, path, on_disk, forget_first_result, steps):
    agent = executor(memory_tools(path, user_id="u1"))
    agent.return_intermediate_steps = steps
    model.script = ["Noted: zebra4417.", Call("search_memory", {"query": "zebra4417"}), forget_first_result]
    for text in ("My locker code is zebra4417.", "Forget zebra4417.", "What is my locker code?"):
        agent.invoke({"input": text})
    assert "zebra" not in prompt_text(model.prompts[-1])
    assert not on_disk("zebra")
    assert agent.memory.buffer_as_str == "Human: What is my locker code?\nAI: OK."


def test_conversational_retrieval_chain(model, remembering, path, coffee, said):
    memory = remembering(memory_key="chat_history", return_messages=True)
    chain = ConversationalRetrievalChain.from_llm(
        model, RawRAGRetriever(store=path, user_id="u1", k=2), memory=memory, return_source_documents=True
    )
    model.script = ["How do I take my coffee?", "Black."]
    result = chain.invoke({"question": "How do I like coffee?"})
    assert coffee in model.prompts[0][0].content
    assert result["source_documents"][0].page_content == coffee
    assert said(session_id="s1") == [("user", "How do I like coffee?"), ("assistant", "Black.")]


def test_clear_outlasts_a_restart_and_erases_nothing(remembering, said):
    remembering().save_context({"input": "My locker code is 4417.", "history": "ignored"}, {"response": "Noted."})
    remembering().clear()
    assert remembering().load_memory_variables({}) == {"history": ""}
    assert remembering().load_memory_variables({"input": "locker code"})["history"].startswith("<memory>")
    assert len(said()) == 2


def test_the_arguments_of_the_old_memories(remembering, said, model):
    old = InMemoryChatMessageHistory(messages=[HumanMessage("One"), AIMessage("1")])
    remembering(chat_memory=old, llm=model).save_context({"input": "Two"}, {"output": "2"})
    assert remembering(chat_memory=old).buffer == "Human: One\nAI: 1\nHuman: Two\nAI: 2"
    assert remembering(k=1).load_memory_variables({}) == {"history": "Human: Two\nAI: 2"}
    assert len(said()) == 4


def test_keys_that_cannot_be_told_apart_name_the_option(remembering, said):
    with pytest.raises(InputError, match="input_key"):
        remembering().save_context({"topic": "tea", "tone": "dry"}, {"text": "A poem"})
    with pytest.raises(InputError, match="output_key"):
        remembering().save_context({"topic": "tea"}, {"poem": "A poem", "title": "Tea"})
    remembering(input_key="topic", output_key="poem").save_context({"topic": "tea", "tone": "dry"}, {"poem": ["A", 1]})
    assert said() == [("user", "tea"), ("assistant", "['A', 1]")]


def test_the_retriever_in_lcel_takes_its_user_from_the_run(path, model, coffee):
    prompt = ChatPromptTemplate([("human", "{past}\n{question}")])
    chain = {"past": itemgetter("question") | RawRAGRetriever(store=path), "question": itemgetter("question")} | prompt
    for user_id, found in (("u1", True), ("u2", False)):
        value = chain.invoke({"question": "Order my coffee"}, {"configurable": {"user_id": user_id}})
        assert (coffee in value.to_string()) == found
    with pytest.raises(InputError, match="names no user"):
        chain.invoke({"question": "Order my coffee"})


async def test_the_retriever_in_a_graph(path, coffee, unblocked):
    retriever = RawRAGRetriever(store=path, session_id="earlier")

    async def recall(state):
        return {"messages": [AIMessage(each.page_content) for each in await retriever.ainvoke("coffee")]}

    graph = StateGraph(MessagesState).add_node(recall).add_edge(START, "recall").compile()
    with unblocked():
        assert (await graph.ainvoke({"messages": []}, context={"user_id": "u1"}))["messages"][0].content == coffee
    assert retriever.invoke("coffee", user_id="u1", session_id="another") == []


def test_the_model_cannot_choose_the_user(path, coffee):
    search, forget = memory_tools(path, user_id="u2")
    assert (list(search.args), list(forget.args)) == (["query"], ["ids"])
    assert search.invoke({"query": "coffee", "user_id": "u1"}) == "Nothing found."


@pytest.fixture(scope="module")
def teas():
    with Memory(":memory:") as memory:
        for kind in ("green", "black", "white", "mint", "oolong"):
            memory.add([{"role": "user", "content": f"I like {kind} tea."}], user_id="u1", session_id=kind)
        yield memory


class WithTeas:
    @pytest.fixture(autouse=True)
    def _store(self, teas):
        self.store = teas


class TestRetriever(WithTeas, RetrieversIntegrationTests):
    retriever_constructor = RawRAGRetriever
    retriever_query_example = "Which tea do I like?"

    @property
    def retriever_constructor_params(self):
        return {"store": self.store, "user_id": "u1"}


class SearchTool(WithTeas):
    tool_invoke_params_example = property(lambda self: {"query": "tea"})
    tool_constructor = property(lambda self: memory_tools(self.store, user_id="u1")[0])


class ForgetTool(WithTeas):
    tool_invoke_params_example = property(lambda self: {"ids": ["m1-000000"]})
    tool_constructor = property(lambda self: memory_tools(self.store, user_id="u1")[1])


class TestSearchUnit(SearchTool, ToolsUnitTests):
    pass


class TestSearchIntegration(SearchTool, ToolsIntegrationTests):
    pass


class TestForgetUnit(ForgetTool, ToolsUnitTests):
    pass


class TestForgetIntegration(ForgetTool, ToolsIntegrationTests):
    pass
