"""Writes turns' excerpts from their references, and checks each against the store as it is now."""

from collections.abc import Sequence
from typing import NamedTuple
from zoneinfo import ZoneInfo

from rawrag.context import Excerpt
from rawrag.conversation.given import Given, Reference
from rawrag.conversation.lookups import Source, version
from rawrag.conversation.parts import DATE_ALONE
from rawrag.conversation.recent import Recent
from rawrag.conversation.settings import Scope
from rawrag.presets import TEMPLATE
from rawrag.recall import excerpts as layout
from rawrag.recall.corpus import Piece
from rawrag.store.log import StoredMessage


class Block(NamedTuple):
    """One turn's excerpts, as they stand in a prompt."""

    given: Given
    text: str
    tokens: int


class Blocks:
    """For one request. What it may read is the user's own messages, and those of this run's `shared`."""

    def __init__(self, scope: Scope) -> None:
        self._scope, memory = scope, scope.memory
        self._indexes = {user_id: memory.index(user_id) for user_id in (scope.user_id, *scope.settings.shared)}
        self.index = self._indexes[scope.user_id]
        self.epoch = self.index.epoch if self.index else None
        self.last_place = self.index.places[-1] if self.index and self.index.places else 0
        derived = self.index.derived if self.index else {}
        self._written: Recent[Block] = derived.get("blocks") or derived.setdefault("blocks", Recent())
        epochs = tuple((user_id, index and index.epoch) for user_id, index in self._indexes.items())
        self.basis = epochs, memory.preset.template, memory.mask_secrets

    def of_turns(self, kept: Sequence[tuple[int, int]]) -> dict[int, Block]:
        """By the place of each turn's question, given with its stamp. Those that no longer hold are left out."""
        found = {place: self._written.get((self.basis, stamp)) for place, stamp in kept}
        if unknown := [place for place, block in found.items() if not block]:
            with self._scope.memory.reading(self._scope.user_id) as reader:
                rows = [row for row in reader.turns(unknown) if row.agent_id == self._scope.agent_id]
            found |= {row.place: self.write(Given.of(row)) for row in rows}
        return {place: block for place, stamp in kept if (block := found[place]) and block.given.stamp == stamp}

    def write(self, given: Given) -> Block | None:
        """None if one of its excerpts may no longer be shown."""
        if block := given.stamp and self._written.get((self.basis, given.stamp)):
            return block
        records = [self._source(Source(each.user_id, each.message_id, each.version)) for each in given.excerpts]
        if not given.stamp or given.layout != layout.VERSION or not all(records):
            return None
        pieces = [
            Piece(record, each.start, each.stop, each.follows, (), each.standing, each.label)
            for record, each in zip(filter(None, records), given.excerpts, strict=True)
        ]
        memory = self._scope.memory
        template = DATE_ALONE if not pieces and memory.preset.template == TEMPLATE else memory.preset.template
        now = given.moment.astimezone(ZoneInfo(given.zone)) if given.zone else given.moment
        page = layout.Layout(template, now, self._scope.user_id, given.speakers, memory.mask_secrets)
        text = "" if given.is_empty else page.block(pieces)
        self._written.put(
            (self.basis, given.stamp), block := Block(given, text, memory.count_tokens(text) if text else 0)
        )
        return block

    def references(self, excerpts: Sequence[Excerpt]) -> list[Reference]:
        """A label may name a source. A shared user's isn't kept, since their erasures don't reach this user's turns."""
        return [
            Reference(
                *each._replace(label=each.label * (each.user_id == self._scope.user_id), score=round(each.score, 4)),
                version(record),
            )
            for each in excerpts
            if (record := self._record(each.user_id, each.message_id))
            and record.content[each.start : each.stop].strip()
        ]

    def hold(self, sources: Sequence[Source]) -> bool:
        return all(map(self._source, sources))

    def _source(self, source: Source) -> StoredMessage | None:
        record = self._record(source.user_id, source.message_id)
        return record if record and not record.abandoned and version(record) == source.version else None

    def _record(self, user_id: str, message_id: str) -> StoredMessage | None:
        index = self._indexes.get(user_id)
        position = index.position_of_id.get(message_id) if index else None
        return None if index is None or position is None else index.records[position]
