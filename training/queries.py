"""The histories and labelled queries that the ranking is fitted on."""

import itertools
import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

from benchmarks import answer_set, dense_lives, histories, task_set
from rawrag.evaluation.cases import UNDATED, Case, Evidence, Question, Sessions, by_id, sample
from rawrag.evaluation.readers import ikat
from rawrag.text.keywords import search_terms
from training.examples import NAMES, gibberish, keywords_of, of_another
from training.sources import facts, fold_of, lines, open_set

# How much each set counts. Larger ones count for more, though not in proportion.
SAY = {
    "lives": 9,
    "lives, multilingual": 0.7,
    "lives, unembedded": 0.4,
    "lives, of two people": 1.5,
    "lives, searched": 0.7,
    "lives, by date": 0.5,
    "short lives": 0.7,
    "short lives, unembedded": 0.2,
    "replies": 0.7,
    "notes": 0.7,
    "notes, unembedded": 0.3,
    "tasks": 1.5,
    "tips": 0.3,
    "ikat": 0.7,
    "rhelm": 4,
    "memora": 1.3,
    "longmemeval": 1,
    "answers": 0.6,
    "faquad": 1.2,
    "written turns": 5,
}


class Options(NamedTuple):
    embedder: str = "default"
    embed: bool = True


def sets(data: Path) -> dict[str, tuple[Sequence[Case], Options]]:
    chance, lives = random.Random(0), dense_lives.read("fit")
    cases = [life.case for life in lives]
    layouts = task_set.read_people("fit", data / histories.PATHS["longmemeval"])
    topics = dict(ikat.topics(data / histories.PATHS["ikat"]))
    plain = {
        "lives": cases,
        "lives, of two people": list(_in_pairs(cases, chance)),
        "lives, searched": [_searched(life, chance) for life in lives],
        "lives, by date": [_by_date(life, random.Random(life.case.name)) for life in lives],
        "short lives": [_shortened(case, chance) for case in cases for _ in range(2)],
        "replies": [_replies(case, random.Random(case.name)) for case in cases],
        "notes": [_notes(life, chance) for life in lives],
        "tasks": [case for layout in ("apart", "asked before", "own life") for case in layouts[layout]],
        "tips": task_set.read_advised(data / histories.PATHS["longmemeval"])[::2],
        "ikat": [
            ikat.among(chance.choice(cases).messages, each.name, topics[each.name]) for each in open_set(data, "ikat")
        ],
        **{name: open_set(data, name) for name in ("rhelm", "memora", "longmemeval")},
        "answers": answer_set.with_questions("fit", "longmemeval", histories.read(data, "longmemeval")),
        "faquad": sample(open_set(data, "faquad"), 200),
        "written turns": list(
            _written_turns(
                [*cases, *layouts["own life"], *open_set(data, "memora"), *open_set(data, "longmemeval")], chance
            )
        ),
    }
    return {name: (each, Options()) for name, each in plain.items()} | {
        "lives, multilingual": (sample(cases, 500), Options("multilingual")),
        "notes, unembedded": ([_notes(life, chance) for life in lives], Options(embed=False)),
        "short lives, unembedded": ([_shortened(case, chance) for case in cases], Options(embed=False)),
        "lives, unembedded": (sample(cases, 300), Options(embed=False)),
    }


def with_changes() -> Iterator[tuple[Case, list[Evidence]]]:
    """Histories of every size, each with its facts and all of their changes."""
    chance = random.Random(0)
    for life in dense_lives.read("fit"):
        yield life.case, [mark.evidence for mark in life.marks]
    for case in task_set.read_own_lives("fit"):
        yield case, [each for question in case.questions for each in question.evidence]
    pairs = {name: [line.split(" | ") for line in lines(f"sentences/{name}")] for name in ("corrections", "additions")}
    for number in range(70):
        told = []  # the day, the text, and the text that it changes
        for fact, *_, change, remark in chance.sample(facts(), chance.choice([1, 1, 2, 4, 8])):
            day, later = chance.randrange(100), chance.choice([(change, fact), (remark, None), (remark, None)])
            told += [(day, fact, None), (day + chance.randint(1, 100), *later)]
        kind, day = chance.choice(list(pairs)), chance.randrange(200)
        first, second = chance.choice(pairs[kind])
        is_change = kind == "corrections"
        told += [
            (day, first, None),
            (day + (not is_change) * chance.choice([0, 0, 1, 30]), second, is_change and first),
        ]
        sessions: Sessions = {}
        for day, text, _ in sorted(told, key=lambda each: each[0]):
            for role, content in (("user", text), ("assistant", "Noted.")):
                message = {"id": f"{role} {text}", "role": role, "content": content}
                sessions.setdefault(str(day), []).append(message | {"created_at": UNDATED + timedelta(day)})
        said = {message["content"]: Evidence.of(message) for message in by_id(sessions).values()}
        changes = [replace(said[text], replaces=(said[old],) if old else ()) for _, text, old in told]
        yield Case(f"changes {number}", sessions, []), changes


def _in_pairs(cases: Sequence[Case], chance: random.Random) -> Iterator[Case]:
    """Two people tell each other their lives, and a third asks about them by name."""
    for case in cases:
        other = chance.choice([each for each in cases if each is not case and fold_of(each.name) == fold_of(case.name)])
        names = chance.sample(NAMES, 2)
        sessions = {
            f"{at} {id}": [
                each | {"id": "other " * at + each["id"], "role": "user", "name": names[at ^ (each["role"] != "user")]}
                for each in session
            ]
            for at, life in enumerate((case, other))
            for id, session in life.messages.items()
        }
        asked = [each for each in case.questions if each.kind == "question" and each.evidence[0].role == "user"]
        said = by_id(sessions)
        retold = [
            replace(each, text=of_another(each.text, names[0]), evidence=(Evidence.of(said[each.evidence[0].id]),))
            for each in asked
        ]
        yield Case(f"{case.name}/pair", sessions, [each for each in retold if names[0] in each.text])


def _searched(life: dense_lives.Life, chance: random.Random) -> Case:
    """A few of a sentence's words, or all of them, as they are typed into a search tool."""
    marked = [replace(each, replaces=()) for _, each in chance.sample(life.marks, 10)]
    said = chance.sample([each for each in by_id(life.case.messages).values() if 30 < len(each["content"]) < 120], 4)
    asked = [
        *((keywords_of(each.text, chance), each) for each in marked),
        *((each["content"], Evidence.of(each)) for each in said),
    ]
    now = life.case.questions[0].now
    return replace(life.case, questions=[Question(text, "search", "", now, (each,)) for text, each in asked])


def _by_date(life: dense_lives.Life, chance: random.Random) -> Case:
    """Its questions, with when the answer was said; and plans that are told and asked about in different words."""
    sessions = {id: list(session) for id, session in life.case.messages.items()}
    said, questions = by_id(sessions), []
    for question in chance.sample([each for each in life.case.questions if each.kind == "question"], 5):
        day = said[question.evidence[0].id]["created_at"]
        when = chance.choice([f"in {day:%B}", f"on {day.day} {day:%B %Y}", f"in {day:%B %Y}"])
        questions.append(replace(question, text=f"{question.text.rstrip('?')} {when}?"))
    for number, session in enumerate(chance.sample(list(sessions.values()), 8)):
        told, ahead = session[0]["created_at"], chance.choice([1, 1, 1, 2, 3, 4, 5, 6])
        day = told + timedelta(ahead)
        when = chance.choice(
            ["Tomorrow" if ahead == 1 else f"In {ahead} days", f"On {day:%A}", f"On {day.day} {day:%B}"]
        )
        content = f"{when} {chance.choice(lines('sentences/plans'))}"
        session.append({"id": f"plan {number}", "role": "user", "content": content, "created_at": told})
        asked, days_after = chance.choice([line.split(" | ") for line in lines("queries/of-a-day")])
        text, now = asked.replace("@", f"{day.day} {day:%B}"), day + timedelta(int(days_after))
        questions.append(Question(text, "date", "", now, (Evidence.of(session[-1]),)))
    return Case(f"{life.case.name}/by date", sessions, questions)


def _shortened(case: Case, chance: random.Random) -> Case:
    """The few messages that a new user has."""
    questions = chance.sample([each for each in case.questions if each.evidence], chance.choice([1, 3, 8]))
    ids = {each.id for question in questions for each in question.evidence}
    kept = {id: [each for each in session if each["id"] in ids] for id, session in case.messages.items()}
    alone = [replace(each, evidence=tuple(replace(e, replaces=()) for e in each.evidence)) for each in questions]
    idle = chance.sample([each for each in case.questions if not each.evidence], 2)
    return Case(f"{case.name}/{chance.random()}", {id: each for id, each in kept.items() if each}, alone + idle)


def _replies(case: Case, chance: random.Random) -> Case:
    """The same question as before, or its main words, which needs the answer that it got."""
    sessions = chance.sample(list(case.messages.items()), chance.choice([2, 6, len(case.messages)]))
    exchanges = [pair for _, session in sessions for pair in itertools.pairwise(session) if pair[0]["role"] == "user"]
    asked = [
        (before["content"].rpartition(". ")[2], reply) for before, reply in exchanges if "?" in before["content"][-2:]
    ]
    asked = [(text, reply) for text, reply in asked if len(text) > 25]
    questions = [
        Question(
            chance.choice([text, keywords_of(text, chance)]), "search", "", case.questions[0].now, (Evidence.of(reply),)
        )
        for text, reply in chance.sample(asked, min(len(asked), 8))
    ]
    return Case(f"{case.name}/replies", dict(sorted(sessions, key=lambda each: each[1][0]["created_at"])), questions)


def _notes(life: dense_lives.Life, chance: random.Random) -> Case:
    """A few answers, kept as notes under any role, and the questions that they answer, which may sound general."""
    said = list(by_id(life.case.messages).values())
    asked = [
        (before["content"].rpartition(". ")[2], reply) for before, reply in zip(said[::2], said[1::2], strict=False)
    ]
    shared = [
        each for each in asked if len(set(search_terms(each[0], True)) & set(search_terms(each[1]["content"]))) > 3
    ]
    role, now = chance.choice(["assistant", "tool", "user"]), life.case.questions[0].now
    chosen = chance.sample(shared, min(len(shared), chance.choice([1, 4, 12])))
    notes = [reply | {"role": role} for _, reply in chosen]
    questions = [
        Question(text, "search", "", now, (Evidence.of(note),))
        for (question, _), note in zip(chosen, notes, strict=True)
        for text in (question, f"What is the {keywords_of(note['content'], chance)}?")
    ]
    idle = chance.sample([each for each in life.case.questions if each.kind == "none"], 3)
    return Case(f"{life.case.name}/{chance.random()}", {"notes": notes}, questions + idle if notes else [])


def _written_turns(cases: Sequence[Case], chance: random.Random) -> Iterator[Case]:
    """Turns that say only whether they need memory, each put to a history whose tagger hasn't seen it."""
    asked: dict[str, list[Question]] = {case.name: [] for case in cases}
    written = [
        (name, line)
        for name in ("none", "long-none", "task", "follow-up", "new-subject")
        for line in lines(f"queries/{name}")
    ]
    brief = [(name, line) for name, line in written if name == "none" and len(line) <= 30]  # which match by chance
    for name, line in [*written, *brief, *(("none", gibberish(chance)) for _ in range(30))]:
        case = chance.choice([each for each in cases if fold_of(each.name) == fold_of(line)])
        *earlier, last = dense_lives.turns(line)
        asked[case.name].append(
            Question(last["content"], name.removeprefix("long-"), "", case.questions[0].now, earlier=tuple(earlier))
        )
    return (replace(case, questions=asked[case.name]) for case in cases)
