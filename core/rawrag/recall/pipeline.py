"""The read path: indexes, ranking, budget, text."""

import contextlib
import functools
import itertools
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from rawrag.context import Context
from rawrag.errors import RawRAGWarning
from rawrag.index.cache import OtherIndexerError, indexes
from rawrag.index.user_index import Snapshot
from rawrag.messages import Message
from rawrag.models import Reranker
from rawrag.models.vectors import Floats
from rawrag.policy import Policy
from rawrag.presets import Preset
from rawrag.recall import archived, budget, gil, pins, ranking, usage
from rawrag.recall.corpus import Corpus
from rawrag.recall.excerpts import Layout
from rawrag.recall.follow_ups import with_earlier
from rawrag.recall.query import Query, parse_query
from rawrag.store.database import Database
from rawrag.store.filters import Filters
from rawrag.store.log import instant
from rawrag.store.uses import UseBuffer
from rawrag.text.gist import gist
from rawrag.text.tokens import Counter
from rawrag.write.embedding import Embedding
from rawrag.write.indexer import Indexer
from rawrag.write.writer import bring_up_to_date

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
    mask_secrets: bool = True
    min_score: float | None = None
    earlier: Sequence[Message] = field(default=(), repr=False)
    for_agent: str | None = None
    shared: Sequence[str] = ()
    filters: Filters = field(default_factory=Filters)
    exclude: Sequence[str] = ()
    include_archived: bool = False
    explain: bool = False
    record_use: bool = False
    regrets: bool = True
    regroup: Callable[[Iterator[budget.Candidate], Corpus], Iterator[budget.Candidate]] | None = None

    @property
    def weighs_use(self) -> bool:
        return bool(self.policy.rank_recency or self.policy.rank_frequency)


def recall(database: Database, indexer: Indexer, request: Request) -> Context:
    corpus = _corpus(database, indexer, request)
    return recall_from(corpus, indexer, request) if corpus else Context()


def profile(database: Database, indexer: Indexer, request: Request) -> Context:
    """What a recall gives whatever its query."""
    return recall(database, indexer, request)


def recall_from(corpus: Corpus, indexer: Indexer, request: Request) -> Context:
    query = None
    if request.query.strip():
        embed = functools.partial(_vector, indexer, corpus, request.preset)
        query = parse_query(
            with_earlier(request.query, request.earlier), request.now, corpus, embed, indexer.embedder_name
        )
    layout = Layout(request.preset.template, request.now, request.user_id, corpus.names, request.mask_secrets)
    waits = request.reranker or request.weighs_use  # for a model or the store
    with gil.turn(wanted=corpus.size < MANY_PASSAGES and not waits):
        ranked, regretted = _ranked(query, corpus, request) if query else ((), set())
        candidates = itertools.chain(pins.always(corpus), itertools.islice(ranked, request.preset.keep))
        context, taken = budget.fill(candidates, layout, request.count, request.max_tokens)
    if request.record_use and taken:
        used = {(piece.record.user_id, piece.record.place) for candidate in taken for piece in candidate.pieces}
        request.uses.record(used, instant(request.now))
        for user_id in regretted:
            request.uses.regret(user_id)
    return context


def _ranked(query: Query, corpus: Corpus, request: Request) -> tuple[Iterable[budget.Candidate], set[str]]:
    """The candidates, and the users whose archives held a far better match."""
    fallback, policy = archived.FromArchive([], set()), request.policy
    if not request.include_archived and corpus.columns.archived.any():
        archived.reopen(corpus)
        if not query.is_small_talk:
            fallback = archived.from_archive(query, corpus, request.regrets)
    ranked = ranking.rank(query, corpus, request.preset, request.reranker, request.explain)
    if request.weighs_use:
        ranked = usage.reweighed(ranked, policy, request.uses.of, instant(request.now))
    if request.regroup:
        ranked = request.regroup(ranked, corpus)
    return itertools.chain(fallback.candidates, ranked), fallback.regretted


def current_index(database: Database, indexer: Indexer, user_id: str) -> Snapshot | None:
    while True:
        with contextlib.suppress(OtherIndexerError):
            return indexes.current(database, indexer.label, user_id)
        bring_up_to_date(database, indexer, user_id)


def _corpus(database: Database, indexer: Indexer, request: Request) -> Corpus | None:
    user_ids = list(dict.fromkeys([request.user_id, *request.shared]))
    if request.preset.weights is None:  # without keywords, a passage can't be found until it is embedded
        Embedding(database, indexer).run(user_ids)
    snapshots = (current_index(database, indexer, user_id) for user_id in user_ids)
    parts = [snapshot for snapshot in snapshots if snapshot and len(snapshot.vectors)]
    exclude = {(request.user_id, id) for id in request.exclude}
    return Corpus(parts, request.filters, exclude, request.include_archived) if parts else None


def _vector(indexer: Indexer, corpus: Corpus, preset: Preset, text: str) -> Floats | None:
    """None if there is nothing to compare it with, or if the embedder can't read it or fails: keywords still work."""
    if not corpus.width or (not indexer.can_read(gist(text)) and preset.weights is not None):
        return None
    try:
        vector = indexer.query_vector(gist(text))
    except Exception as error:
        warning = f"The embedder failed on the query ({type(error).__name__}), so only keywords were searched."
        warnings.warn(warning, RawRAGWarning, stacklevel=6)
        return None
    indexer.require_width(corpus.width, len(vector))
    return vector
