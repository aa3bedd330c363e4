"""What real exports of ChatGPT and Claude hold."""

import json

import pytest

from rawrag.errors import InputError
from rawrag.transfer import import_file
from tests.transfer.exports import (
    NOON,
    chatgpt,
    claude_message,
    custom_instructions,
    entity,
    node,
    tool,
    voice_note,
    zipped,
)

CLAUDE = [{"uuid": "c", "chat_messages": [claude_message("q", "human", "Q")]}]
FILES = [
    {"filename": f"{name}-000.zip", "export_url": "https://example.com/secret"}
    for name in ("light_metadata", "conversations")
]


@pytest.mark.parametrize(
    ("marked", "shown"),
    [
        (f"by {entity('Ada Byron')}.", "by Ada Byron."),
        ('\ue200product_entity\ue202["turn0product1","A \\"Big\\" Pan"]\ue201', 'A "Big" Pan'),
        ('\ue200entity\ue202["city", "York", the walled one]\ue201', "York"),
        ("\ue200entity\ue202York\ue201", "York"),
        ("\ue200url\ue202Notes\ue202https://example.com/a\ue201", "Notes (https://example.com/a)"),
        ("\ue200url\ue202Notes\ue202turn0search1\ue201", "Notes"),
        ("\ue203It rained.\ue204\ue200cite\ue202turn0\ue202turn1\ue201\ue206", "It rained."),
        ('a\ue200image_group\ue202{"query": ["x"]}\ue201', "a"),
    ],
)
def test_names_and_links_stay_in_answers_and_the_users_text_is_untouched(bring, texts, marked, shown):
    bring([chatgpt("c", node("user", marked), node("assistant", marked))])
    assert texts() == [marked, shown]


def test_no_reply_comes_before_its_question(bring, texts):
    gpt = chatgpt("c", node("user", "a", time=NOON), node("assistant", "b", time=NOON - 12))
    messages = [claude_message("q", "human", "c", 5), claude_message("a", "assistant", "d", 4)]
    file = [gpt, {"uuid": "d", "chat_messages": messages}]
    assert (bring(file).stored, bring(file).already_stored, texts()) == (4, 4, list("abcd"))


def test_of_tools_only_the_output_of_code_is_kept(bring, texts):
    notices = [tool(name, "noise") for name in ("a8km123", "dalle.text2im", "canmore.create_textdoc", "bio")]
    summary = bring([chatgpt("c", *notices, tool("python", "42", kind="execution_output"))])
    assert (texts(), summary.skipped.total()) == (["42"], 4)


def with_settings(id):
    saved = node("assistant", "User keeps bees.", recipient="bio")
    return chatgpt(id, custom_instructions("No emojis."), node("user", f"Hello {id}"), saved)


def test_custom_instructions_and_saved_facts_are_kept_once_and_labelled(bring, memory):
    bring([with_settings("c"), with_settings("d")])
    assert bring([with_settings("e")]).stored == 1
    assert [
        (each.role, each.content, each.metadata) for each in memory.history(user_id="u") if each.role != "user"
    ] == [
        ("custom_instructions", "No emojis.", {}),
        ("fact", "User keeps bees.", {"rawrag": {"extracted_by": "ChatGPT"}}),
    ]


def test_once_forgotten_they_come_back_through_no_other_chat(bring, memory, texts):
    bring([with_settings("c"), with_settings("d")])
    memory.forget(user_id="u", message_ids=[each.id for each in memory.history(user_id="u") if each.role != "user"])
    bring([with_settings(id) for id in "edc"])
    assert texts() == ["Hello c", "Hello d", "Hello e"]


def test_custom_instructions_are_as_typed(bring, texts):
    typed = {"about_user_message": "I am a vet.\n", "about_model_message": "Use ```code``` blocks."}
    bring([chatgpt("c", node("system", "", metadata={"user_context_message_data": typed}))])
    assert texts() == ["I am a vet.", "Use ```code``` blocks."]


def test_the_privacy_portals_zip(bring, texts):
    upload = zipped({"notes.json": {"any": 1}})
    members = {
        "User Online Activity/Conversations_1-chatgpt-0001.zip": zipped(
            {"conversations-000.json": [chatgpt("c", node("user", "Q"))]}
        ),
        "User Online Activity/Conversations_1-chatgpt-0002.zip": upload,
        "User Online Activity/Files_1-files-0001.zip": upload,
        "User Profile/profile.json": {"email": "x"},
    }
    bring(zipped(members))
    assert texts() == ["Q"]


def test_a_voice_note_is_the_users_words(bring, said):
    bring([{"uuid": "c", "chat_messages": [voice_note("v", "Buy milk.", 1)]}])
    assert said("u") == [("user", "Buy milk.")]


def test_claudes_manifest_says_what_to_download_and_its_folder_is_read(memory, tmp_path, texts):
    (folder := tmp_path / "claude").mkdir()
    (folder / "manifest-1.json").write_text(json.dumps({"version": "1.0", "data_files": FILES}))
    (folder / "light_metadata-000.zip").write_bytes(zipped({"users.json": [{"uuid": "1"}]}))
    for incomplete in (folder / "manifest-1.json", folder):
        with pytest.raises(InputError, match=r"Download conversations-000\.zip from") as raised:
            import_file(memory, incomplete, user_id="u")
        assert "secret" not in str(raised.value)
    (folder / "conversations-000.zip").write_bytes(zipped({"conversations.json": CLAUDE}))
    import_file(memory, folder, user_id="u", embed=False)
    assert texts() == ["Q"]


def test_a_teams_accounts_stay_apart(bring, memory):
    file = [CLAUDE[0] | {"account": {"uuid": id}} for id in "ab"]
    with pytest.raises(InputError, match="2 namespaces or accounts"):
        bring(file)
    assert bring(file, user_id=None, user_from="account.uuid").users == ["a", "b"]
    assert bring(file[:1]).users == ["u"]
