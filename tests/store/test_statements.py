"""A statement that the driver runs gives what SQLAlchemy would."""

import pytest
from sqlalchemy import bindparam, select

from rawrag.store.schema import messages
from rawrag.store.statements import Statement
from tests.store.samples import said

OF_USER = select(messages.c.id).where(messages.c.user_id == bindparam("user"))
AMONG = OF_USER.where(messages.c.id.in_(bindparam("ids", expanding=True)), messages.c.role != "tool").limit(3)
IDS = ["a", "'; --", "%s", "%(user)s", "?", ":user"]


@pytest.mark.parametrize("count", range(len(IDS) + 1))
def test_with_a_list_of_any_length(memory, count):
    memory.add([said("Hello.", id=id) for id in IDS], user_id="o'hara %")
    values, query = {"user": "o'hara %"}, AMONG.order_by(messages.c.place.desc())
    with memory.database.read() as connection:
        rows = Statement(query).rows(connection, values, IDS[:count])
        assert rows == connection.execute(query, values | {"ids": IDS[:count]}).all()
        assert len(rows) == min(count, 3)
        assert len(Statement(OF_USER).rows(connection, values)) == len(IDS)
