import json
from datetime import UTC, datetime

import pytest

from tests.transfer.exports import NOON, ROOT, chatgpt, claude_message, lines, node, said


def test_chatgpt_keeps_ids_dates_and_sessions(bring, memory):
    bring([chatgpt("c", node("user", "Hello", time=NOON + 0.5), node("assistant", "Hi", time=None))])
    first, second = memory.history(user_id="u")
    assert (first.id, first.role, first.session_id, first.metadata) == ("c-0", "user", "c", {"title": "A chat"})
    assert first.created_at == second.created_at == datetime.fromtimestamp(NOON + 0.5, UTC)


@pytest.mark.parametrize(("current", "shown"), [("c-1", "first try"), (None, "second try"), ("gone", "second try")])
def test_chatgpt_follows_the_current_branch_or_the_newest(bring, texts, current, shown):
    chat = chatgpt("c", node("user", "Q"), node("assistant", "first try"), current_node=current)
    retry = {"retry": {"parent": "c-0", "message": node("assistant", "second try", time=NOON + 9)}}
    summary = bring({"version": 1, "conversations": [chat | {"mapping": retry | chat["mapping"]}]})
    assert texts() == ["Q", shown]
    assert summary.skipped == {"replaced by an edit or a retry": 1}


def test_chatgpt_counts_all_that_it_leaves_out(bring, texts):
    speech = {"content_type": "audio_transcription", "text": "spoken"}
    messages = [
        node("system", "secret", metadata={"is_visually_hidden_from_conversation": True}),
        node("user", {"content_type": "image_asset_pointer"}, "typed", speech, kind="multimodal_text"),
        node("assistant", "secret", kind="thoughts"),
        node("user", "secret", kind="user_editable_context"),
        node("assistant", "secret", kind="hologram"),
        node("assistant", "secret", recipient="python"),
        node("tool", "42", kind="execution_output"),
        node("assistant", ""),
        node("assistant", "Cited\ue200cite\ue202turn0\ue201 twice【1†source】, in 【brackets】."),
    ]
    summary = bring([chatgpt("c", *messages), chatgpt("d", node("user", "secret"), is_do_not_remember=True)])
    assert texts() == ["typed\nspoken", "42", "Cited twice, in 【brackets】."]
    assert summary.stored + summary.skipped.total() == len(messages) + 1
    assert (len(summary.skipped), summary.left_out.total()) == (6, 1)


def test_a_loop_of_parents_ends(bring, texts):
    chat = chatgpt("c", node("user", "a"), node("assistant", "b"))
    chat["mapping"]["c-0"]["parent"] = "c-1"
    bring([chat])
    assert texts() == ["a", "b"]


def test_a_branched_chat_adds_only_its_own_messages(bring, texts):
    chat = chatgpt("c", node("user", "shared"))
    branched = chatgpt("c", node("user", "shared"), node("assistant", "own")) | {"id": "d"}
    assert bring([chat, branched]).already_stored == 1
    assert texts() == ["shared", "own"]


def test_claude_walks_from_the_newest_leaf(bring, memory):
    thought = [{"type": "thinking", "thinking": "secret"}, {"type": "injected_prompt_block", "text": "secret"}]
    messages = [
        claude_message("new", "assistant", "", 3, parent_message_uuid="q")
        | {"content": [*thought, {"type": "text", "text": "new answer"}], "text": "secret new answer"},
        claude_message("q", "human", "Q", 1, parent_message_uuid=ROOT, attachments=[{"extracted_content": "a file"}]),
        claude_message("old", "assistant", "old answer", 2, parent_message_uuid="q"),
    ]
    bring([{"uuid": "empty", "chat_messages": []}, {"uuid": "c", "name": "", "chat_messages": messages}])
    found = [(message.role, message.content, message.created_at.minute) for message in memory.history(user_id="u")]
    assert found == [("attachment", "a file", 1), ("user", "Q", 1), ("assistant", "new answer", 3)]


def test_claude_without_parents_or_blocks(bring, texts):
    only_thought = {"content": [{"type": "thinking", "thinking": "secret"}], "text": "secret"}
    messages = [
        claude_message("a", "human", "") | {"content": [], "text": "one"},
        claude_message("b", "assistant", "") | only_thought,
        claude_message("c", "assistant", "two"),
    ]
    assert bring([{"uuid": "c", "chat_messages": messages}]).skipped == {"without text": 1}
    assert texts() == ["one", "two"]


def test_langchain(bring, memory):
    from langchain_core.messages import AIMessageChunk, ChatMessage, HumanMessage, ToolMessage, messages_to_dict

    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    messages = [
        HumanMessage([{"type": "text", "text": "look"}, image], id="h", name="ada"),
        AIMessageChunk("a cat"),
        ToolMessage("42", tool_call_id="t"),
        ChatMessage(role="critic", content="hm"),
    ]
    bring(messages_to_dict(messages))
    history = memory.history(user_id="u")
    assert [message.role for message in history] == ["user", "assistant", "tool", "critic"]
    assert (history[0].id, history[0].name, history[0].content) == ("h", "ada", "look")


@pytest.mark.parametrize("encode", [lambda store: store, json.dumps])
def test_llamaindex(bring, memory, encode):
    from llama_index.core.base.llms.types import ChatMessage, TextBlock, ThinkingBlock
    from llama_index.core.storage.chat_store import SimpleChatStore

    reply = ChatMessage(role="assistant", blocks=[ThinkingBlock(content="secret"), TextBlock(text="b")])
    chats = {"one": [ChatMessage(role="user", content="a").model_dump(), reply.model_dump()], "two": said("a")}
    store = {"store": chats, "class_name": "SimpleChatStore"}
    assert SimpleChatStore.model_validate(store).get_messages("one")[1] == reply
    bring(encode(store))
    found = [(message.session_id, message.content) for message in memory.history(user_id="u")]
    assert found == [("one", "a"), ("one", "b"), ("two", "a")]


@pytest.mark.parametrize("date", ["2023-11-14T22:13:20Z", "2023-11-15T07:13:20+09:00", NOON, NOON * 1000])
@pytest.mark.parametrize("key", ["created_at", "timestamp"])
def test_plain_dates(bring, memory, key, date):
    summary = bring(lines(said("a", conversation_id=7, mood="fine", **{key: date})))
    [message] = memory.history(user_id="u")
    assert (message.created_at.timestamp(), message.session_id) == (NOON, "7")
    assert (summary.undated, summary.left_out) == (0, {"unknown fields": 1})


def test_plain_roles(bring, memory):
    bring([{"role": role, "content": "a"} for role in (" User ", "Human", "model", "critic")])
    assert [message.role for message in memory.history(user_id="u")] == ["user", "user", "assistant", "critic"]


def test_conversations_of_plain_messages(bring, memory):
    chats = [{"id": "named", "created_at": NOON, "messages": said("a", "b")}, *[{"messages": said("Hi", "b")}] * 2]
    assert (bring(lines(chats)).undated, bring(lines(chats)).already_stored) == (4, 6)
    sessions = memory.sessions(user_id="u")
    assert (len(sessions), sessions[0]) == (3, "named")
