"""Statements that run at every turn, or over many rows.

SQLAlchemy writes their SQL once, and the driver runs it. Going through SQLAlchemy each time takes several times as
long as the database does.
"""

import functools
import itertools
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection

Values = Mapping[str, Any]


def driver(connection: Connection) -> Any:
    """The connection of sqlite3 or psycopg."""
    return connection.connection.dbapi_connection


class _Compiled(NamedTuple):
    sql: str
    constants: Values
    items: Sequence[str]  # the names that stand for the items of its list
    arrange: Callable[[Values], Any]  # as the driver takes them


class Statement:
    """It may have one expanding parameter, for an IN. Values go in and come out as the driver has them."""

    def __init__(self, query: Any) -> None:
        self._query = query
        self._compiled = functools.lru_cache(maxsize=64)(self._compile)

    def rows(self, connection: Connection, values: Values, listed: Sequence[Any] = ()) -> list[Any]:
        """`listed` is for the expanding parameter."""
        rows: list[Any] = self.run(connection, values, listed).fetchall()
        return rows

    def first(self, connection: Connection, values: Values, listed: Sequence[Any] = ()) -> Any:
        return next(iter(self.rows(connection, values, listed)), None)

    def run(self, connection: Connection, values: Values, listed: Sequence[Any] = ()) -> Any:
        # A list is filled up with its first item, so that a few lengths serve for all.
        length = 1 << (len(listed) - 1).bit_length() if listed else 0
        sql, constants, items, arrange = self._compiled(connection.dialect, length)
        filled = dict(zip(items, itertools.chain(listed, itertools.cycle(listed[:1])), strict=False))
        return driver(connection).execute(sql, arrange({**constants, **values, **filled}))

    def run_each(self, connection: Connection, rows: Iterable[Values]) -> None:
        sql, constants, _, arrange = self._compiled(connection.dialect, 0)
        driver(connection).cursor().executemany(sql, (arrange({**constants, **values}) for values in rows))

    def _compile(self, dialect: Any, count: int) -> _Compiled:
        compiled = self._query.compile(dialect=dialect)
        lists = {name: [None] * count for name, bind in compiled.binds.items() if bind.expanding}
        state = compiled.construct_expanded_state(compiled.params | lists)
        items = [item for name in lists for item in state.parameter_expansion[name]]
        names = state.positiontup
        if not names:
            return _Compiled(state.statement, state.parameters, items, lambda values: values)
        pick = operator.itemgetter(*names)
        return _Compiled(state.statement, state.parameters, items, pick if names[1:] else lambda values: [pick(values)])
