"""Shows what an erasure would take, before it does."""

from typing import Any, Literal

from rawrag.memory import Memory
from rawrag.messages import check_id
from rawrag.server.views import View, line, stored
from rawrag.store import archive, browsing
from rawrag.store.filters import Filters
from rawrag.store.reader import Reader
from rawrag.write import erasing
from rawrag.write.ledger import ledgers

SHOWN = 20

Extent = Literal["message", "exchange", "session", "user"]


def erasure(memory: Memory, user_id: str, extent: Extent, id: str) -> View:
    """`id` names the message, one of the exchange's, or the session. `arguments` are those to pass to `forget`."""
    with memory.reading(check_id(user_id, "user_id")) as reader:
        filters = _filters(reader, extent, id)
        places = sorted(reader.matching(Filters.to_erase(filters)))
        twins = erasing.twins(reader, reader.by_place(places)) if "message_ids" in filters else []
        going = [*places, *(twin.place for twin in twins)]
        going += archive.summaries_of(reader.connection, user_id, going) if filters else []
        order = {place: at for at, place in enumerate(going[:SHOWN])}
        records = sorted(reader.by_place(list(order)), key=lambda record: order[record.place])
    return {
        "arguments": {"user_id": user_id, **filters},
        "count": len(going),
        "derived": len(going) - len(places),
        "messages": list(map(line, records)),
    }


def _filters(reader: Reader, extent: Extent, id: str) -> dict[str, Any]:
    match extent:
        case "user":
            return {}
        case "session" if id:
            return {"session_id": id}
        case "session":  # no filter selects the messages that have none
            return {
                "message_ids": [
                    each.id for each in reader.by_place(browsing.places(reader.connection, reader.user_id, ""))
                ]
            }
        case "message":
            return {"message_ids": [stored(reader, id).id]}
    place = stored(reader, id).place
    with ledgers.current(reader) as ledger:
        question = ledger.nodes[place].question or ledger.nodes[place]
        return {"message_ids": [node.id for node in (question, *question.replies()) if not node.erased]}
