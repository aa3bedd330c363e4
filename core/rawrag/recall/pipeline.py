"""The read path: indexes, ranking, budget, text."""

import contextlib
import copy
import functools
import itertools
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from rawrag.context import Context
from rawrag.errors import RawRAGWarning
from rawrag.index.cache import OtherIndexerError, indexes
from rawrag.index.user_index import Snapshot
from rawrag.messages import Message
from rawrag.models import Reranker
from rawrag.models.vectors import Floats
from rawrag.policy import Policy
from rawrag.presets import FITTED, Preset
from rawrag.recall import archived, budget, gil, nearest, reranking, standing, times, usage
from rawrag.recall.candidates import Candidate
from rawrag.recall.changes import Changes
from rawrag.recall.corpus import Corpus
from rawrag.recall.excerpts import Layout
from rawrag.recall.fusion import CHANGE
from rawrag.recall.query import Query, parse_query
from rawrag.recall.ranking import Ranking
from rawrag.store.database import Database
from rawrag.store.filters import Filters
from rawrag.store.log import instant
from rawrag.store.uses import UseBuffer
from rawrag.text.tokens import Counter
from rawrag.write.embedding import Embedding
from rawrag.write.indexer import Indexer
from rawrag.write.writer import bring_up_to_date

STANDING_TOKENS, STANDING_SHARE = 380, 0.5  # the most that standing instructions take, with the template
SURE_OF_KIND = 0.7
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
    regroup: Callable[[Iterator[Candidate], Corpus], Iterator[Candidate]] | None = None

    @property
    def weighs_use(self) -> bool:
        return bool(self.policy.rank_recency or self.policy.rank_frequency)


def recall(database: Database, indexer: Indexer, request: Request) -> Context:
    corpus = _corpus(database, indexer, request)
    return recall_from(corpus, indexer, request) if corpus else Context()


def profile(database: Database, indexer: Indexer, request: Request) -> Context:
    if not (corpus := _corpus(database, indexer, request)):
        return Context()
    return _filled(_without_ranking(corpus, request, with_facts=True), corpus, request)[0]


def recall_from(corpus: Corpus, indexer: Indexer, request: Request) -> Context:
    query = None
    if request.query.strip():
        embed = functools.partial(_vector, indexer, corpus, request.preset)
        query = parse_query(request.query, request.earlier, request.now, corpus, indexer, embed)
    waits = request.reranker or request.weighs_use  # for a model or the store
    with gil.turn(wanted=corpus.size < MANY_PASSAGES and not waits):
        if not request.include_archived and corpus.columns.archived.any():
            archived.reopen(corpus)
        found = _found(query, corpus, request)
        context, taken = _filled(found, corpus, request)
    if request.record_use and taken:
        used = {(piece.record.user_id, piece.record.place) for candidate in taken for piece in candidate.pieces}
        request.uses.record(used, instant(request.now))
        for user_id in found.regretted:
            request.uses.regret(user_id)
    return context


class _Found(NamedTuple):
    instructions: Iterable[Candidate] = ()
    candidates: Iterable[Candidate] = ()
    regretted: Collection[str] = ()  # the users whose archives held a far better match


def _found(query: Query | None, corpus: Corpus, request: Request) -> _Found:
    preset, reranker = request.preset, request.reranker
    if preset.weights is None:  # the paper's recipe, which has no standing instructions
        if not query:
            return _Found()
        windows = nearest.nearest(query, corpus, preset.candidates)
        windows = reranking.reranked(query, windows, reranker) if reranker else windows
        return _adjusted(_Found((), windows), query, corpus, request)
    if not query:
        return _without_ranking(corpus, request)
    if not (among := _in_scope(query, corpus)).allowed.any():
        return _adjusted(_without_ranking(corpus, request), query, corpus, request)
    ranking = Ranking(query, among, preset.weights)
    floor = ranking.default_floor if request.min_score is None else request.min_score
    if (wants_profile := query.kinds["profile"] > SURE_OF_KIND) and request.min_score is None:
        return _without_ranking(corpus, request, with_facts=True)
    if floor > ranking.fused.gate and not wants_profile:
        return _adjusted(_without_ranking(corpus, request), query, corpus, request)
    if reranker:
        ranking.rerank(reranker, preset.candidates)
    changes = Changes(corpus, preset.weights.get(CHANGE, {}), ranking.shortlist.rough)
    changes.waiting += (
        given := standing.instructions(corpus, request.user_id, request.for_agent, ranking.shortlist.rough)
    )
    ranked = ranking.candidates(changes, floor, request.explain)
    if wants_profile:
        facts = standing.facts(corpus, changes, request.user_id)
        ranked = itertools.chain((each for each in facts if each.score >= floor), ranked)
    instructions = standing.with_revisions(corpus, given, changes, request.for_agent)
    return _adjusted(_Found(instructions, ranked), query, corpus, request)


def _without_ranking(corpus: Corpus, request: Request, with_facts: bool = False) -> _Found:
    changes = Changes(corpus, (request.preset.weights or FITTED).get(CHANGE, {}))
    given = standing.instructions(corpus, request.user_id, request.for_agent)
    facts = standing.facts(corpus, changes, request.user_id) if with_facts else ()
    return _Found(standing.with_revisions(corpus, given, changes, request.for_agent), facts)


def _in_scope(query: Query, corpus: Corpus) -> Corpus:
    """A recap is of the period that it names, or else of the last conversation."""
    if query.kinds["recap"] <= SURE_OF_KIND:
        return corpus
    part = copy.copy(corpus)
    then = times.said_in(corpus, query.said_in) if query.said_in else times.last_conversation(corpus, query.now)
    part.allowed = corpus.allowed & then
    return part


def _adjusted(found: _Found, query: Query, corpus: Corpus, request: Request) -> _Found:
    """By the policy, and with what the archive has to add."""
    ranked, fallback = iter(found.candidates), archived.FromArchive([], set())
    if not request.include_archived and corpus.columns.archived.any():
        fallback = archived.from_archive(query, corpus, request.regrets)
    if request.weighs_use:
        ranked = usage.reweighed(ranked, request.policy, request.uses.of, instant(request.now))
    if request.regroup:
        ranked = request.regroup(ranked, corpus)
    return _Found(found.instructions, itertools.chain(fallback.candidates, ranked), fallback.regretted)


def _filled(found: _Found, corpus: Corpus, request: Request) -> tuple[Context, list[Candidate]]:
    layout = Layout(request.preset.template, request.now, request.user_id, corpus.names, request.mask_secrets)
    room = min(STANDING_TOKENS, int(STANDING_SHARE * (request.max_tokens or 2 * STANDING_TOKENS)))
    candidates = itertools.chain(
        standing.pins(corpus),
        budget.pack(found.instructions, layout, request.count, room),
        itertools.islice(found.candidates, request.preset.keep),
    )
    return budget.fill(candidates, layout, request.count, request.max_tokens)


def current_index(database: Database, indexer: Indexer, user_id: str) -> Snapshot | None:
    while True:
        with contextlib.suppress(OtherIndexerError):
            return indexes.current(database, indexer, user_id)
        bring_up_to_date(database, indexer, user_id)


def _corpus(database: Database, indexer: Indexer, request: Request) -> Corpus | None:
    user_ids = list(dict.fromkeys([request.user_id, *request.shared]))
    if request.preset.weights is None:  # without keywords, a passage can't be found until it is embedded
        Embedding(database, indexer).run(user_ids)
    indexes.use_together(database, user_ids)
    snapshots = (current_index(database, indexer, user_id) for user_id in user_ids)
    parts = [snapshot for snapshot in snapshots if snapshot and len(snapshot.packed)]
    exclude = {(request.user_id, id) for id in request.exclude}
    return Corpus(parts, request.filters, exclude, request.include_archived) if parts else None


def _vector(indexer: Indexer, corpus: Corpus, preset: Preset, text: str) -> Floats | None:
    """None if there is nothing to compare it with, or if the embedder can't read it or fails: keywords still work."""
    if not corpus.width or (not indexer.can_read(text) and preset.weights is not None):
        return None
    try:
        vector = indexer.query_vector(text)
    except Exception as error:
        warning = f"The embedder failed on the query ({type(error).__name__}), so only keywords were searched."
        warnings.warn(warning, RawRAGWarning, stacklevel=7)
        return None
    indexer.require_width(corpus.width, len(vector))
    return vector
