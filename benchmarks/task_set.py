"""The task set: made-up people's asides, dropped into 100,000 tokens of unrelated chat.

The facts and tasks are model-written. The unrelated chat is read from a LongMemEval file.
"""

import json
import random
import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from rawrag.evaluation.cases import Case, Evidence, Question
from rawrag.evaluation.readers import read_cases
from rawrag.text.tokens import DEFAULT_ENCODING, exact_counter

FOLDERS = {"fit": Path(__file__).parents[1] / "training/data/tasks", "held_out": Path(__file__).with_name("tasks")}
FIRST_DAY = datetime(2026, 1, 5, 9, tzinfo=UTC)
DAYS, ASKED_ON_DAY = 300, 320
FILLER_TOKENS, TIPS_EACH = 100_000, 20

LAYOUTS = {
    "apart": "each aside and its reply are an exchange of their own",
    "asked before": "the same, and each task has been given up to four times already",
    "spliced": "each aside is put between the sentences of an unrelated message",
    "crowded": "spliced, along with the asides of two other people, so that being an aside isn't enough",
    "own life": "spliced into the person's own long accounts of their days, which are full of names and near misses",
}

_SENTENCE = re.compile(r".+?(?:[a-z][.!?]\s+|\Z)", re.DOTALL)

Session = list[dict[str, Any]]


def read_people(half: str, longmemeval: Path) -> dict[str, list[Case]]:
    """The people of the half "fit" or "held_out", in each layout. No two share their unrelated chat."""
    fillers = read_cases("longmemeval", longmemeval)[half == "held_out" :: 2]
    people: dict[str, list[Case]] = {layout: [] for layout in LAYOUTS}
    for at, (file, written) in enumerate(_written(half)):
        for layout in LAYOUTS.keys() - {"own life"}:
            people[layout].append(_person(f"{file.stem}-{layout}", layout, written, _unrelated(fillers[at])))
    return people | {"own life": read_own_lives(half)}


def read_own_lives(half: str) -> list[Case]:
    """The one layout that needs no outside data."""
    lives = ((file.parent / "lives" / f"{file.stem}.txt", written) for file, written in _written(half))
    return [
        _person(f"{life.stem}-own life", "own life", written, _life(life)) for life, written in lives if life.exists()
    ]


def _written(half: str) -> list[tuple[Path, list[dict[str, Any]]]]:
    """Each person's file, with its content followed by the other people's."""
    files = sorted(FOLDERS[half].glob("*.json"))
    written = [json.loads(file.read_bytes()) for file in files]
    return [(file, written[at:] + written[:at]) for at, file in enumerate(files)]


def read_advised(longmemeval: Path) -> list[Case]:
    """More people to fit on, all of whose facts come from the assistant."""
    fillers = read_cases("longmemeval", longmemeval)[::2]
    lines = (FOLDERS["fit"] / "tips.txt").read_text("utf-8").splitlines()[1:]
    people, count = [], len(lines) // TIPS_EACH
    for at in range(count):
        rows = list(enumerate(line.split(" | ") for line in lines[at::count]))
        facts = [
            {
                "id": id,
                "day": id * DAYS // TIPS_EACH,
                "said_by": "assistant",
                "user": user,
                "assistant": reply,
                "value": value,
            }
            for id, (user, reply, value, _) in rows
        ]
        written = {"facts": facts, "tasks": [{"task": task, "needs": [id]} for id, (*_, task) in rows]}
        layout = ("apart", "spliced")[at % 2]
        people.append(_person(f"advised-{at}", layout, [written], _unrelated(fillers[at % 5])))
    return people


def _person(name: str, layout: str, people: list[dict[str, Any]], sessions: list[Session]) -> Case:
    chance = random.Random(name)
    for other in people[1:3] if layout == "crowded" else []:
        for fact in other["facts"]:
            _drop(fact, sessions, layout, chance)
    for task in people[0]["tasks"] if layout == "asked before" else []:
        for session in chance.sample(sessions, chance.randint(0, 4)):
            session += _exchange({"user": task["task"], "assistant": "Done."}, chance)
    elsewhere = "\n".join(message["content"] for session in sessions for message in session)
    needs = {}
    for fact in people[0]["facts"]:
        first, *changed = (
            _evidence(said, message, elsewhere) for said, message in _drop(fact, sessions, layout, chance)
        )
        needs[fact["id"]] = replace(changed[0], replaces=(first,)) if changed else first
    dated = {
        f"s{number}": [_dated(message, number * DAYS // len(sessions)) for message in session]
        for number, session in enumerate(sessions)
    }
    wanted = [[needs[id] for id in task["needs"]] for task in people[0]["tasks"]]
    questions = [
        Question(task["task"], _kind(each), "", _day(ASKED_ON_DAY), tuple(each))
        for task, each in zip(people[0]["tasks"], wanted, strict=True)
    ]
    return Case(name, dated, questions)


def _drop(fact: dict[str, Any], sessions: list[Session], layout: str, chance: random.Random) -> list[tuple[Any, Any]]:
    """Puts a fact, and its change if it has one, into the chat. Gives each with the message that now holds it."""
    dropped = []
    for said in filter(None, [fact, fact.get("change")]):
        session = sessions[min(said["day"] * len(sessions) // DAYS, len(sessions) - 1)]
        at = 2 * chance.randrange(len(session) // 2)
        by_assistant = said.get("said_by") == "assistant"
        if layout in ("apart", "asked before"):
            session[at:at] = _exchange(said, chance)
        else:
            for message in session[at : at + 1 + by_assistant]:
                message["parts"].insert(chance.randint(0, len(message["parts"])), f"{_ended(said[message['role']])} ")
                message["content"] = "".join(message["parts"]).strip()
        dropped.append((said, session[at + by_assistant]))
    return dropped


def _exchange(said: dict[str, Any], chance: random.Random) -> Session:
    return [{"id": f"{chance.random()}", "role": role, "content": said[role]} for role in ("user", "assistant")]


def _unrelated(filler: Case) -> list[Session]:
    """Sessions in which the two take turns, the user first."""
    count, sessions, tokens = exact_counter(DEFAULT_ENCODING), [], 0
    for session in filler.messages.values():
        in_turns = all(message["role"] == ("user", "assistant")[at % 2] for at, message in enumerate(session))
        if len(session) > 1 and in_turns and tokens < FILLER_TOKENS:
            sessions.append([_in_sentences(message) for message in session])
            tokens += sum(count(message["content"]) for message in session)
    return sessions


def _life(file: Path) -> list[Session]:
    entries = enumerate(file.read_text("utf-8").strip().split("\n\n")[1:])
    return [
        [
            _in_sentences({"id": f"{at}-{role}", "role": role, "content": text})
            for role, text in (("user", entry), ("assistant", "Noted."))
        ]
        for at, entry in entries
    ]


def _in_sentences(message: dict[str, Any]) -> dict[str, Any]:
    return message | {"parts": _SENTENCE.findall(f"{message['content']} ")}


def _evidence(said: dict[str, Any], message: dict[str, Any], elsewhere: str) -> Evidence:
    """The value; with the words around it if the rest of the chat holds it too, so that no find is by chance."""
    value, text = said["value"], said[message["role"]]
    if value in elsewhere:
        value = text[max(text.index(value) - 12, 0) : text.index(value) + len(value) + 12].strip()
    return Evidence(message["id"], message["role"], value)


def _kind(needs: list[Evidence]) -> str:
    if any(need.role == "assistant" for need in needs):
        return "assistant"
    return "changed" if any(need.replaces for need in needs) else "plain"


def _dated(message: dict[str, Any], day: int) -> dict[str, Any]:
    return {key: message[key] for key in ("id", "role", "content")} | {"created_at": _day(day)}


def _day(number: int) -> datetime:
    return FIRST_DAY + timedelta(number)


def _ended(text: str) -> str:
    return text if text[-1] in ".!?" else f"{text}."
