"""A made-up quarter of a support desk, with and without `Policy.tickets()` and with no LLM.

python -m benchmarks.support_desk --plot docs/images/consolidation.png
"""

import argparse
import shutil
import tempfile
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

from benchmarks.support_desk_tickets import DAYS, START, Desk
from rawrag import Memory, Policy

USER = "desk"
STEP_DAYS = 15


class Figures(NamedTuple):
    """All but `live` are pairs: in how many contexts, of how many."""

    live: int
    outdated: tuple[int, int]
    current: tuple[int, int]
    only_current: tuple[int, int]
    rare: tuple[int, int]


def measure(memory: Memory, desk: Desk, day: int, max_tokens: int, live: int) -> Figures:
    """Asks about every problem so far: in words that no ticket has, and in each of the customers' own."""
    tickets = {f"{ticket.number}-fix": ticket for ticket in desk.tickets if ticket.day < day}
    latest = {}
    for ticket in tickets.values():
        latest[ticket.query] = max(ticket.version, latest.get(ticket.query, 0))
    outdated, current, only_current, rare = [], [], [], []
    for query, version in latest.items():
        for wording in (query, *desk.wordings[query]):
            context = memory.recall(
                wording, user_id=USER, now=START + timedelta(day), max_tokens=max_tokens, record_use=False
            )
            shown = (tickets.get(hit.message_ids[0]) for hit in context.hits if not desk.is_chatter(hit.text))
            versions = {ticket.version for ticket in shown if ticket and ticket.query == query}
            if query in desk.rare:
                rare.append(bool(versions))
                continue
            current.append(version in versions)
            only_current.append(versions == {version})
            if version:
                outdated.append(bool(versions - {version}))
    return Figures(live, *((sum(each), len(each)) for each in (outdated, current, only_current, rare)))


def run(desk: Desk, budgets: list[int], folder: Path) -> dict[tuple[str, int], dict[int, Figures]]:
    """By method and budget, then by day. The tickets are embedded once, and each cycle runs on a copy."""
    results: dict[tuple[str, int], dict[int, Figures]] = {}
    for day in range(STEP_DAYS, DAYS + 1, STEP_DAYS):
        with Memory(folder / "plain.db") as memory:
            new = [ticket for ticket in desk.tickets if day - STEP_DAYS <= ticket.day < day]
            memory.add([message for ticket in new for message in ticket.messages()], user_id=USER)
        copy = shutil.copy(folder / "plain.db", folder / f"{day}.db")
        live = 2 * sum(ticket.day < day for ticket in desk.tickets)
        methods = ["plain", "ranking only", "consolidated"] if day == DAYS else ["plain", "consolidated"]
        for method in methods:
            with Memory(copy, policy=None if method == "plain" else Policy.tickets()) as memory:
                if method == "consolidated":
                    report = memory.consolidate(now=START + timedelta(day))
                    live -= report.archived
                    if day == DAYS:
                        print(report, _wrongly_superseded(desk, report))
                for budget in budgets if day == DAYS else budgets[:1]:
                    results.setdefault((method, budget), {})[day] = measure(memory, desk, day, budget, live)
    return results


def _wrongly_superseded(desk: Desk, report) -> str:
    superseded = {move.message_ids[-1] for move in report.moves if move.reason == "superseded"}
    tickets = [ticket for ticket in desk.tickets if f"{ticket.number}-fix" in superseded]
    wrong = sum(ticket.version == desk.version(ticket.query, DAYS) for ticket in tickets)
    return f"Of {len(tickets):,} superseded tickets, {wrong:,} had the current fix."


def plot(results: dict[tuple[str, int], dict[int, Figures]], budget: int, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.4), layout="constrained")
    titles = {"current": "Current fix recalled", "only_current": "Current fix, and no outdated one"}
    for axes, (name, title) in zip(figure.subplots(1, 2, sharey=True), titles.items(), strict=True):
        for method, label, style in (("plain", "without", "o--"), ("consolidated", "with Policy.tickets()", "s-")):
            by_day = {day: getattr(figures, name) for day, figures in results[method, budget].items()}
            axes.plot([day / 30 for day in by_day], [100 * n / of for n, of in by_day.values()], style, label=label)
        axes.set(title=title, xlabel="months", ylabel="% of contexts", ylim=(0, 103))
        axes.label_outer()
        axes.grid(alpha=0.3)
    axes.legend(loc="lower left")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--desk", default="home", choices=["office", "shop", "home"])
    parser.add_argument("--tickets", type=int, default=5000)
    parser.add_argument("--seed", type=int, default=21)
    parser.add_argument("--max-tokens", type=int, nargs="+", default=[2000, 500], help="the first is plotted")
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        results = run(Desk(options.desk, options.tickets, options.seed), options.max_tokens, Path(folder))
    print(f"{'':21}", *(f"{name:>12}" for name in Figures._fields))
    for (method, budget), by_day in sorted(results.items(), key=lambda item: item[0][::-1], reverse=True):
        live, *shares = by_day[DAYS]
        print(f"{method:14}{budget:7,} {live:12,}", *(f"{f'{n}/{of}':>12}" for n, of in shares))
    if options.plot:
        plot(results, options.max_tokens[0], options.plot)


if __name__ == "__main__":
    main()
