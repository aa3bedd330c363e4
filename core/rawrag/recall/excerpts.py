"""Writes pieces of messages as dated excerpts, in time order and word for word."""

import functools
import re
from collections.abc import Collection, Iterable
from datetime import datetime

from rawrag.messages import ATTACHMENT, CALL, encodable, kind_of
from rawrag.recall.corpus import Piece
from rawrag.text import keywords, secrets

VERSION = 1  # goes up whenever the same pieces would be written differently, since old turns are written again
GAP = "…"

_OWN_LABELS = {CALL: "tool call", ATTACHMENT: "attachment"}
_ROLE_WORDS = frozenset(
    {*_OWN_LABELS.values(), "user", "human", "assistant", "ai", "system", "developer", "tool", "function", "summary"}
)
_UNSEEN = r"\xad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff"
_INVISIBLE = re.compile(f"[{_UNSEEN}]")
# The start of a line that could pass for a date header, or that may be a speaker's label.
_HEADER = re.compile(r"\s*+(?:\[\d{4}-\d\d-\d\d|(?P<who>[^:：(]{1,80}+)(?:\(.*\)\s*+)?[:：])")
_NOT_IN_A_LABEL = re.compile(r"[\s:：()<>\[\]\x00-\x1f\x7f-\x9f]+")


class Layout:
    """How excerpts look to one user at one moment. `names` are the speakers whom stored text must not imitate."""

    def __init__(
        self, template: str, now: datetime, user_id: str, names: Iterable[str] = (), mask: bool = True
    ) -> None:
        self.now, self.user_id = now, user_id
        self.imitated: set[str] = set()
        self._secrets = functools.cache(secrets.find) if mask else None
        self._before, _, self._after = template.replace("{today}", f"{now:%A} {now.date()}").partition("{excerpts}")
        self._speakers = _ROLE_WORDS | {_bare(_plain(name)) for name in names}
        self._delimiter = _delimiter(template)
        self._headers: dict[tuple[int, int | None], str] = {}

    def block(self, pieces: Collection[Piece]) -> str:
        """A blank line marks where the conversation doesn't run on."""
        lines: list[str] = []
        last, last_header = None, None
        for piece in merged(pieces):
            if last and last.record is piece.record:
                lines[-1] += f" {GAP} {self.text(piece)}"
            else:
                if (header := self.header(piece)) != last_header:
                    lines.append(last_header := header)
                elif last and (last.record.user_id, last.record.place) != (piece.record.user_id, piece.follows):
                    lines.append("")
                lines.append(f"{self.label(piece)} {f'{GAP} ' if piece.start else ''}{self.text(piece)}")
            last = piece
        return self._before + "\n".join(lines) + self._after

    def header(self, piece: Piece) -> str:
        when = piece.record.created_at, piece.record.utc_offset
        if when not in self._headers:
            self._headers[when] = f"[{piece.record.said_at(self.now.tzinfo).date()}]"
        return self._headers[when]

    def label(self, piece: Piece) -> str:
        """Who said it. Only a person goes by their name alone."""
        if piece.label:
            return piece.label
        record, kind = piece.record, kind_of(piece.record.role)
        who = kind
        notes: list[str] = []
        if record.role in _OWN_LABELS:
            who = _OWN_LABELS[record.role]
        elif kind == "tool" and record.role.lower() not in ("tool", "function"):
            who, notes = ("system", []) if record.role.lower() == "system" else ("tool", [_plain(record.role)])
        if name := _plain(record.name or ""):
            if kind == "user" and _bare(name) not in _ROLE_WORDS:
                who = name
            else:
                notes.append(name)
        if record.agent_id:
            notes.append(f"agent {_plain(record.agent_id)}")
        if record.user_id != self.user_id:
            notes.append(f"shared by {_plain(record.user_id)}")
        if piece.folded:
            said = piece.folded if kind == "summary" else [*piece.folded, record]
            days = [each.said_at(self.now.tzinfo).date() for each in said]
            notes.append(f"stands for {len(said)}, {min(days)} to {max(days)}")
        return f"{who} ({', '.join(notes)}):" if notes else f"{who}:"

    def said(self, piece: Piece) -> str:
        """Its words. Secrets are found in the whole message, since a part of one doesn't look like one."""
        content = piece.record.content
        found = self._secrets(content) if self._secrets else []
        return secrets.masked(content, found, piece.start, piece.stop).strip()

    def text(self, piece: Piece) -> str:
        """As it was said, but for what could pass for our delimiter, a date header or a speaker's label."""
        text = encodable(self.said(piece)).replace("\0", "\ufffd")
        if "<" in text:
            text = self._delimiter.sub("‹", text)
        first, *rest = text.splitlines(keepends=True) or [""]
        return "".join([first, *(f"> {line}" if self._imitates(line) else line for line in rest)])

    def _imitates(self, line: str) -> bool:
        match = (":" in line or "[" in line or "：" in line) and _HEADER.match(_INVISIBLE.sub("", line))
        if not match or match["who"] is None:
            return bool(match)
        if (who := _bare(match["who"])) in self._speakers and who not in _ROLE_WORDS:
            self.imitated.add(who)
        return who in self._speakers


@functools.lru_cache(maxsize=64)
def _delimiter(template: str) -> re.Pattern[str]:
    """Finds the "<" of the template's tags, however they are spaced, but not that of "used < memory"."""
    tags = "|".join(sorted({"memory", *re.findall(r"</?([\w-]+)", template)}))
    unseen, space = f"[{_UNSEEN}]*+", rf"[\s{_UNSEEN}]*+"
    return re.compile(rf"<(?=(?:{unseen}|{space}(?:/{space})+)(?:{tags})\b|{space}(?:{tags}){space}>)", re.IGNORECASE)


def _bare(name: str) -> str:
    """As a reader would take it."""
    return keywords.fold(_INVISIBLE.sub("", name)).strip()


@functools.lru_cache(maxsize=4096)
def _plain(name: str) -> str:
    return _NOT_IN_A_LABEL.sub(" ", name[:80]).strip()


def merged(pieces: Collection[Piece]) -> list[Piece]:
    """In time order, with those that touch or overlap made one."""
    found: list[Piece] = []
    for piece in sorted(pieces, key=lambda p: (p.record.created_at, p.record.user_id, p.record.place, p.start)):
        if found and found[-1].record is piece.record and piece.start <= found[-1].stop:
            found[-1] = found[-1]._replace(stop=max(piece.stop, found[-1].stop))
        else:
            found.append(piece)
    return found
