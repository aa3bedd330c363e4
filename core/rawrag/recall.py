"""The read path: indexes, ranking, budget, text."""

import functools
import itertools
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from rawrag import budget, interpreter, ranking
from rawrag.cache import indexes
from rawrag.context import Context
from rawrag.embedding import Embedding
from rawrag.errors import RawRAGWarning
from rawrag.excerpts import Layout
from rawrag.filters import Filters
from rawrag.models import Reranker
from rawrag.policy import Policy
from rawrag.pool import Floats, Pool
from rawrag.presets import Preset
from rawrag.ranking import tickets, upkeep
from rawrag.ranking.query import Query, gist
from rawrag.recipe import Recipe
from rawrag.store.database import Database
from rawrag.store.log import instant
from rawrag.store.uses import UseBuffer
from rawrag.tokens import Counter

MANY_PASSAGES = 20_000  # past this, most of a ranking runs in NumPy, outside the interpreter lock


@dataclass(frozen=True)
class Request:
    """One recall's checked arguments."""

    query: str = field(repr=False)
    user_id: str
    now: datetime
    max_tokens: int | None
    preset: Preset
    policy: Policy
    reranker: Reranker | None
    count: Counter
    uses: UseBuffer
    shared: Sequence[str] = ()
    filters: Filters = field(default_factory=Filters)
    exclude: Sequence[str] = ()
    include_archived: bool = False
    explain: bool = False
    record_use: bool = False
    regrets: bool = True

    @property
    def weighs_use(self) -> bool:
        return bool(self.policy.rank_recency or self.policy.rank_frequency)


def recall(database: Database, recipe: Recipe, request: Request) -> Context:
    pool = _pool(database, recipe, request)
    return recall_from(pool, recipe, request) if pool else Context()


def recall_from(pool: Pool, recipe: Recipe, request: Request) -> Context:
    query = None
    if request.query.strip():
        embed = functools.partial(_vector, recipe, pool, request.preset)
        query = ranking.ask(request.query, request.now, pool, embed, recipe.embedder_name)
    layout = Layout(request.preset.template, request.now, request.user_id, pool.names)
    waits = request.reranker or request.weighs_use  # for a model or the store
    with interpreter.turn(wanted=pool.size < MANY_PASSAGES and not waits):
        ranked, regretted = _ranked(query, pool, request) if query else ((), set())
        candidates = itertools.chain(upkeep.always(pool), itertools.islice(ranked, request.preset.keep))
        context, taken = budget.fill(candidates, layout, request.count, request.max_tokens)
    if request.record_use and taken:
        used = {(piece.record.user_id, piece.record.place) for candidate in taken for piece in candidate.pieces}
        request.uses.record(used, instant(request.now))
        for user_id in regretted:
            request.uses.regret(user_id)
    return context


def _ranked(query: Query, pool: Pool, request: Request) -> tuple[Iterable[budget.Candidate], set[str]]:
    """The candidates, and the users whose archives held a far better match."""
    archived, policy = upkeep.FromArchive([], set()), request.policy
    if not request.include_archived and pool.columns.archived.any():
        upkeep.reopen(pool)
        if not query.is_small_talk:
            archived = upkeep.from_archive(query, pool, request.regrets)
    ranked = ranking.rank(query, pool, request.preset, request.reranker, request.explain)
    if request.weighs_use:
        ranked = upkeep.reweighed(ranked, policy, request.uses.of, instant(request.now))
    if policy.as_tickets:
        ranked = tickets.whole(ranked, pool)
    return itertools.chain(archived.candidates, ranked), archived.regretted


def _pool(database: Database, recipe: Recipe, request: Request) -> Pool | None:
    user_ids = list(dict.fromkeys([request.user_id, *request.shared]))
    if request.preset.weights is None:  # without keywords, a passage can't be found until it is embedded
        Embedding(database, recipe).run(user_ids)
    snapshots = (indexes.current(database, recipe, user_id) for user_id in user_ids)
    parts = [snapshot for snapshot in snapshots if snapshot and len(snapshot.vectors)]
    exclude = {(request.user_id, id) for id in request.exclude}
    return Pool(parts, request.filters, exclude, request.include_archived) if parts else None


def _vector(recipe: Recipe, pool: Pool, preset: Preset, text: str) -> Floats | None:
    """None if there is nothing to compare it with, or if the embedder can't read it or fails: keywords still work."""
    if not pool.width or (not recipe.can_read(gist(text)) and preset.weights is not None):
        return None
    try:
        vector = recipe.query_vector(gist(text))
    except Exception as error:
        warning = f"The embedder failed on the query ({type(error).__name__}), so only keywords were searched."
        warnings.warn(warning, RawRAGWarning, stacklevel=6)
        return None
    recipe.require_width(pool.width, len(vector))
    return vector
