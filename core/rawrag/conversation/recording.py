"""Stores what is new in a turn, once, and never what was erased or recalled."""

import functools
import itertools
import re
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from rawrag.conversation.recalling import open_turns
from rawrag.conversation.settings import Settings
from rawrag.conversation.utterances import ThreadMessage, uses_our_tools
from rawrag.errors import RawRAGWarning, StoreError
from rawrag.messages import Message, check_batch
from rawrag.store import log, threads
from rawrag.store.database import Connection
from rawrag.store.log import StoredMessage

EMBED_SECONDS = 0.05  # for each turn. What is left is found by keyword, and later turns embed it.
OURS = "rawrag"  # the key of a message's metadata under which drop-ins keep their notes
INTERIM = "interim"  # marks what was said on the way to an answer


def may_store(link: Settings, user_id: str, session_id: str | None, utterance: ThreadMessage) -> bool:
    if link.remember is False or utterance.role == "system" or uses_our_tools(utterance):
        return False
    if link.remember is True:
        return True
    content = f"{utterance.text}\n{utterance.arguments}" if utterance.arguments else utterance.text
    message = replace(as_message(utterance), content=content, metadata={})
    return bool(link.remember(replace(message, user_id=user_id, session_id=session_id, agent_id=link.agent_id)))


def as_message(utterance: ThreadMessage, *, interim: bool = False, forms: Sequence[dict[str, Any]] = ()) -> Message:
    notes = {INTERIM: interim and utterance.role != "user", "forms": forms}
    notes = {name: value for name, value in notes.items() if value}
    name = (utterance.name or "").strip() or None
    return Message(utterance.role, utterance.text, name, utterance.id, metadata={OURS: notes} if notes else None)


def without_excerpts(link: Settings, text: str) -> str:
    """Takes out our own block, which comes back when a caller saves a prompt as history."""
    opening, closing = _delimiters(link.memory.preset.template)
    kept, at = [], 0
    while closing and (found := opening.search(text, at)) and (end := text.find(closing, found.end())) >= 0:
        kept.append(text[at : found.start()])
        at = end + len(closing)
    return "".join([*kept, text[at:]]).strip() if kept else text


def record(
    link: Settings,
    user_id: str,
    session_id: str | None,
    messages: Sequence[Message],
    answering: Sequence[str] | None = None,
) -> list[str]:
    """Stores those that are new, in one transaction. Gives the id under which each is known.

    `answering` holds the ids of a live turn's questions. Once one is erased, nothing more of that turn is stored.
    """
    memory = link.memory
    if not (batch := check_batch(messages, user_id, session_id, link.agent_id)):
        return []
    with memory.database.snapshot() as connection:
        ids, new = _sift(connection, user_id, session_id or "", batch, answering)
    memory.add(new, user_id=user_id, embed=False)
    if asked := [id for id, message in zip(ids, batch, strict=True) if message.role == "user"]:
        catch_up(link, user_id, asked)
        open_turns.put((memory.database.name, user_id), asked)
    return ids


def questions_in_flight(link: Settings, user_id: str) -> list[str]:
    """The ids of what the user has just asked, until it is answered."""
    return open_turns.get((link.memory.database.name, user_id)) or []


def catch_up(link: Settings, user_id: str, asked: Sequence[str | None]) -> None:
    """A question is embedded with its answer. If another comes first, it may never get one."""
    if (earlier := questions_in_flight(link, user_id)) and set(earlier).isdisjoint(asked):
        embed(link, user_id)


def embed(link: Settings, user_id: str, turns: int = 1) -> None:
    """Ends a turn, or several that came at once."""
    open_turns.put((link.memory.database.name, user_id), None)
    if link.remember is not False:
        try:
            link.memory.embed_pending(user_id=user_id, seconds=EMBED_SECONDS * turns)
        except StoreError as error:  # raising would have the caller repeat a turn that is safely stored
            warnings.warn(f"The turn is stored, but not embedded yet. {error}", RawRAGWarning, stacklevel=2)


def withdraw(link: Settings, user_id: str, ids: Sequence[str]) -> None:
    """Erases what is stored of a turn that asked to forget, since it names the fact again."""
    if link.remember is not False and link.memory.forget(user_id=user_id, message_ids=ids, dry_run=True):
        link.memory.forget(user_id=user_id, message_ids=ids)


def alias(id: str, session_id: str | None) -> str:
    """For a message whose id another of the user's sessions has taken."""
    return f"{id}@{session_id or ''}"


def _sift(
    connection: Connection, user_id: str, session_id: str, batch: list[Message], answering: Sequence[str] | None
) -> tuple[list[str], list[Message]]:
    ids = [message.id or "" for message in batch]
    candidates = [*ids, *(alias(id, session_id) for id in ids)]
    stored = {record.id: record for record in log.by_id(connection, user_id, candidates)}
    erased = log.erased_among(connection, user_id, [*candidates, *(answering or ())])
    if not erased.isdisjoint(answering or ()):
        return ids, []
    waiting: list[StoredMessage] = []
    if answering is not None and any(message.role == "user" and message.id not in stored for message in batch):
        waiting = unanswered(connection, user_id, session_id)
    new = []
    for at, message in enumerate(batch):
        old = stored.get(ids[at])
        if old and old.session_id != session_id and old.content != message.content:
            ids[at] = alias(ids[at], session_id)
            old = stored.get(ids[at])
        # Only a user edits a message. Any other changes because middleware has shortened it for the prompt.
        if ids[at] in erased or (old and (message.role != "user" or old.content == message.content)):
            continue
        if not old and (first := next((row for row in waiting if _repeats(message, row)), None)):
            waiting.remove(first)
            ids[at] = first.id
        else:
            new.append(replace(message, id=ids[at]))
    return ids, new


def unanswered(connection: Connection, user_id: str, session_id: str) -> list[StoredMessage]:
    """The user's last messages in the session, if nothing but steps towards an answer has followed them."""
    for most in (1, threads.LONGEST_EXCHANGE):  # the very last is usually an answer
        rows = threads.last_rows(connection, user_id, session_id, most)[::-1]
        tail = list(itertools.takewhile(lambda row: row.role == "user" or notes_of(row).get(INTERIM), rows))
        if len(tail) < most:
            break
    return [row for row in tail if row.role == "user"]


def _repeats(message: Message, row: StoredMessage) -> bool:
    notes = (message.metadata or {}).get(OURS, {})
    return (message.role, message.content) == (row.role, row.content) and notes == notes_of(row)


def notes_of(row: StoredMessage) -> dict[str, Any]:
    notes = row.metadata and row.details()["metadata"].get(OURS)
    return notes if isinstance(notes, dict) else {}


@functools.cache
def _delimiters(template: str) -> tuple[re.Pattern[str], str]:
    before, _, after = template.partition("{excerpts}")
    return re.compile(re.escape(before).replace(re.escape("{today}"), r"\w+ [\d-]+")), after if before.strip() else ""
