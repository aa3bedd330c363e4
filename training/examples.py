"""Labelled messages and turns, for the tagger and the adapters."""

import functools
import json
import random
import re
import string
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks import dense_lives, histories, task_set
from rawrag.evaluation.readers import ikat
from rawrag.models.tagger import KINDS
from rawrag.text.sentences import sentences
from training.sources import facts, fold_of, lines, open_set

# A label has a character for each of the tagger's TAGS, and last for "pasted": 1, 0, or ? where it isn't known.
CHATTER, PASTED, NO_INSTRUCTION = "00000", "00001", "0???0"
OF_MARK = {"rule": "10000", "fact": "01000", "event": "0?010", "tip": "0?0?0", "quote": PASTED}
OF_CHANGE = {"rule": "10100", "fact": "011?0", "event": "0?110", "tip": "0?1?0"}
OF_FILE = {
    "rules": "1?000",
    "more-rules": "1?000",
    "spoken-rules": "1?000",
    "spoken-revocations": OF_CHANGE["rule"],
    "spoken-oneoff": "000?0",
    "revocations": OF_CHANGE["rule"],
    "limits": OF_MARK["fact"],
    "changes": OF_CHANGE["fact"],
    "oneoff": "000?0",
    "near-rules": "0?0?0",
    "general": CHATTER,
    "near-forget": NO_INSTRUCTION,
    "forget-requests": "00?00",
}
OF_OTHER_LANGUAGES = {"rule": "1?000", "fact": OF_MARK["fact"], "change": OF_CHANGE["fact"], "chatter": "000?0"}
NEEDS_SOMETHING = ("task", "recollection", "answer")
NAMES = ["Ana", "Will", "Priya", "Tomasz", "Hope", "Kofi", "Mei", "Lars", "Noor", "Diego", "Jane", "Robert"]
ALWAYS = -1  # the fold of what no fit leaves out


class Said(NamedTuple):
    """A user's message, as stretches of text that each have a label."""

    parts: tuple[tuple[str, str], ...]
    fold: int = ALWAYS

    @property
    def text(self) -> str:
        return "".join(text for text, _ in self.parts)


class Turn(NamedTuple):
    text: str
    kinds: tuple[str, ...]  # that it may be of
    leans: bool | None  # on the turns before it
    fold: int = ALWAYS


def written_messages(data: Path, chance: random.Random) -> list[Said]:
    """Each call draws other samples."""
    return [
        *_of_lives(),
        *_sentences(),
        *_of_facts(chance, 400),
        *(Said(((each[3], OF_CHANGE["fact"]),)) for each in chance.sample(facts(), 500)),
        *_of_memorycode(data, chance),
        *chance.sample(_of_memora(data), 700),
        *chance.sample(_of_long_chats(data), 250),
    ]


def messages(data: Path, chance: random.Random) -> list[Said]:
    written = written_messages(data, chance)
    single = [each for each in written if each.fold == ALWAYS]
    single += [each for each in single if each.parts[0][1].startswith("1")]  # instructions matter most
    return [*written, *_composed(single, _of_long_chats(data), chance), *_of_diaries(chance)]


@functools.cache
def ordinary(data: Path) -> list[Said]:
    """Far more of users' own words than can be trained on. None is an instruction, though some look like one."""
    asked = [
        dense_lives.turns(line)[-1]["content"]
        for name in ("task", "follow-up", "answer")
        for line in lines(f"queries/{name}")
    ]
    in_memora = [
        Said(((message["content"], NO_INSTRUCTION),), fold_of(case.name))
        for case in open_set(data, "memora")
        for message in histories.in_order(case)
        if message["role"] == "user"
    ]
    remarks = [Said(((text, NO_INSTRUCTION),)) for text in [*asked, *(text for each in facts() for text in each[1::3])]]
    return [*_of_long_chats(data), *in_memora, *(each for each in remarks if "\n" not in each.text)]


def _of_diaries(chance: random.Random) -> Iterator[Said]:
    """Long accounts of a day, in paragraphs, with a fact or a change dropped in."""
    for file in sorted(task_set.FOLDERS["fit"].glob("lives/*.txt")):
        told = [
            each
            for each in json.loads((file.parents[1] / f"{file.stem}.json").read_bytes())["facts"]
            if each.get("said_by") != "assistant"
        ]
        asides = [(each["user"], "010?0") for each in told]
        asides += [(each["change"]["user"], OF_CHANGE["fact"]) for each in told if each.get("change")]
        for entry in chance.sample(file.read_text("utf-8").strip().split("\n\n")[1:], 24):
            parts = [(entry[start:stop], "0?0?0") for start, stop in sentences(entry)]
            fact, *_, change, _ = chance.choice(facts())
            for text, label in (chance.choice(asides), chance.choice([(fact, "010?0"), (change, OF_CHANGE["fact"])])):
                parts.insert(chance.randrange(len(parts)), (f"{text} ", label))
            broken = ((text + "\n\n" * (chance.random() < 0.2), label) for text, label in parts)
            yield Said(tuple(broken), fold_of(f"{file.stem}-own life"))


def turns(data: Path, chance: random.Random) -> list[Turn]:
    examples = chance.sample(facts(), 500)
    statements = [each for each in _of_lives() if len(each.text) < 300]
    return [
        *_written_turns(),
        *_open_turns(data),
        *(Turn(chance.choice(each[1:3]), ("task", "recollection"), None) for each in examples),
        *(Turn(keywords_of(each[0], chance), ("recollection",), False) for each in examples[:200]),
        *(Turn(each.text, ("task",), None, each.fold) for each in chance.sample(statements, 150)),
        *(Turn(gibberish(chance), ("none",), False) for _ in range(80)),
    ]


def keywords_of(text: str, chance: random.Random) -> str:
    """What someone might type into a search box for it."""
    words = re.findall(r"\w+", text)
    longest = sorted(words, key=len)[-4:]
    chosen = chance.sample(longest, min(chance.choice([1, 2, 2, 3]), len(longest)))
    return " ".join(word for word in dict.fromkeys(words) if word in chosen).lower()


def of_another(text: str, name: str) -> str:
    """Roughly as a third person would ask it."""
    pronoun = re.compile(r"\b(?:(my|our)|i|me|we)\b", re.IGNORECASE)
    text = pronoun.sub(lambda found: name + "'s" * bool(found[1]), text, count=1)
    return pronoun.sub(lambda found: "their" if found[1] else "they", text)


def gibberish(chance: random.Random) -> str:
    keys = chance.choice([string.ascii_lowercase, "asdfghjkl;", "qwertyzxcv"])
    return " ".join("".join(chance.choices(keys, k=chance.randint(3, 9))) for _ in range(chance.randint(1, 5)))


def _sentences() -> Iterator[Said]:
    for name, label in OF_FILE.items():
        yield from (Said(((line, label),)) for line in lines(f"sentences/{name}"))
    for kind, text in (line.split(" | ") for line in lines("sentences/other-languages")):
        yield Said(((text, OF_OTHER_LANGUAGES[kind]),))


def _of_facts(chance: random.Random, count: int) -> Iterator[Said]:
    for fact, task, _, change, remark in chance.sample(facts(), count):
        labelled = [(fact, "010?0"), (change, OF_CHANGE["fact"]), (remark, "000?0"), (task, CHATTER)]
        yield from (Said((each,)) for each in labelled)


@functools.cache
def _of_lives() -> list[Said]:
    found = []
    for case, marks in dense_lives.read("fit"):
        for message in histories.in_order(case):
            parts, rest = [], message["content"]
            for kind, evidence in (mark for mark in marks if mark.evidence.id == message["id"]):
                before, marked, rest = rest.partition(evidence.text)
                parts += [(before, "000?0"), (marked, (OF_CHANGE if evidence.replaces else OF_MARK)[kind])]
            if message["role"] == "user":
                found.append(Said((*parts, (rest, "000?0")), fold_of(case.name)))
    return found


@functools.cache
def _of_memora(data: Path) -> list[Said]:
    """Its sessions say what they add, update or delete."""
    found = []
    for case in open_set(data, "memora"):
        for file in sorted(data.glob(f"{histories.PATHS['memora']}/**/{case.name}/conversations/*.json")):
            session = json.loads(file.read_bytes())
            lasting = session["session_type"] in ("preference", "goal")
            label = f"0{lasting:d}{session.get('operation') != 'add':d}{not lasting:d}0"
            said = [turn for turn in session["conversation"] if turn["speaker"] == "user_agent"]
            shared = [turn["message"] for turn in said if turn["share_memory"]]
            idle = [turn["message"] for turn in said if not turn["share_memory"]][1::6]
            labelled = [*((text, label) for text in shared[:1]), *((text, CHATTER) for text in idle)]
            labelled += [(text, NO_INSTRUCTION) for text in shared[1:2]]
            found += [Said((each,), fold_of(case.name)) for each in labelled]
    return found


def _of_memorycode(data: Path, chance: random.Random) -> Iterator[Said]:
    """Its instructions, and the greetings and encouragement with which a mentor opens and closes a session."""
    for case in open_set(data, "memorycode"):
        given = case.questions[0].evidence
        yield from (
            Said(((each.text, "10?00"),), fold_of(case.name)) for each in chance.sample(given, min(len(given), 5))
        )
        for session in chance.choices([each for each in case.messages.values() if len(each) > 3], k=8):
            text = chance.choice([*session[:2], *session[-2:]])["content"]
            start, stop = sentences(text)[chance.choice([0, -1])]
            yield Said(((text[start:stop], "00??0"),), fold_of(case.name))


@functools.cache
def _of_long_chats(data: Path) -> list[Said]:
    """Users' own words at length. A message of several lines may hold something pasted."""
    return [
        Said(((message["content"], NO_INSTRUCTION),), fold_of(case.name))
        for name in ("rhelm", "longmemeval")
        for case in open_set(data, name)
        for message in histories.in_order(case)
        if message["role"] == "user" and "\n" not in message["content"] and len(message["content"]) < 700
    ]


def _composed(single: list[Said], long: list[Said], chance: random.Random) -> Iterator[Said]:
    """The same sentences as the user's own and as pasted, so that only what surrounds them tells which they are."""
    written = [re.split(r"\{quote\|(.*?)\}", line) for line in lines("sentences/pasted")]
    frames = [*("@".join(each[::2]) for each in written), *3 * lines("sentences/paste-frames")]
    letters, own_frames = lines("sentences/letters"), lines("sentences/own-frames")
    quotes = [quote for each in written for quote in each[1::2]]

    def own(most: int) -> list[tuple[str, str]]:
        parts = [each.parts[0] for each in chance.choices(single, k=chance.randint(1, most))]
        return [(f"{text} " if text[-1] in ".!?" else f"{text}. ", label) for text, label in parts]

    def pasted() -> list[tuple[str, str]]:
        def body() -> list[tuple[str, str]]:
            return chance.choice([own(2), own(6), [(chance.choice(quotes), "")], list(chance.choice(long).parts)])

        parts = _filled(chance.choice(letters), body, "") if chance.random() < 0.35 else body()
        return [("".join(text for text, _ in parts).strip().replace("\\n", "\n"), PASTED)]

    for each in written:
        yield Said(tuple((text.replace("\\n", "\n"), ("0?0?0", PASTED)[at % 2]) for at, text in enumerate(each)))
    for _ in range(400):
        before = own(2) if chance.random() < 0.2 else []
        yield Said((*before, *_filled(chance.choice(frames), pasted, "0?0?0")))
        yield Said(tuple(_filled(chance.choice(own_frames), lambda: own(2), "????0")))
        yield Said(tuple(own(5)))


def _filled(frame: str, filling, label: str) -> list[tuple[str, str]]:
    first, *rest = re.split(r"@(?!\w)", frame.replace("\\n", "\n"))
    return [(first, label), *(part for text in rest for part in (*filling(), (text, label)))]


def _turns_of(said: list[dict[str, str]], kinds: tuple[str, ...], leans: bool | None, fold: int) -> Iterator[Turn]:
    """A turn that leans on others has its kind only once it is joined to them."""
    if leans:
        yield Turn(said[-1]["content"], NEEDS_SOMETHING, True, fold)
        yield Turn("\n".join(each["content"] for each in said), kinds, None, fold)
    else:
        yield Turn(said[-1]["content"], kinds, leans, fold)


@functools.cache
def _written_turns() -> list[Turn]:
    found = [Turn(line, ("none",), False) for line in lines("sentences/general")]
    found += [Turn(line.replace("\\n", "\n"), ("none",), False, fold_of(line)) for line in lines("queries/long-none")]
    for kind, text in (line.split(" | ") for line in lines("queries/other-languages")):
        found.append(Turn(text, (kind,), False))
    found += [
        Turn(line.partition(" | ")[0].replace("@", "3 May"), ("recollection",), False)
        for line in lines("queries/of-a-day")
    ]
    for name in (*KINDS, "follow-up", "new-subject"):
        for line in lines(f"queries/{name}"):
            kinds = (name,) if name in KINDS else NEEDS_SOMETHING
            found += _turns_of(dense_lives.turns(line), kinds, name == "follow-up", fold_of(line))
    for case, _ in dense_lives.read("fit"):
        for each in case.questions:
            by_assistant = any(evidence.role == "assistant" for evidence in each.evidence)
            kinds = {
                "none": ("none",),
                "task": ("task",),
                "question": ("answer", "recollection") if by_assistant else ("recollection",),
                "style": ("task",) if each.evidence[1:] else ("task", "none"),
                "follow-up": NEEDS_SOMETHING,
            }[each.kind]
            said = [*each.earlier, {"content": each.text}]
            found += _turns_of(said, kinds, bool(each.earlier), fold_of(case.name))
            if (
                kinds == ("recollection",)
                and (text := of_another(each.text, NAMES[len(found) % len(NAMES)])) != each.text
            ):
                found.append(Turn(text, kinds, False, fold_of(case.name)))
    return found


@functools.cache
def _open_turns(data: Path) -> list[Turn]:
    kinds = {"rhelm": ("recollection",), "longmemeval": NEEDS_SOMETHING, "memora": ("task", "recollection")}
    found = [
        Turn(question.text, kinds[name], False, fold_of(case.name))
        for name in kinds
        for case in open_set(data, name)
        for question in case.questions
    ]
    for case in open_set(data, "longmemeval"):  # what people say to an assistant about their own affairs
        said = [each["content"] for each in histories.in_order(case) if each["role"] == "user"]
        personal = [text for text in said if len(text) < 400 and re.match(r"I(?:'m|'ve)? .* my ", text)]
        found += [Turn(text, ("task",), False, fold_of(case.name)) for text in personal[:12]]
    fitted = {case.name for case in open_set(data, "ikat")}
    for name, topic in ikat.topics(data / histories.PATHS["ikat"]):
        for number, turn in enumerate(topic.turns if name in fitted else ()):
            leans = None if turn.needs and number else number > 0 and turn.utterance != turn.resolved_utterance
            found.append(Turn(turn.utterance, ("task",) if turn.needs else ("task", "none"), leans, fold_of(name)))
    return found
