"""Small made-up histories for the consolidator's tests."""

from datetime import UTC, datetime, timedelta

from sqlalchemy import select

from rawrag.store import log, schema

USER = "desk"
VPN = ("The VPN drops every few minutes.", "Switch the client to TCP mode.")
NEW_VPN = (VPN[0], "Install Tunnel from the software centre.")
PLOTTER = ("The plotter cuts drawings in half.", "Set the roll length to automatic.")


def day(number):
    return datetime(2026, 1, 1, 9, tzinfo=UTC) + timedelta(number)


def say(memory, on, *texts, role="user", user_id=USER, **owners):
    """Stores an exchange in a session of that day, and gives its ids."""
    roles = [role, "assistant"] * len(texts)
    messages = [{"role": who, "content": text, "created_at": day(on)} for who, text in zip(roles, texts, strict=False)]
    return memory.add(messages, user_id=user_id, **{"session_id": f"day-{on}", **owners})


def rows(memory, user_id=USER):
    with memory.database.read() as connection:
        return [record._replace(sequence=0) for record in log.from_place(connection, user_id)]


def live(memory, user_id=USER):
    return [record.content for record in rows(memory, user_id) if record.archived_at is None]


def regrets(memory):
    memory.flush_uses()
    with memory.database.read() as connection:
        return connection.scalar(select(schema.users.c.regrets).filter_by(user_id=USER))


def recalled(memory, query, on=100, **options):
    return memory.recall(query, user_id=USER, now=day(on), **options).text
