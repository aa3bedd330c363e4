"""What is stored of a thread's message."""

import functools
import re

from rawrag.conversation.thread import Part, ThreadMessage, is_ours
from rawrag.messages import ATTACHMENT, CALL
from rawrag.presets import TEMPLATE
from rawrag.text.digests import digest
from rawrag.text.thinking import without_thinking

DATE_ALONE = (
    "<memory>\nToday is {today}.{excerpts}\n</memory>"  # takes the default template's place if there is no excerpt
)
CALL_SUFFIX, ATTACHMENT_SUFFIX = "#call", "#attachment-"  # on the id of the message that they are part of


def parts_of(message: ThreadMessage, template: str, delegated: bool = False) -> list[Part]:
    """`delegated` if the questions come from another agent, and not from the user."""
    if message.parts is None:
        message.parts = []
        for suffix, role, name, text in _pieces(message, template):
            role = "assistant" if delegated and role == "user" else role
            id = message.id and message.id + suffix
            message.parts.append(Part(message, id, role, (name or "").strip() or None, text, digest(text)))
    return message.parts


def _pieces(message: ThreadMessage, template: str) -> list[tuple[str, str, str | None, str]]:
    if message.role == "system" or message.recalled:
        return []
    text = without_excerpts(message.text, template)
    text = without_thinking(text) if "<" in text and message.role == "assistant" else text
    if text.strip() and not (message.calls or message.attachments):
        return [("", message.role, message.name, text)]
    # A question that is only an image still opens its turn, and an empty result still answers its call.
    is_needed = not message.text.strip() and (message.role == "user" or (message.form and not message.calls))
    pieces = [("", message.role, message.name, text)] if text.strip() or is_needed else []
    pieces += [(f"{ATTACHMENT_SUFFIX}{at}", ATTACHMENT, *each) for at, each in enumerate(message.attachments, 1)]
    if calls := [call for call in message.calls if not is_ours(call.name)]:
        pieces.append((CALL_SUFFIX, CALL, None, "\n".join(f"{call.name}({call.arguments})" for call in calls)))
    return pieces


def without_excerpts(text: str, template: str) -> str:
    """Takes out our own block, which comes back when a caller saves a prompt as history."""
    for opening, closing in _delimiters(template):
        if closing not in text:
            continue
        kept, at = [], 0
        while (found := opening.search(text, at)) and (end := text.find(closing, found.end())) >= 0:
            kept.append(text[at : found.start()])
            at = end + len(closing)
        text = "".join([*kept, text[at:]]).strip() if kept else text
    return text


@functools.cache
def _delimiters(template: str) -> list[tuple[re.Pattern[str], str]]:
    halves = (each.split("{excerpts}") for each in ([template, DATE_ALONE] if template == TEMPLATE else [template]))
    return [
        (re.compile(re.escape(before).replace(re.escape("{today}"), r"\w+ [\d-]+")), after)
        for before, after in halves
        if before.strip() and after
    ]
