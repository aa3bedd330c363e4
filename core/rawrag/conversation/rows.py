"""Makes the row for a part of a message, with as much of it as `remember` allows."""

import json
from collections.abc import Mapping
from datetime import UTC, datetime

from rawrag.conversation.settings import Scope
from rawrag.conversation.thread import Part, uses_our_tools
from rawrag.errors import InputError
from rawrag.messages import ATTACHMENT, CALL, MAX_METADATA_CHARACTERS, OURS, Message, check_message
from rawrag.store.log import StoredMessage, metadata_text
from rawrag.store.tombstones import with_text


def allowed_text(scope: Scope, part: Part) -> str | None:
    """None if it may not be stored at all."""
    if isinstance(remember := scope.settings.remember, bool):
        return part.text if remember else None
    owners = scope.user_id, scope.session_id or None, scope.agent_id or None
    verdict = remember(
        Message(part.role, part.text, part.name, part.id, None, dict(scope.settings.metadata or {}), *owners)
    )
    return (verdict or None) if isinstance(verdict, str) else part.text if verdict else None


def checked(scope: Scope, part: Part, text: str, id: str) -> Message:
    fields = {"role": part.role, "content": text, "name": part.name, "id": id}
    try:
        return check_message(fields, scope.user_id, scope.session_id, scope.agent_id)
    except InputError as error:
        raise InputError(f"A message of the {part.role} can't be stored: {error}") from None


def new_row(
    scope: Scope, part: Part, allowed: Mapping[Part, str | None], id: str, place: int
) -> tuple[StoredMessage, bool]:
    """Also gives whether the part can be built again from the row, just as it was."""
    message, text, metadata = part.message, allowed[part] or "", dict(scope.settings.metadata or {})
    is_whole = text == part.text
    if message.form and part.role != ATTACHMENT and (part.role == CALL or not message.calls):
        # A form goes with its message's calls, or else its words. It holds them all, so all must be allowed.
        is_allowed = all(allowed.get(each) == each.text for each in message.parts or ()) and not uses_our_tools(message)
        if is_whole := is_allowed and len(json.dumps(message.form)) <= MAX_METADATA_CHARACTERS // 2:
            metadata[OURS] = {"forms": [message.form]}
    row = StoredMessage.of(checked(scope, part, text, id), place, datetime.now(UTC))
    former = None if text == part.text else with_text(None, part.text)
    return row._replace(metadata=metadata_text(metadata), former=former), is_whole
