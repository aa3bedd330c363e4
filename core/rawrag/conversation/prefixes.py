"""Tells whether a request extends the one before it. If not, no thinking from before may be sent again."""

import hashlib
from collections.abc import Iterable, Sequence

from rawrag.conversation.known import Known
from rawrag.conversation.thread import Shown, turns
from rawrag.text.digests import digest


def digests(preamble: object, shown: Sequence[Shown], stamps: Iterable[int], length: int) -> tuple[str | None, str]:
    """Of the first so many messages, if there are that many, and of all. Excerpts count by their stamps."""
    hasher, before, stamp = hashlib.sha256(repr(preamble).encode()), None, iter(stamps)
    for at, (message, excerpts, text, _) in enumerate(shown, 1):
        said = message.parts[0].digest if text is None and message.parts else digest(text or message.text)
        hasher.update(b"%s %d %d %d;" % (message.role.encode(), said, message.shape, next(stamp, 0) if excerpts else 0))
        if at == length:
            before = hasher.hexdigest()[:32]
    return before, hasher.hexdigest()[:32]


def answers(added: Sequence[Shown], known: Known, last_place: int, steps_unseen: bool) -> bool:
    """Whether all that the model has said since the last request was said in answer to it."""
    messages = [each.message for each in added]
    replies = [message for message in messages if message.role == "assistant"]
    if steps_unseen:
        later = (turn for turn in turns(messages) if turn[0].role == "user")
        is_one_answer = all(message.role != "assistant" for turn in later for message in turn)
    else:
        is_one_answer = replies in ([], messages[:1])
    is_new = all(node.place > last_place for reply in replies for node in known.nodes.get(reply, ()))
    return is_one_answer and is_new and not known.has_returned
