"""Fits the ranking's weights: for each set of them, a softmax over a history's passages that favours the evidence."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from benchmarks.task_set import Need, Person
from rawrag import Memory
from rawrag.evaluation.cases import Case, Evidence, Question
from rawrag.index.cache import indexes
from rawrag.recall import changes
from rawrag.recall.corpus import Corpus
from rawrag.recall.matches import Matches
from rawrag.recall.query import parse_query
from rawrag.recall.signals import SIGNALS
from rawrag.store.filters import Filters

_IN_PASSING = ["cosine", "keywords", "length", "message_length", "novelty", "digression"]
_OF_REPLIES = ["prompt_cosine", "prompt_keywords", "prompt_echo", "exchange_cosine"]
_NOT_FOR_STATEMENTS = ["first_or_last", "coverage", "needed", "echo", "message_length", *_OF_REPLIES]
USED = {
    "conversation": [name for name in SIGNALS if name not in _NOT_FOR_STATEMENTS],
    "aside": [*_IN_PASSING, "very_close", "needed", "echo", "first_person"],
    "tip": [*_IN_PASSING, "exchange_cosine", "prompt_keywords", "prompt_echo"],
    "answer": ["cosine", "keywords", "nearby_keywords", "prompt_cosine", "prompt_keywords", "message_length"],
    "match": ["cosine", "coverage"],
}
# No task names a speaker or a time, so the other sets take these from the one that questions fit.
BORROWED = ("other_speaker", "in_period")
# Too few questions ask for the first or the latest to fit this one.
SET_BY_HAND = {"first_or_last": 4.0}
MANY_EXAMPLES, FEW_EXAMPLES, FEWEST_EXAMPLES = 0.002, 0.01, 0.05  # how hard weights are pulled towards zero
LIKELY, SAMPLED = 200, 100  # of a history's passages, those kept as rivals, and those sampled to stand for the rest


class Example(NamedTuple):
    """One query against the passages of one history."""

    values: dict[str, np.ndarray]
    log_counts: np.ndarray  # how many passages each row stands for
    targets: list[np.ndarray]  # for each piece of evidence, the rows that hold it


class Asked(NamedTuple):
    matches: Matches
    values: dict[str, np.ndarray]


def asked(memory: Memory, case: Case, question: Question) -> Asked:
    corpus = Corpus([indexes.current(memory.database, memory.indexer.label, case.name)], Filters())
    matches = Matches(
        parse_query(question.text, question.now, corpus, memory.indexer.query_vector, memory.indexer.embedder_name),
        corpus,
    )
    found = {name: signal(matches) for name, signal in SIGNALS.items()}
    values = {name: np.zeros(corpus.size) if each is None else each.astype(float) for name, each in found.items()}
    return Asked(matches, values)


def holding(corpus: Corpus, evidence: Evidence) -> np.ndarray:
    index, columns = corpus.parts[0].source, corpus.columns
    message = index.position_of_id[evidence.id]
    start = index.records[message].content.index(evidence.text)
    return np.flatnonzero(
        (columns.message == message) & (columns.start < start + len(evidence.text)) & (columns.stop > start)
    )


def example(query: Asked, evidence: Sequence[Evidence], among: np.ndarray) -> Iterator[Example]:
    targets = [rows for each in evidence if len(rows := holding(query.matches.corpus, each)) and among[rows[0]]]
    if not targets:
        return
    rough = query.values["cosine"] + 2 * query.values["keywords"] + 2 * query.values["nearby_keywords"]
    rough[np.concatenate(targets)] = np.inf
    order = np.flatnonzero(among)[np.argsort(-rough[among], kind="stable")]
    likely, rest = np.split(order, [LIKELY + sum(map(len, targets))])
    sample = np.random.default_rng(len(order)).permutation(rest)[:SAMPLED]
    rows = np.concatenate([likely, sample])
    log_counts = np.log(np.concatenate([np.ones(len(likely)), np.full(len(sample), len(rest) / max(len(sample), 1))]))
    values = {name: each[rows].astype(np.float32) for name, each in query.values.items()}
    yield Example(values, log_counts, [np.flatnonzero(np.isin(rows, each)) for each in targets])


def question_examples(memory: Memory, cases: Sequence[Case], by_user: bool = True) -> list[Example]:
    queries = ((asked(memory, case, question), question) for case in cases for question in case.questions)
    return [
        found
        for query, question in queries
        for found in example(query, question.evidence, query.matches.by_user == by_user)
    ]


def task_weights(memory: Memory, people: Sequence[Person]) -> dict[str, dict[str, float]]:
    tasks = [
        (asked(memory, person.case, question), needs)
        for person in people
        for question, needs in zip(person.case.questions, person.needs, strict=True)
    ]
    weights = {}
    for name, by_user in (("aside", True), ("tip", False)):
        examples = [
            found
            for query, needs in tasks
            for found in example(
                query, [each for need in needs for each in need if each], query.matches.by_user == by_user
            )
        ]
        weights[name] = fit([(examples, 1)], USED[name], FEW_EXAMPLES)
    examples = [
        found
        for query, needs in tasks
        for need in needs
        if need.current.role == "user"
        for found in change_example(query, need, weights["aside"])
    ]
    return weights | {"change": fit([(examples, 1)], list(examples[0].values), FEW_EXAMPLES)}


def change_example(query: Asked, need: Need, aside_weights: dict[str, float]) -> Iterator[Example]:
    """A fact against all that the user said later, and a last row that stands for no change."""
    corpus, rows = query.matches.corpus, np.flatnonzero(query.matches.by_user)
    aside = sum(weight * query.values[name] for name, weight in aside_weights.items())
    aside -= np.logaddexp.reduce(aside[rows])
    fact = holding(corpus, need.outdated or need.current)[:1]
    rows = rows[changes.are_later(corpus, fact, rows)[0]]
    values = {name: np.append(each[0], 0) for name, each in changes.signals(corpus, fact, rows, aside).items()}
    values["unchanged"] = np.append(np.zeros(len(rows)), 1)
    target = np.isin(rows, holding(corpus, need.current)) if need.outdated else values["unchanged"]
    if target.any():
        yield Example(values, np.zeros(len(rows) + 1), [np.flatnonzero(target)])


def all_weights(
    questions: Sequence[tuple[list[Example], float]], tasks: dict[str, dict[str, float]]
) -> dict[str, dict[str, float]]:
    """`questions` pairs each benchmark's examples with how much the benchmark counts."""
    fitted = {name: fit(questions, USED[name]) for name in ("conversation", "match")}
    common = {name: fitted["conversation"][name] for name in BORROWED} | SET_BY_HAND
    return {name: each if name == "change" else each | common for name, each in (fitted | tasks).items()}


def fit(
    sets: Sequence[tuple[list[Example], float]], names: list[str], shrinkage: float = MANY_EXAMPLES
) -> dict[str, float]:
    examples = [each for group, _ in sets for each in group]
    counts = np.array([share / len(group) for group, share in sets for _ in group]) / sum(share for _, share in sets)
    table = np.concatenate([np.stack([each.values[name] for name in names], axis=1) for each in examples])
    scales = table.std(axis=0).clip(0.25)
    table = ((table - table.mean(axis=0)) / scales).astype(np.float32)
    log_counts = np.concatenate([each.log_counts for each in examples]).astype(np.float32)
    sizes = np.array([len(each.log_counts) for each in examples])
    starts = sizes.cumsum() - sizes
    targets = [rows + start for each, start in zip(examples, starts, strict=True) for rows in each.targets]
    shares = np.array(
        [count / len(each.targets) for each, count in zip(examples, counts, strict=True) for _ in each.targets]
    )
    rows, lengths = np.concatenate(targets), np.array([len(each) for each in targets])

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = table @ weights.astype(np.float32) + log_counts
        odds = np.exp(logits - np.maximum.reduceat(logits, starts).repeat(sizes)) + np.float32(1e-30)
        totals, found = np.add.reduceat(odds, starts), np.add.reduceat(odds[rows], lengths.cumsum() - lengths)
        slope = odds * (counts / totals).astype(np.float32).repeat(sizes)
        np.subtract.at(slope, rows, odds[rows] * (shares / found).repeat(lengths))
        value = counts @ np.log(totals) - shares @ np.log(found) + shrinkage * weights @ weights
        return value, slope @ table + 2 * shrinkage * weights

    result = minimize(loss, np.zeros(len(names)), jac=True, method="L-BFGS-B", options={"ftol": 1e-6})
    return {name: round(float(weight), 2) for name, weight in zip(names, result.x / scales, strict=True)}
