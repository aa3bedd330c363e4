"""Fixtures for the tests of conversations and drop-ins."""

import json
from pathlib import Path

import pytest
from blockbuster import blockbuster_ctx

from tests.scripted import Call, ScriptedChatModel, ScriptedLLM


@pytest.fixture
def model():
    return ScriptedChatModel()


@pytest.fixture
def llm():
    return ScriptedLLM()


@pytest.fixture
def said(memory):
    """What the store holds of a user, as (role, content)."""
    return lambda user_id="u1", **where: [
        (each.role, each.content) for each in memory.history(user_id=user_id, **where)
    ]


@pytest.fixture
def coffee(memory):
    """A fact from an earlier session."""
    fact = "I take my coffee black, with no sugar."
    memory.add([{"role": "user", "content": fact}], user_id="u1", session_id="earlier")
    return fact


@pytest.fixture
def on_disk(path):
    """Whether any file of the store holds the word."""
    return lambda word: any(word.encode() in file.read_bytes() for file in Path(path).parent.glob(f"{path.name}*"))


@pytest.fixture
def forget_first_result():
    """A scripted reply that passes the search tool's best id to the forget tool."""

    def reply(messages):
        best = json.loads(messages[-1].content.removeprefix("Observation: ").splitlines()[0])
        return Call("forget_memory", {"ids": [best["id"]]})

    return reply


@pytest.fixture
def unblocked():
    """A context in which rawrag's blocking the event loop raises."""
    return lambda: blockbuster_ctx(["rawrag", "langchain_rawrag", "llamaindex_rawrag"])
