"""The migration from format 1. It adds columns and tables, and changes no message."""

from sqlalchemy import Connection, bindparam, select, text, update
from sqlalchemy.schema import CreateColumn

from rawrag.store import schema
from rawrag.store.schema import messages, users
from rawrag.store.statements import Statement
from rawrag.text.digests import digest

_COLUMNS = {
    users: ["erased_at"],
    messages: ["parent", "interim", "abandoned", "edited", "digest", "former", "sequence"],
    schema.passages: ["tags"],
}
_TABLES = [schema.tombstones, schema.erasures, schema.turns]
_OF_USER = messages.c.user_id == bindparam("user")
_PAGE = (
    select(messages.c.place, messages.c.content)
    .where(_OF_USER, messages.c.place > bindparam("after"))
    .order_by(messages.c.place)
    .limit(1000)
)
_SET_DIGEST = Statement(
    update(messages).where(_OF_USER, messages.c.place == bindparam("at")).values(digest=bindparam("found"))
)


def migrate(connection: Connection) -> None:
    distributed = _is_distributed(connection)
    if distributed:  # one connection to each worker, so that each step sees the uncommitted work of the last
        connection.exec_driver_sql("SET LOCAL citus.multi_shard_modify_mode = 'sequential'")
    for table, names in _COLUMNS.items():
        for name in names:
            column = CreateColumn(table.c[name]).compile(dialect=connection.dialect)
            connection.exec_driver_sql(f"ALTER TABLE {table.name} ADD COLUMN {column}")
    for table in _TABLES:
        table.create(connection)
        if distributed:
            spread = text("SELECT create_distributed_table(:name, 'user_id', colocate_with => 'rawrag_users')")
            connection.execute(spread, {"name": table.name})
    for user_id in connection.scalars(select(users.c.user_id)).all():
        after = 0
        while rows := connection.execute(_PAGE, {"user": user_id, "after": after}).all():
            found = ({"user": user_id, "at": at, "found": digest(schema.bytes_to_text(said))} for at, said in rows)
            _SET_DIGEST.run_each(connection, found)
            after = rows[-1].place
    next(index for index in messages.indexes if index.name == "rawrag_messages_by_sequence").create(connection)


def _is_distributed(connection: Connection) -> bool:
    if connection.dialect.name != "postgresql" or not connection.scalar(
        text("SELECT to_regclass('pg_dist_partition')")
    ):
        return False
    by_hash = (
        "SELECT count(*) FROM pg_dist_partition WHERE logicalrelid = 'rawrag_users'::regclass AND partmethod = 'h'"
    )
    return bool(connection.scalar(text(by_hash)))
