"""Fits the weights of recall/fusion.py and recall/changes.py by maximum likelihood, which calibrates them."""

import random
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.nn.utils.rnn import pad_sequence

from rawrag.recall import fusion
from rawrag.recall.signals import SIGNALS

STEPS, BATCH, RATE = 1000, 48, 0.06
SHRINKAGE, GATE_SHRINKAGE, CHANGE_SHRINKAGE = 0.003, 0.0005, 0.00005


class Example(NamedTuple):
    """One query, with the shortlist that recall made for it."""

    outlook: dict[str, float]
    signals: np.ndarray  # a row for each passage, and a column for each of SIGNALS
    speakers: np.ndarray  # a row for each passage, and a column for each view
    # What may be needed are "units": a whole message, or a passage. Each piece of evidence is a unit of its own.
    unit_whole: np.ndarray  # for each passage, the unit that its message adds to
    unit_alone: np.ndarray  # and the one that it adds to by itself
    evidence: int  # how many of the first units are needed


class Weighted(NamedTuple):
    examples: Sequence
    say: float


def views(
    sets: Sequence[Weighted], used: dict[str, set[str]], lowest: dict[str, dict[str, float]]
) -> dict[str, dict[str, float]]:
    """`used` names the signals that each view may weigh, and `lowest` bounds some of their weights."""
    chance, everyone = random.Random(0), [each for examples, _ in sets for each in examples]
    chances = [say / len(examples) for examples, say in sets for _ in examples]
    table = np.concatenate([each.signals for each in chance.choices(everyone, chances, k=500)]).astype(np.float32)
    mean, scale = torch.tensor(table.mean(0)), torch.tensor(table.std(0).clip(0.25))
    of_query = list(everyone[0].outlook)
    allowed = torch.tensor([[name in used[view] for view in fusion.VIEWS] for name in SIGNALS])
    bounds = (
        torch.tensor([[lowest[view].get(name, -np.inf) for view in fusion.VIEWS] for name in SIGNALS]) * scale[:, None]
    )
    is_whole = torch.tensor([view.whole_messages for view in fusion.VIEWS.values()])
    torch.manual_seed(0)
    weights, shares = (
        torch.randn(len(names), len(fusion.VIEWS)).div(20).requires_grad_() for names in (SIGNALS, of_query)
    )
    common = torch.zeros(len(SIGNALS), 1, requires_grad=True)  # so that a view with few examples learns from the others
    bars = torch.full([len(fusion.VIEWS)], 8.0, requires_grad=True)
    optimiser = torch.optim.Adam([weights, common, shares, bars], RATE)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, STEPS)
    for _ in range(STEPS):
        batch = chance.choices(everyone, chances, k=BATCH)
        signals, speakers, unit_whole, unit_alone = (
            pad_sequence([torch.from_numpy(each[field]) for each in batch], True) for field in range(1, 5)
        )
        scaled = (weights + common) * allowed / scale[:, None]
        odds = (signals.float() @ scaled - mean @ scaled - bars).clamp(max=40).exp() * speakers
        outlook = torch.tensor([list(each.outlook.values()) for each in batch])
        odds = odds * (outlook @ shares).clamp(max=fusion.LARGEST_SHARE).exp()[:, None] / (1 + odds.sum(1, True))
        of_units = torch.zeros(BATCH, int(max(unit_whole.max(), unit_alone.max())) + 1)
        of_units = of_units.scatter_add(1, unit_whole, odds[..., is_whole].sum(2))
        of_units = of_units.scatter_add(1, unit_alone, odds[..., ~is_whole].sum(2))
        counts = torch.tensor([each.evidence for each in batch])
        needed = torch.arange(of_units.shape[1]) < counts[:, None]
        surprise = (of_units.log1p() - needed * (of_units + 1e-9).log()).sum(1) / counts.clamp(1).sqrt()
        optimiser.zero_grad()
        (
            surprise.mean() + SHRINKAGE * (weights.square().sum() + common.square().sum() / 4 + shares.square().sum())
        ).backward()
        optimiser.step()
        schedule.step()
        weights.data = weights.data.maximum(bounds - common.data)
    scaled = ((weights + common) * allowed / scale[:, None]).detach()
    return {
        view: _named(SIGNALS, scaled[:, at])
        | _named([fusion.BAR], [(mean @ scaled + bars.detach())[at]])
        | _named(of_query, shares[:, at].detach())
        for at, view in enumerate(fusion.VIEWS)
    }


def gate(needing: Sequence[Weighted], not_needing: Sequence[Weighted]) -> dict[str, float]:
    """The examples are outlooks."""
    rows = [
        (list(outlook.values()), label, say / len(examples))
        for label, sets in ((1.0, needing), (0.0, not_needing))
        for examples, say in sets
        for outlook in examples
    ]
    table, labels, says = map(torch.tensor, zip(*rows, strict=True))

    def surprise(weights):
        return binary_cross_entropy_with_logits(table @ weights, labels, says / says.mean())

    return _named(needing[0].examples[0], _minimum(surprise, table.shape[1], GATE_SHRINKAGE))


class Changed(NamedTuple):
    """One passage against the later ones that may have changed it."""

    signals: dict[str, np.ndarray]
    is_change: np.ndarray  # all False if it still holds


def changes(examples: Sequence[Changed]) -> dict[str, float]:
    table = pad_sequence([torch.tensor(np.stack(list(each.signals.values()), 1)).float() for each in examples], True)
    real = pad_sequence([torch.ones(len(each.is_change)) for each in examples], True)
    right = pad_sequence([torch.tensor(each.is_change) for each in examples], True)

    def surprise(weights):
        odds = (table @ weights).clamp(-40, 40).exp() * real
        return (odds.sum(1).log1p() - ((odds * right).sum(1) + ~right.any(1)).log()).mean()

    return _named(examples[0].signals, _minimum(surprise, table.shape[2], CHANGE_SHRINKAGE))


def _minimum(loss, count: int, shrinkage: float):
    weights = torch.zeros(count, requires_grad=True)
    optimiser = torch.optim.LBFGS([weights], max_iter=150, line_search_fn="strong_wolfe")

    def objective():
        optimiser.zero_grad()
        (value := loss(weights) + shrinkage * weights.square().sum()).backward()
        return value

    optimiser.step(objective)
    return weights.detach()


def _named(names, weights) -> dict[str, float]:
    return {name: round(float(weight), 2) for name, weight in zip(names, weights, strict=True) if abs(weight) >= 0.005}
