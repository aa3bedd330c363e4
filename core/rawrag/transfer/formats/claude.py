"""A conversation of a Claude export. The format is not documented, so whatever is unknown is skipped and counted."""

from collections.abc import Iterator

from rawrag.errors import InputError
from rawrag.messages import ATTACHMENT
from rawrag.transfer.formats.fields import (
    EDITED_AWAY,
    NO_TEXT,
    OLD_TEXT,
    OWNER,
    Fields,
    branch,
    date_of,
    never_earlier,
    role_of,
    text_in,
)
from rawrag.transfer.summary import Summary


def read(conversation: Fields, summary: Summary) -> Iterator[Fields]:
    return never_earlier(_branch(conversation, summary))


def refuse_manifest(files: list[Fields]) -> InputError:
    """Its links work once, and are as good as a password, so they are not shown."""
    names = ", ".join(name for file in files if (name := str(file.get("filename"))).startswith("conversations"))
    return InputError(
        f"this is the manifest of a Claude export, and holds no chats. Download {names or 'the conversations'} "
        "from the export_url that it lists, in a browser that is signed in. Then import that, or its folder."
    )


def _branch(conversation: Fields, summary: Summary) -> Iterator[Fields]:
    account = (conversation.get("account") or {}).get("uuid")  # a team's export has everyone's chats
    messages = conversation["chat_messages"] or []
    shown = _shown(messages)
    summary.skipped[EDITED_AWAY] += len(messages) - len(shown)
    date = date_of(conversation.get("created_at"))
    for message in shown:
        date = date_of(message.get("created_at")) or date
        shared = {
            "created_at": date,
            "session_id": conversation.get("uuid"),
            "metadata": {"title": conversation["name"]} if conversation.get("name") else None,
            OWNER: account and (account,),
        }
        # An attached document is not the user's own word, so it is a message of its own.
        for number, attachment in enumerate(message.get("attachments") or (), 1):
            if content := attachment.get("extracted_content"):
                id = message.get("uuid") and f"{message['uuid']}-attachment-{number}"
                yield shared | {"role": ATTACHMENT, "content": content, "id": id}
        # Beside blocks, `text` repeats the thinking and tool calls too.
        blocks = _blocks(message)
        if (text := text_in(list(map(_as_text, blocks)) or message.get("text"), summary)).strip():
            typed = text_in(blocks, Summary()) if blocks else text
            said = {"role": role_of(message["sender"]), "content": text, OLD_TEXT: typed if typed.strip() else None}
            yield shared | said | {"id": message.get("uuid")}
        else:
            summary.skipped[NO_TEXT] += 1


def _blocks(message: Fields) -> list[Fields]:
    return [block for block in message.get("content") or () if block.get("type") != "text" or block.get("text")]


def _as_text(block: Fields) -> Fields:
    return block | {"type": "text"} if block.get("type") == "voice_note" else block


def _shown(messages: list[Fields]) -> list[Fields]:
    """The branch that the user last saw."""
    if not any(message.get("parent_message_uuid") for message in messages):
        return messages
    by_id = {message["uuid"]: message for message in messages}
    parents, previous = {}, None
    for id, message in by_id.items():  # a chat may have begun before parents were recorded
        parents[id], previous = message.get("parent_message_uuid") or previous, id
    dates = {id: date.timestamp() for id, message in by_id.items() if (date := date_of(message.get("created_at")))}
    return [by_id[id] for id in branch(parents, None, dates)]
