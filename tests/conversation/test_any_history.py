"""Drives a chat and its store through everything that can happen to them, in a seeded order."""

import asyncio
import contextlib
import itertools
import random
import re
from dataclasses import dataclass

import pytest

from rawrag import Memory
from rawrag.index.cache import indexes
from rawrag.transfer import export_file, export_lines, import_file
from rawrag.write.ledger import ledgers
from tests.conversation.drivers import DRIVERS, LlamaIndex
from tests.scripted import Call

SUBJECTS = ["my garden", "the boiler", "my sister", "our holiday", "the piano"]
MARK = re.compile(r"zq\d+x")  # each message has one of its own


@dataclass(eq=False)
class Turn:
    question: str
    replies: list[str]
    is_stored: bool = True


class World:
    """What the store and the prompt must hold, by their marks."""

    def __init__(self, chat, seed, folder, options):
        self.chat, self.memory, self.folder, self.options = chat, chat.memory, folder, options
        self.random, self.numbers = random.Random(seed), itertools.count()
        self.thread, self.stored, self.abandoned, self.erased, self.exports = [], set(), set(), set(), []
        self.may_cut = True

    def mark(self):
        return f"zq{next(self.numbers)}x"

    def about(self, mark):
        return f"The number of {self.random.choice(SUBJECTS)} is {mark}."

    def id_of(self, mark):
        return [each.id for each in self.memory.history(user_id="u1") if mark in each.content]

    def ask(self, turn, text, script, **options):
        first = len(self.chat.requests)
        self.chat.say(text, script, **self.options | options)
        prompt = set(MARK.findall(self.chat.prompt))
        assert not self.abandoned & prompt
        if not self.options:
            assert self.may_cut or not [at for at in self.chat.cuts if at >= first]
            whole = [each for each in self.thread if each.question not in self.erased]
            assert {mark for each in whole for mark in (each.question, *each.replies)} - self.erased <= prompt
        self.may_cut = not turn.is_stored
        self.thread.append(turn)
        self.stored.update([turn.question, *turn.replies] * turn.is_stored)
        return prompt

    def turn(self, **options):
        turn = Turn(self.mark(), [self.mark() for _ in range(self.random.choice([1, 1, 2, 3]))], not options)
        script = [*(Call("look", {"what": mark}) for mark in turn.replies[:-1]), self.about(turn.replies[-1])]
        assert not self.erased & self.ask(turn, self.about(turn.question), script, **options)

    def incognito(self):
        self.may_cut = True
        self.turn(remember=False)
        if isinstance(self.chat, LlamaIndex):  # the object that held it is gone
            self.thread.pop()
            self.chat.starts.pop()

    def fork(self):
        """Only a stored message that is followed by something else proves one."""
        sound = [at for at, turn in enumerate(self.thread) if at and turn.is_stored and self.thread[at - 1].is_stored]
        if sound := [
            at for at in sound if not {self.thread[at - 1].question, *self.thread[at - 1].replies} & self.erased
        ]:
            at = self.random.choice(sound)
            self.abandoned.update(mark for turn in self.thread[at:] for mark in (turn.question, *turn.replies))
            del self.thread[at:]
            self.chat.go_back(at)
            self.may_cut = True
            self.turn()

    def add(self):
        mark = self.mark()
        self.memory.add([{"role": "user", "content": self.about(mark)}], user_id="u1", session_id=f"on {mark[2]}")
        self.stored.add(mark)

    def erase(self):
        if marks := sorted(self.stored - self.erased):
            mark = self.random.choice(marks)
            assert self.memory.forget(user_id="u1", message_ids=self.id_of(mark))
            self.erased.add(mark)
            self.may_cut = True

    def forget_by_tool(self):
        if whole := [turn for turn in self.thread if turn.is_stored and turn.question not in self.erased]:
            target, request = self.random.choice(whole), Turn(self.mark(), [])
            script = [Call("search_memory", {"query": target.question}), self.chat.forget_what_holds(target.question)]
            self.ask(request, f"Forget {target.question} and {request.question}.", script)
            self.erased.update([request.question, target.question, *target.replies])
            self.may_cut = True

    def cancel_an_add(self):
        async def race():
            adding = asyncio.create_task(
                self.memory.aadd([{"role": "user", "content": mark}], user_id="u1", session_id="c")
            )
            await asyncio.sleep(0)
            adding.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await adding
            await self.memory.aforget(user_id="u1", session_id="c")

        self.erased.add(mark := self.mark())
        asyncio.run(race())
        self.may_cut = True

    def export(self):
        self.exports.append(self.folder / f"{len(self.exports)}.jsonl")
        export_file(self.memory, self.exports[-1])

    def import_an_old_export(self):
        for path in self.exports[-2:]:
            import_file(self.memory, path)

    def consolidate(self):
        self.memory.consolidate()

    def restart(self):
        indexes.drop(self.memory.database)
        ledgers.start_over()

    def check(self, on_disk):
        history = self.memory.history(user_id="u1")
        marks = [mark for each in history if each.role != "tool_call" for mark in MARK.findall(each.content)]
        assert sorted(marks) == sorted(self.stored - self.erased)
        set_aside = {mark for each in history if each.abandoned for mark in MARK.findall(each.content)}
        assert set_aside == self.abandoned & set(marks)
        found = self.memory.recall("What is the number?", user_id="u1", min_score=0, record_use=False).text
        assert not (self.erased | self.abandoned) & set(MARK.findall(found))
        assert not self.erased & set(MARK.findall("".join(export_lines(self.memory))))
        assert not any(map(on_disk, self.erased))


EVENTS = ["turn"] * 8 + ["fork", "erase", "add"] * 2
EVENTS += ["incognito", "forget_by_tool", "cancel_an_add", "export", "import_an_old_export", "consolidate", "restart"]


@pytest.mark.parametrize("options", [{}, {"recent_tokens": 150, "max_tokens": 100}], ids=["whole", "cut"])
@pytest.mark.parametrize("driver", DRIVERS)
def test_whatever_happens_nothing_is_lost_doubled_or_brought_back(store, driver, options, tmp_path, on_disk, seed=0):
    with Memory(store) as memory:
        world = World(driver(memory), f"{seed} {driver.__name__} {store[:4]} {options}", tmp_path, options)
        for event in world.random.choices(EVENTS, k=30):
            print(event)
            getattr(world, event)()
            world.check(on_disk)
