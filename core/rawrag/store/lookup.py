"""Finds a user's rows by a list of keys, at a cost that doesn't grow with their other rows."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import ARRAY, Column, Connection, bindparam, func, select

from rawrag.store.database import in_groups
from rawrag.store.statements import Statement


class Lookup:
    def __init__(self, key: Column[Any]) -> None:
        of_user = select(key.table).where(key.table.c.user_id == bindparam("user"))
        # Given IN, PostgreSQL reads all of a user's rows whenever its statistics say that they have few.
        # This asks for one descent of the key's index for each value.
        wanted = func.unnest(bindparam("values", type_=ARRAY(key.type))).table_valued("value").render_derived()
        nearest = of_user.where(key >= wanted.c.value).order_by(key).limit(1).correlate(wanted).lateral()
        self._listing = Statement(of_user.where(key.in_(bindparam("values", expanding=True))))
        self._descending = Statement(select(nearest).join_from(wanted, nearest, nearest.c[key.name] == wanted.c.value))

    def rows(self, connection: Connection, user_id: str, values: Sequence[Any]) -> list[Any]:
        return [row for group in in_groups(sorted(set(values))) for row in self._rows(connection, user_id, group)]

    def _rows(self, connection: Connection, user_id: str, values: Sequence[Any]) -> list[Any]:
        if connection.dialect.name == "sqlite":
            return self._listing.rows(connection, {"user": user_id}, values)
        return self._descending.rows(connection, {"user": user_id, "values": values})
