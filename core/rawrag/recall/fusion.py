"""The learned model: weighs the signals into the odds that each passage is needed.

A passage can be needed in several ways, which are called views. The query's outlook gives each view its share of the
odds, and the view's passages compete for that share, with each other and with "none of these".
"""

import math
from typing import Literal, NamedTuple

import numpy as np

from rawrag.models.vectors import Floats
from rawrag.presets import Weights
from rawrag.recall.outlook import outlook
from rawrag.recall.shortlist import Shortlist
from rawrag.recall.signals import SIGNALS


class View(NamedTuple):
    speakers: Literal["user", "others", "all"]
    whole_messages: bool


VIEWS = {
    # What the user said on the query's subject, and what they were told. Both need their whole message.
    "conversation": View("user", True),
    "answer": View("others", True),
    # A remark about their likes or plans, which a task rests on.
    "preference": View("user", True),
    # Something that the user dropped in passing, and something short that they were told.
    "aside": View("user", False),
    "tip": View("others", False),
    # Whatever matches, whoever said it.
    "match": View("all", False),
}
GATE, CHANGE = "gate", "change"  # the other sets of weights: for whether memory is needed, and for corrections
BAR = "bar"  # the weight of "none of these"
ANSWERED = 0.9  # of a query's words: if one statement has so many, it is never ruled out, however general it sounds
LARGEST_SHARE = 4.0  # as a logarithm
MOST_MODELS = 8
_WHOLE = np.array([view.whole_messages for view in VIEWS.values()])


class Fusion(NamedTuple):
    """Its arrays have an entry for each passage on the shortlist."""

    gate: float  # the probability that the query needs memory at all
    odds: Floats  # if it does; a row for each view
    values: dict[str, Floats]  # of each signal

    @property
    def whole(self) -> Floats:
        """The odds that it is needed with its whole message."""
        total: Floats = self.odds[_WHOLE].sum(axis=0)
        return total

    @property
    def alone(self) -> Floats:
        total: Floats = self.odds[~_WHOLE].sum(axis=0)
        return total


def fuse(shortlist: Shortlist, weights: Weights) -> Fusion:
    model = _model(weights)
    found = {name: values for name in model.signals if (values := SIGNALS[name](shortlist)) is not None}
    table = np.array(list(found.values()), np.float32).reshape(len(found), len(shortlist))
    logits = np.einsum("vs,sp->vp", model.by_view[:, [name in found for name in model.signals]], table)
    of_query = outlook(shortlist)
    *of_views, of_gate = np.vecdot(model.of_query, [of_query.get(name, 0) for name in model.outlook]).tolist()
    shares = np.exp(np.minimum(of_views, LARGEST_SHARE)).astype(np.float32) * model.is_used
    odds = np.exp((logits - model.bars).clip(-60, 60)) * speakers(shortlist)
    odds *= shares[:, None] / (1 + odds.sum(axis=1, keepdims=True))
    gate = 1 / (1 + math.exp(min(-of_gate, 60))) if GATE in weights else 1.0
    if of_query["told_share"] > ANSWERED - 0.2 * of_query["small_history"]:
        gate = max(gate, 0.5)
    return Fusion(gate, odds, dict(zip(found, table, strict=True)))


def speakers(shortlist: Shortlist) -> Floats:
    """For each view, which passages are in it."""
    rows = {"user": shortlist.by_user, "others": ~shortlist.by_user, "all": np.ones(len(shortlist), bool)}
    return np.array([rows[view.speakers] for view in VIEWS.values()], np.float32)


def explain(fusion: Fusion, weights: Weights, row: int) -> dict[str, float]:
    """What each signal added to the log-odds, in the view that did most to bring the passage back."""
    view = list(VIEWS)[int(fusion.odds[:, row].argmax())]
    used = {**weights.get(view, {}), "reranker": 1.0}
    parts = {name: float(used[name] * each[row]) for name, each in fusion.values.items() if name in used}
    return parts | {f"{view}: odds": float(fusion.odds[:, row].max()), "query: needs memory": fusion.gate}


class _Model:
    """The weights as matrices."""

    def __init__(self, weights: Weights) -> None:
        self._weights = weights  # held, so that their id isn't reused
        views = [weights.get(view, {}) for view in VIEWS]
        rows = [*views, weights.get(GATE, {})]
        self.signals = [name for name in SIGNALS if any(name in view for view in views)]
        self.outlook = sorted({name for row in rows for name in row} - {*self.signals, BAR})
        self.by_view = np.array([[view.get(name, 0) for name in self.signals] for view in views], np.float32)
        self.of_query = np.array([[row.get(name, 0) for name in self.outlook] for row in rows], np.float64)
        self.bars = np.array([[view.get(BAR, 0)] for view in views], np.float32)
        self.is_used = np.array([view in weights for view in VIEWS])


_models: dict[int, _Model] = {}


def _model(weights: Weights) -> _Model:
    """A preset's weights never change."""
    if len(_models) > MOST_MODELS:
        _models.clear()
    return _models.get(id(weights)) or _models.setdefault(id(weights), _Model(weights))
