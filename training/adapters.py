"""Fits the linear maps of one embedder's adapter."""

import random
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch.nn.functional import dropout, log_softmax

from benchmarks import dense_lives, histories
from rawrag import Passages
from rawrag.evaluation.cases import Case
from rawrag.models.vectors import unit
from rawrag.text.chunker import ChunkInput
from rawrag.write.indexer import Indexer
from training import examples, sources
from training.tagger import known_loss, numbers_of, turn_label, turn_loss

FACT, PLAIN_TASK, HIDDEN_TASK, CHANGE, REMARK = range(5)
TASKS = [PLAIN_TASK, HIDDEN_TASK]
SHARPNESS, SHRINKAGE, DROPOUT = 14, 0.01, 0.2
STEPS, BATCH, FIRST_RATE = 240, 384, 0.003
LIVES_SAY = 0.4  # beside the example facts
REGRESSION_SHRINKAGE = 4e-5


class Life(NamedTuple):
    requests: np.ndarray
    passages: np.ndarray
    needed: torch.Tensor  # a row for each request, and a column for each passage


def train(data: Path, alias: str, folders: dict[int | None, Path]) -> None:
    """Writes an adapter for each fold that is left out."""
    indexer, chance, facts = Indexer(Passages(), alias), random.Random(0), sources.facts()
    vectors = unit(indexer.vectors([text for each in facts for text in each])).reshape(len(facts), REMARK + 1, -1)
    lives = {life.case.name: _of_life(life.case, indexer) for life in dense_lives.read("fit")}
    passages = [each for said in examples.written_messages(data, chance) for each in _passages(said, indexer)]
    turns = [(each.text, turn_label(each), each.fold) for each in examples.turns(data, chance)]
    maps = {
        "tags": _regressions(indexer, passages, known_loss, folders),
        "turn": _regressions(indexer, turns, turn_loss, folders),
    }
    for fold, folder in folders.items():
        needs = needs_map(vectors, [each for name, each in lives.items() if sources.fold_of(name) != fold])
        tables = {"needs": needs} | {name: each[fold] for name, each in maps.items()}
        np.savez(folder / f"{alias}.npz", **{name: each.astype(np.float16) for name, each in tables.items()})


def _of_life(case: Case, indexer: Indexer) -> Life:
    said = [
        ChunkInput(each["id"], "user", None, each["content"])
        for each in histories.in_order(case)
        if each["role"] == "user"
    ]
    texts = {each.place: each.text for each in said}
    passages = [span for (span,) in indexer.chunker.cut(said, indexer.count)]

    def holds(id, start, stop, evidence) -> bool:
        at = texts[id].index(evidence.text) if id == evidence.id else np.inf
        return min(stop, at + len(evidence.text)) - max(start, at) > min(len(evidence.text), stop - start) / 2

    asked = [
        ("\n".join([*(turn["content"] for turn in question.earlier), question.text]), rows)
        for question in case.questions
        for evidence in question.evidence
        if any(rows := [any(holds(*span, each) for each in (evidence, *evidence.replaces)) for span in passages])
    ]
    return Life(
        unit(indexer.vectors([text for text, _ in asked])),
        unit(indexer.vectors([texts[id][start:stop] for id, start, stop in passages])),
        torch.tensor([rows for _, rows in asked]),
    )


def needs_map(vectors: np.ndarray, lives: list[Life]) -> np.ndarray:
    """The map that best picks each task's fact, and its change, out of all that a history would hold."""
    torch.manual_seed(0)
    count, _, width = vectors.shape
    mean = vectors.mean(axis=(0, 1))
    spread = np.sqrt(np.square(vectors - mean).sum(axis=2).mean())  # some embedders keep all texts close together
    standard = torch.tensor((vectors - mean) / spread).transpose(0, 1)
    tasks, stored = (standard[fields].flatten(0, 1) for fields in (TASKS, [FACT, CHANGE, REMARK, *TASKS]))
    own, turn, offset = (
        each.requires_grad_() for each in (torch.ones(1), torch.zeros(width, width), torch.zeros(width))
    )
    optimiser = torch.optim.Adam([own, turn, offset], FIRST_RATE)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, STEPS)
    lives = [Life(*(torch.tensor((each - mean) / spread) for each in life[:2]), life.needed) for life in lives]

    def mapped(queries):
        return SHARPNESS * (own * queries + dropout(queries, DROPOUT) @ turn.T + offset)

    def in_life(life: Life):
        chances = log_softmax(mapped(life.requests) @ dropout(life.passages, DROPOUT).T, 1)
        return -chances.masked_fill(~life.needed, -1e4).logsumexp(1).mean()

    for step in range(STEPS):
        rows = torch.randint(len(tasks), (BATCH,))
        columns = rows[:, None] % count + torch.tensor([0, count])
        with torch.autocast("cpu", torch.bfloat16):
            logits = (mapped(tasks[rows]) @ stored.T).float()
        logits = logits.scatter(1, rows[:, None] + 3 * count, -torch.inf)  # other tasks are rivals, but not this one
        surprise = -log_softmax(logits, 1).gather(1, columns).mean()
        surprise += LIVES_SAY * torch.stack(list(map(in_life, lives[step % 3 :: 3]))).mean()
        optimiser.zero_grad()
        (surprise + SHRINKAGE * turn.square().sum()).backward()
        optimiser.step()
        schedule.step()
    matrix = (own * torch.eye(width) + turn).detach().numpy() / spread**2
    return np.column_stack([matrix, offset.detach().numpy() / spread - matrix @ mean])


def _passages(said: examples.Said, indexer: Indexer):
    """A passage has a tag if a fair part of it has."""
    labels = np.array([numbers_of(label) for _, label in said.parts]).repeat([len(text) for text, _ in said.parts], 0)
    for ((_, start, stop),) in indexer.chunker.cut([ChunkInput(0, "user", None, said.text)], indexer.count):
        own = labels[start:stop]
        if not (own[:, -1] == 1).any():  # a vector can't tell whose words they are
            yield said.text[start:stop], np.where((own == 1).mean(0) > 0.2, 1, own.min(0))[:-1], said.fold


def _regressions(indexer: Indexer, labelled, loss, folds):
    texts, labels, fold_of_each = zip(*labelled, strict=True)
    vectors, labels = torch.tensor(unit(indexer.vectors(texts))), torch.tensor(np.array(labels))
    kept = {fold: torch.tensor([each != fold for each in fold_of_each]) for fold in folds}
    return {fold: _regression(vectors[rows], labels[rows], loss) for fold, rows in kept.items()}


def _regression(vectors, labels, loss) -> np.ndarray:
    mean = vectors.mean(0)
    spread = (vectors - mean).square().sum(1).mean().sqrt()
    standard, layer = (vectors - mean) / spread, torch.nn.Linear(vectors.shape[1], labels.shape[1])
    optimiser = torch.optim.LBFGS(layer.parameters(), max_iter=80, line_search_fn="strong_wolfe")
    shrinkage = REGRESSION_SHRINKAGE / (labels.shape[1] if loss is known_loss else 1)  # which is a mean over them

    def objective():
        optimiser.zero_grad()
        value = loss(layer(standard), labels) + shrinkage * layer.weight.square().sum()
        value.backward()
        return value

    optimiser.step(objective)
    matrix = layer.weight.detach() / spread
    return torch.column_stack([matrix, layer.bias.detach() - matrix @ mean]).numpy()
