"""What consolidation must leave alone."""

import gc
import types

import pytest
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from llama_index.core.llms import ChatMessage, ChatResponse, MockLLM

import langchain_rawrag
import llamaindex_rawrag
from rawrag import Memory, Policy
from rawrag.consolidator import wording
from rawrag.errors import RawRAGWarning
from rawrag.models.endpoint import Endpoint
from rawrag.store import log
from tests.consolidator.desk import NEW_VPN, USER, VPN, day, live, rows, say
from tests.text.test_secrets import key

DIFFERENT = [
    ("my blood type is O-.", "my blood type is O."),
    ("my blood type is O-.", "my blood type is O+."),
    ("I write C#.", "I write C."),
    ("I live in flat 4A.", "I live in flat 4."),
    ("I live in flat 4a.", "I live in flat 4."),
    ("I have diabetes.", "I may have diabetes."),
    ("I have a dog.", "I have had a dog."),
    ("We cancel the order.", "Should we cancel the order?"),
    ("We cancel the order.", "We cancel the order?"),
    ("I paid the rent.", "I paid the rent again."),
    ("I sell the car.", "If I sell the car."),
    ("the line has 50 Mb.", "the line has 50 MB."),
    ("the password is hunter2!", "the password is hunter2"),
    ("the password is marigold!", "the password is marigold."),
    ("the password is Marigold.", "the password is marigold."),
    ("I love Turkey.", "I love turkey."),
    ("I use .NET.", "I use NET."),
    ("the stack is C++.", "the stack is C."),
    ("the dose is < 5 mg.", "the dose is > 5 mg."),
    ("I still smoke.", "I smoke."),
    ("she has the key.", "he has the key."),
    ("the plan is fine 👍", "the plan is fine 👎"),
    ("the table is user_id.", "the table is user-id."),
    ("there are few options.", "there are a few options."),
    ("I can not go.", "I can never go."),
    ("No, tests are needed.", "No tests are needed."),
    ("for x in y:\n    a()\n    b()", "for x in y:\n    a()\nb()"),
]


@pytest.mark.parametrize("policy", [Policy(), Policy.knowledge_base()])
def test_a_sign_or_a_small_word_keeps_two_texts_apart(store, policy):
    frame = "For the record, and so that the whole team has it in the notes for the next visit: {}"
    pairs = [*DIFFERENT, *(pair[::-1] for pair in DIFFERENT), ("I'm sure that I don't.", "I am sure  that I do not")]
    with Memory(store) as memory:
        for number, pair in enumerate(pairs):
            for on, text in enumerate(pair):
                say(memory, on, frame.format(text), user_id=str(number))
        assert [pairs[int(move.user_id)] for move in memory.consolidate(policy=policy).moves] == pairs[-1:]


def test_a_model_that_merges_them_is_shown_both(memory):
    texts, prompts = [f"For the record and for the team, my blood type is {kind}" for kind in ("O-", "O")], []
    for on, text in enumerate(texts):
        say(memory, on, text)
    memory.consolidate(llm=lambda prompt: prompts.append(prompt) or "O-, and later O.")
    assert len(prompts) == 1 and all(f'{text}"' in prompts[0] for text in texts)


def abandon(memory, ids):
    with memory.writing(USER) as writer:
        places = [record.place for record in log.by_id(writer.connection, USER, ids)]
        log.change(writer.connection, USER, places, abandoned=1)


@pytest.mark.parametrize("policy", [Policy(), Policy.tickets()])
def test_an_abandoned_message_neither_folds_nor_stands_for_another_nor_supersedes_it(store, policy):
    with Memory(store) as memory:
        abandon(memory, say(memory, 0, *VPN))
        say(memory, 1, *VPN)
        abandon(memory, [*say(memory, 2, *VPN), *say(memory, 3, *NEW_VPN), *say(memory, 4, *NEW_VPN)])
        report = memory.consolidate(policy=policy)
        assert (report.examined, report.moves) == (2, [])


def test_nor_is_it_summarised_or_aged_or_in_conflict(memory):
    abandon(memory, say(memory, 0, "The refund window is 30 days. " * 100, role="assistant", agent_id="triage"))
    say(memory, 900, "The refund window is 14 days.", role="assistant", agent_id="escalation")
    before = rows(memory)
    memory.consolidate(policy=Policy.knowledge_base(min_importance=0.2), llm=lambda prompt: "Short.", now=day(900))
    assert rows(memory) == before
    assert memory.conflicts(user_id=USER) == []


def test_nor_if_it_is_abandoned_while_the_model_writes(memory):
    ids = say(memory, 0, "Give him 50 ml. " * 200, role="assistant")
    assert memory.consolidate(llm=lambda prompt: abandon(memory, ids) or "Give him 50 ml.").summaries == 0


@pytest.mark.parametrize(
    "reply",
    [f"<think>{'Let me see. ' * 100}</think>\n\nUse TCP.", "Opened by the template.</think>Use TCP."],
    ids=["whole", "closed-only"],
)
def test_a_models_reasoning_is_no_part_of_its_summary(memory, reply):
    say(memory, 0, *VPN), say(memory, 1, *VPN)
    memory.consolidate(llm=lambda prompt: reply)
    assert live(memory) == ["Use TCP."]


@pytest.mark.parametrize(
    "reply",
    [
        {"content": "When the VPN", "finish_reason": "error"},
        {"content": "When the VPN", "finish_reason": "abort"},
        {"content": "<think>The user wants"},
    ],
)
def test_a_summary_that_broke_off_is_refused(memory, server, reply):
    say(memory, 0, *VPN), say(memory, 1, *VPN)
    server.script = lambda system, prompt: reply
    with pytest.warns(RawRAGWarning, match="no usable answer"):
        assert memory.consolidate(llm=Endpoint(server.url, "model")).llm_failures == 1
    assert live(memory) == [*VPN, *VPN]


def with_langchain(memory, finish_reason):
    reply = AIMessage("Use TCP.", response_metadata={"finish_reason": finish_reason})
    return langchain_rawrag.consolidate(memory, llm=GenericFakeChatModel(messages=iter([reply])))


def with_llamaindex(memory, finish_reason):
    class Scripted(MockLLM):
        def chat(self, messages):
            return ChatResponse(message=ChatMessage("Use TCP."), raw={"choices": [{"finish_reason": finish_reason}]})

    return llamaindex_rawrag.consolidate(memory, llm=Scripted())


@pytest.mark.parametrize("consolidate", [with_langchain, with_llamaindex])
def test_so_is_one_from_a_frameworks_model(memory, consolidate):
    say(memory, 0, *VPN), say(memory, 1, *VPN)
    for finish_reason in ("error", "MAX_TOKENS"):
        with pytest.warns(RawRAGWarning, match="no usable answer"):
            assert consolidate(memory, finish_reason).summaries == 0
    assert consolidate(memory, "stop").summaries == 1


def test_no_secret_is_sent_to_the_model(memory):
    token, prompts = key("GitHub, classic"), []
    for agent_id, days in ("triage", 30), ("triage", 30), ("escalation", 14):
        say(memory, 0, f"The token {token} lasts {days} days.", role="assistant", agent_id=agent_id)
    memory.conflicts(user_id=USER, llm=lambda prompt: prompts.append(prompt) or "Yes.")
    memory.consolidate(llm=lambda prompt: prompts.append(prompt) or "It lasts 30 days.")
    assert len(prompts) == 2 and token not in "".join(prompts)


def test_reading_a_text_keeps_none_of_its_words(memory):
    say(memory, 0, "My word is Quixotrel.", "Noted."), say(memory, 1, "My word is Quixotrel.", "Noted.")
    memory.consolidate(policy=Policy.tickets())
    memory.forget(user_id=USER)
    # Whatever the module's own values lead to, short of other modules and of code.
    held, seen = list(vars(wording).values()), set()
    while held:
        each = held.pop()
        if id(each) not in seen and not isinstance(each, types.ModuleType | types.FunctionType | type):
            seen.add(id(each))
            assert not (isinstance(each, str) and "quixotrel" in each.lower())
            held += gc.get_referents(each)
