"""Weighs the signals into how likely each passage is to be needed."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from rawrag.models.vectors import Floats
from rawrag.presets import Weights
from rawrag.recall import changes
from rawrag.recall.corpus import Mask
from rawrag.recall.matches import Matches
from rawrag.recall.signals import SIGNALS
from rawrag.recall.views import CHANGED, VIEWS, shares


class Fusion(NamedTuple):
    """An entry for each passage."""

    values: dict[str, Floats]  # of each signal
    likelihoods: dict[str, Floats]  # in each view, times the view's share
    whole: Floats  # that it is needed with its whole message
    alone: Floats  # that it is needed by itself
    relevance: Floats


def fuse(matches: Matches, weights: Weights) -> Fusion:
    corpus = matches.corpus
    sets = {view.weights: weights.get(view.weights, {}) for view in VIEWS.values()}
    names = dict.fromkeys(name for each in sets.values() for name in each)
    found = {name: values for name in names if (values := SIGNALS[name](matches)) is not None}
    table = np.array(list(found.values()), np.float32).reshape(len(found), corpus.size)
    by_set = np.array([[each.get(name, 0) for name in found] for each in sets.values()], np.float32)
    logits = dict(zip(sets, np.einsum("ws,sp->wp", by_set, table), strict=True))

    speakers = {
        "user": corpus.allowed & matches.by_user,
        "others": corpus.allowed & ~matches.by_user,
        "all": corpus.allowed,
    }
    likelihoods = {
        name: _softmax(logits[view.weights], speakers[view.speakers], share * (view.weights in weights))
        for (name, view), share in zip(VIEWS.items(), shares(matches.query.kind, matches.familiarity), strict=True)
    }
    of_facts = CHANGED["statement"] * likelihoods["statement"] + CHANGED["aside"] * likelihoods["aside"]
    likelihoods["change"] = changes.likelihoods(corpus, of_facts, logits["aside"], weights.get("change", {}))
    whole = np.add.reduce([likelihoods[name] for name, view in VIEWS.items() if view.whole_messages])
    alone = np.add.reduce(
        [values for name, values in likelihoods.items() if name not in VIEWS or not VIEWS[name].whole_messages]
    )
    return Fusion(dict(zip(found, table, strict=True)), likelihoods, whole, alone, logits["match"])


def explain(fusion: Fusion, weights: Weights, number: int) -> dict[str, float]:
    """The parts of a passage's score. Then, as "view: signal", those of the view that did most to bring it back."""
    view = max(fusion.likelihoods, key=lambda name: fusion.likelihoods[name][number])
    parts: dict[str, Mapping[str, float]] = {"": {**weights.get("match", {}), "reranker": 1.0}}
    if view in VIEWS and view != "match":
        parts[f"{view}: "] = weights.get(VIEWS[view].weights, {})
    shown = {
        f"{prefix}{name}": float(weight * fusion.values[name][number])
        for prefix, each in parts.items()
        for name, weight in each.items()
        if name in fusion.values and (not prefix or fusion.values[name][number])
    }
    return shown | {f"{view}: likelihood": float(fusion.likelihoods[view][number])}


def _softmax(logits: Floats, among: Mask, total: float) -> Floats:
    odds: Floats = np.exp((logits - logits.max(where=among, initial=-1e9)).clip(-60, 0)) * among
    odds *= total / max(odds.sum(), 1)
    return odds
