"""Makes the ranking's examples, by putting labelled queries to the code that serves, and fits its weights on them."""

import collections
import contextlib
import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from benchmarks import histories
from rawrag import Memory, Message
from rawrag.evaluation.cases import Case, Evidence, Question
from rawrag.recall import fusion, standing
from rawrag.recall.changes import Changes
from rawrag.recall.corpus import Corpus
from rawrag.recall.matches import Matches
from rawrag.recall.outlook import outlook
from rawrag.recall.pipeline import current_index
from rawrag.recall.query import parse_query
from rawrag.recall.shortlist import Shortlist
from rawrag.recall.signals import SIGNALS
from rawrag.store.filters import Filters
from rawrag.write.indexer import Indexer
from training import fitting, queries
from training.fitting import Changed, Example, Weighted
from training.sources import fold_of

_OF_THE_USER = {"fact", "event", "change", "instruction", "wish", "question", "first_person", "long_question"}
_OF_A_SUBJECT = {"nearby_keywords", "session_coverage", "session_cosine", "session_keywords", "next_cosine", "overlap"}
_OF_ANY_MATCH = {"cosine", "keywords", "coverage", "share_of_query", "message_cosine", "message_keywords"}
_OF_WHO_AND_WHEN = {"other_speaker", "same_name", "in_period", "about_period"}
USED = {
    "conversation": SIGNALS.keys()
    - {"needed", "echo", "prompt_echo", "age", "message_length", "long_question", "pasted"}
    - {"fact", "event", "change", "instruction", "wish"},
    "answer": SIGNALS.keys()
    - _OF_THE_USER
    - {"needed", "age", "pasted", "opening", "digression", "echo", "prompt_echo"},
    "preference": {"cosine", "very_close", "echo", "needed", "like_the_best", "message_cosine", "whole_cosine"}
    | {"fact", "change", "event", "age", "question", "first_person", "length", "message_length", "novelty"}
    | _OF_WHO_AND_WHEN,
    "aside": SIGNALS.keys() - _OF_A_SUBJECT - {"prompt_echo"},
    "tip": SIGNALS.keys() - _OF_THE_USER - _OF_A_SUBJECT - {"age", "pasted", "opening", "echo"},
    "match": _OF_ANY_MATCH | _OF_WHO_AND_WHEN,
}
# A better match never counts against a passage, whatever a few examples suggest, and a date always counts.
_OF_NEIGHBOURS = {f"{whose}_{what}" for whose in ("prompt", "reply") for what in ("cosine", "keywords")}
_OF_MATCHING = {"same_name", "expected_answer", "exchange_cosine", "whole_cosine", "like_the_best"}
_NEVER_AGAINST = dict.fromkeys(_OF_ANY_MATCH | (_OF_A_SUBJECT - {"overlap"}) | _OF_NEIGHBOURS | _OF_MATCHING, 0.0)
LOWEST = dict.fromkeys(USED, _NEVER_AGAINST | {"in_period": 4.0, "about_period": 5.0})
for view in ("conversation", "answer", "match"):  # which must serve histories that are unlike all of the examples
    LOWEST[view] = LOWEST[view] | {"cosine": 0.4, "keywords": 0.7}
LOWEST["conversation"] |= {"cosine": 0.7, "nearby_keywords": 2.5}
OF_THE_HISTORY = {"history_size", "users_part", "wordy_user"}  # which have no bearing on whether memory is needed
SET_BY_HAND = {"first_or_last": 4.0, "routine": -2.0, "of_another_time": -2.0}  # the data has too few examples of these


@dataclasses.dataclass
class Gathered:
    """By the name of the set that they came from."""

    examples: dict[str, list[Example]]
    outlooks: dict[str, list[dict[str, float]]]
    changed: list[Changed]


def gather(data: Path, stores: Path, folders: Mapping[int | None, Path]) -> Gathered:
    """Each history is read by the tagger and adapters that were fitted without it.

    A standing instruction comes without the ranking, so it counts only for a search.
    """
    found = Gathered(collections.defaultdict(list), collections.defaultdict(list), [])

    @contextlib.contextmanager
    def stored(case: Case, options: queries.Options) -> Iterator[tuple[Indexer, Corpus]]:
        fold = fold_of(case.name)
        with Memory(stores / f"{options.embedder}-{fold}-{options.embed}.db", embedder=options.embedder) as memory:
            memory.indexer.weights = folders[fold]
            histories.store(memory, [case], options.embed)
            yield memory.indexer, Corpus([current_index(memory.database, memory.indexer, case.name)], Filters())

    for name, (cases, options) in queries.sets(data).items():
        for case in (case for case in cases if case.questions):
            with stored(case, options) as (indexer, corpus):
                given = list(standing.instructions(corpus, case.name, None))
                for question in case.questions:
                    shortlist = _shortlist(indexer, corpus, question)
                    if question.kind != "style":  # which may need nothing but an instruction
                        found.outlooks["none" if question.kind == "none" else name].append(outlook(shortlist))
                    needed = [each for each in question.evidence if not np.isin(_holding(corpus, each)[0], given).all()]
                    found.examples[name] += _example(
                        shortlist, question.evidence if question.kind == "search" else needed
                    )
    for case, changes in queries.with_changes():
        with stored(case, queries.Options()) as (_, corpus):
            found.changed += _changed(corpus, changes)
    return found


def fit(found: Gathered) -> dict[str, dict[str, float]]:
    outlooks = {
        name: [{key: value for key, value in outlook.items() if key not in OF_THE_HISTORY} for outlook in each]
        for name, each in found.outlooks.items()
    }
    needing = [Weighted(each, queries.SAY[name]) for name, each in outlooks.items() if name != "none"]
    examples = [Weighted(each, queries.SAY[name]) for name, each in found.examples.items() if each]
    used = {view: names - SET_BY_HAND.keys() for view, names in USED.items()}
    views = {view: each | SET_BY_HAND for view, each in fitting.views(examples, used, LOWEST).items()}
    return views | {
        fusion.GATE: fitting.gate(needing, [Weighted(outlooks["none"], sum(say for _, say in needing) / 3)]),
        fusion.CHANGE: fitting.changes(found.changed),
    }


def _shortlist(indexer: Indexer, corpus: Corpus, question: Question) -> Shortlist:
    def embed(text):
        return indexer.query_vector(text) if corpus.width and indexer.can_read(text) else None

    earlier = [Message(**each) for each in question.earlier]
    return Shortlist(Matches(parse_query(question.text, earlier, question.now, corpus, indexer, embed), corpus))


def _holding(corpus: Corpus, evidence: Evidence) -> tuple[np.ndarray, bool]:
    """The passages that hold a fair part of it, and whether it is a whole message."""
    index, columns = corpus.parts[0].source, corpus.columns
    content = index.records[message := index.position_of_id[evidence.id]].content
    start, numbers = content.index(evidence.text), np.flatnonzero(columns.message == message)
    if evidence.text == content:
        return numbers, True
    held = np.minimum(columns.stop[numbers], start + len(evidence.text)) - np.maximum(columns.start[numbers], start)
    return numbers[held >= held.max(initial=0) / 2], False


def _example(shortlist: Shortlist, needed: Sequence[Evidence]) -> Iterator[Example]:
    """A fact that changed is found as well by its old words, which bring the new ones along."""
    corpus, numbers = shortlist.corpus, shortlist.numbers
    is_all = (corpus.columns.first[shortlist.following] != shortlist.first) & (shortlist.first == numbers)
    unit_whole, unit_alone = 2 * shortlist.first, 2 * numbers + ~is_all
    for at, evidence in enumerate(needed):
        for passages, is_whole in (_holding(corpus, each) for each in (*evidence.replaces, evidence)):
            rows = np.isin(numbers, passages)
            unit_whole[rows & (is_whole | is_all)] = unit_alone[rows & (is_all | (not is_whole))] = -1 - at
    units, numbered = np.unique([unit_whole, unit_alone], return_inverse=True)
    if count := np.count_nonzero(units < 0):
        values = [
            np.zeros(len(numbers)) if (each := signal(shortlist)) is None else each for signal in SIGNALS.values()
        ]
        table, speakers = np.array(values, np.float16).T.copy(), fusion.speakers(shortlist).T.astype(bool)
        yield Example(outlook(shortlist), table, speakers, *numbered, count)


def _changed(corpus: Corpus, marked: Sequence[Evidence]) -> Iterator[Changed]:
    """What is marked, and a few other passages: it is for likely facts that a change is sought."""
    held = [_holding(corpus, version)[0] for each in marked for version in (each, *each.replaces)]
    changes, facts = Changes(corpus, {}), np.unique(np.concatenate([*held, np.arange(0, corpus.size, 8)]))
    facts = facts[corpus.columns.by_user[facts]]
    changed_by = {
        number: _holding(corpus, each)[0]
        for each in marked
        for old in each.replaces[-1:]
        for number in _holding(corpus, old)[0].tolist()
    }
    if not len(changes.changes):
        return
    later = changes.may_change(facts)
    signals = {name: np.broadcast_to(each, later.shape) for name, each in changes.signals(facts).items()}
    for row, number in enumerate(facts.tolist()):
        is_change = np.isin(changes.changes[later[row]], changed_by.get(number, []))
        if len(is_change) and is_change.any() == (number in changed_by):
            yield Changed({name: each[row, later[row]] for name, each in signals.items()}, is_change)
