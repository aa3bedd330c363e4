"""Fits the ranking's associations on the example facts, for each embedder that has them.

    python -m training.associations [--write]

It reports on a seventh of the examples, left out of the fit. --write fits on all of them, and saves the maps.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import dropout, log_softmax

from rawrag import Passages, models
from rawrag.models.vectors import unit
from rawrag.recall.associations import Associations, file_of
from rawrag.write.indexer import Indexer

FACT, PLAIN_TASK, HIDDEN_TASK, CHANGE, REMARK = range(5)
TASKS = [PLAIN_TASK, HIDDEN_TASK]
SHARPNESS, SHRINKAGE, DROPOUT = 14, 0.005, 0.2
STEPS, BATCH, FIRST_RATE = 200, 1024, 0.003


def examples(embedder_name):
    """For each example, the vector of each of its fields."""
    files = sorted((Path(__file__).parent / "data/facts").glob("*.txt"))
    lines = [line.split(" | ") for file in files for line in file.read_text("utf-8").splitlines()]
    vectors = Indexer(Passages(), embedder_name).vectors([text for line in lines for text in line])
    return unit(vectors).reshape(len(lines), REMARK + 1, -1)


def fitted(vectors):
    """The matrix and offset that best pick each task's fact, and its change, out of all that a history would hold."""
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
    for _ in range(STEPS):
        rows = torch.randint(len(tasks), (BATCH,))
        turned = own * tasks[rows] + dropout(tasks[rows], DROPOUT) @ turn.T + offset
        columns = rows[:, None] % count + torch.tensor([0, count])
        logits = SHARPNESS * turned @ dropout(stored, DROPOUT).T
        logits = logits.scatter(1, rows[:, None] + 3 * count, -torch.inf)  # other tasks are rivals, but not this one
        surprise = -log_softmax(logits, 1).gather(1, columns).mean()
        optimiser.zero_grad()
        (surprise + SHRINKAGE * turn.square().sum()).backward()
        optimiser.step()
        schedule.step()
    matrix = (own * torch.eye(width) + turn).detach().numpy() / spread**2
    return Associations(matrix, offset.detach().numpy() / spread - matrix @ mean)


def in_the_top_ten(turn, vectors):
    """Percent of the plain and of the hidden tasks that find their fact, among all the facts and remarks."""
    found = []
    for task in TASKS:
        scores = turn(vectors[:, task]) @ np.concatenate([vectors[:, FACT], vectors[:, REMARK]]).T
        found.append(f"{100 * np.mean((scores > scores.diagonal()[:, None]).sum(axis=1) < 10):.0f}")
    return " / ".join(found)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--write", action="store_true")
    options = parser.parse_args()
    for name in models.ALIASES.values():
        vectors = examples(name)
        if options.write:
            np.savez(file_of(name), **{key: each.astype(np.float16) for key, each in fitted(vectors)._asdict().items()})
        else:
            left_out, rest = vectors[::7], np.delete(vectors, np.s_[::7], axis=0)
            figures = (in_the_top_ten(each, left_out) for each in (lambda task: task, fitted(rest).needed_by))
            print("| {} | {} | {} |".format(name, *figures), flush=True)


if __name__ == "__main__":
    main()
