"""Finds where agents disagree."""

from rawrag.consolidator import wording
from rawrag.consolidator.history import Sides
from rawrag.consolidator.report import LLM, Conflict
from rawrag.ranking.nearest import neighbours
from rawrag.recipe import Recipe
from rawrag.store import log
from rawrag.store.database import Database


def conflicts(database: Database, recipe: Recipe, user_id: str, llm: LLM | None) -> list[Conflict]:
    sides = Sides()
    with database.snapshot() as connection:
        notes = [r for r in log.latest(connection, user_id) if r.agent_id and r.archived_at is None]
        for note in notes:
            sides.add([note])
        sides.load(connection, recipe, user_id)
    if not notes:
        return []
    vectors = sides.vectors(recipe)
    facts = [wording.facts(wording.words(note.content), frozenset()) for note in notes]
    return [
        Conflict(notes[row].message(), notes[at].message(), float(cosine), "facts differ")
        for at, near in enumerate(zip(*neighbours(vectors, vectors, 8), strict=True))
        for cosine, row in zip(*near, strict=True)
        if row < at and cosine > 0.7 and notes[row].agent_id != notes[at].agent_id and facts[row] != facts[at]
    ]
