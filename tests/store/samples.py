"""Made-up messages, ways to look into a store, and embedders that misbehave."""

import subprocess

from sqlalchemy import func, select

from rawrag import models
from rawrag.store import schema


def said(content, role="user", **fields):
    return {"role": role, "content": content, **fields}


def contents(memory, user_id, **filters):
    return [message.content for message in memory.history(user_id=user_id, **filters)]


def recalled(memory, query, user_id, **options):
    """With no floor: these tests ask what the store holds, and not what the ranking thinks is needed."""
    return memory.recall(query, user_id=user_id, **{"min_score": 0} | options).text


def on_disk(path):
    """The bytes of all of a SQLite store's files. Another process reads them: closing one here would drop our locks."""
    return subprocess.run(["cat", *path.parent.glob(f"{path.name}*")], capture_output=True, check=True).stdout


def rows_of(memory, user_id):
    """How many rows the user has, in each table that has any."""
    tables = (table for table in schema.tables.sorted_tables if "user_id" in table.c)
    with memory.database.read() as connection:
        counts = {
            table.name: connection.scalar(select(func.count()).select_from(table).filter_by(user_id=user_id))
            for table in tables
        }
    return {name: count for name, count in counts.items() if count}


class Watched:
    """The default model under another name. `before` sees each batch first, and may raise."""

    def __init__(self, name="watched", width=None, before=lambda texts: None):
        self.name, self.width, self.before = name, width, before
        self.model = models.load_embedder("default")
        self.tokenizer = self.model.tokenizer
        self.batches = []

    def embed_documents(self, texts):
        self.batches.append(texts)
        self.before(texts)
        return [vector[: self.width] for vector in self.model.embed_documents(texts)]

    def embed_query(self, text):
        return self.model.embed_query(text)[: self.width]
