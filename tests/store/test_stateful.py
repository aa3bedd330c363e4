"""Random calls on two Memory objects, against a plain model."""

import contextlib
import itertools
import re
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from rawrag import Memory, Preset, Windows
from rawrag.errors import InputError
from rawrag.index import cache
from rawrag.recall import pipeline
from tests.store.samples import on_disk, said

USERS = ["ann", "bob", "cy"]
sides, users, sessions = st.integers(0, 1), st.sampled_from(USERS), st.sampled_from(["s1", "s2"])
ids, days = st.sampled_from("abcdef"), st.integers(1, 4)
drafts = st.tuples(st.none() | ids, st.sampled_from(["user", "assistant", "tool"]), days, st.sampled_from([1, 1, 30]))
filters = st.fixed_dictionaries(
    {}, optional={"session_id": sessions, "message_ids": st.lists(ids, max_size=3), "before": days}
)
_serials = itertools.count()


class Kept(NamedTuple):
    session: str
    day: int
    word: str
    text: str


def date(day):
    return datetime(2026, 1, day, tzinfo=UTC)


class Machine(RuleBasedStateMachine):
    """Each message holds a word of its own, so any text that shows can be traced to its owner."""

    def __init__(self, store, preset):
        super().__init__()
        self.store, self.preset = store, preset
        self.memories = [Memory(store, preset=preset) for _ in range(2)]
        self.caches = [cache.IndexCache(), cache.IndexCache()]  # as if each were in a process of its own
        self.model = {user: {} for user in USERS}
        self.unscrubbed = []

    def teardown(self):
        for user in USERS:
            self.memories[0].forget(user_id=user)
        for memory in self.memories:
            memory.close()

    @rule(
        side=sides, user=users, session=sessions, drafts=st.lists(drafts, min_size=1, max_size=3), embed=st.booleans()
    )
    def add(self, side, user, session, drafts, embed):
        kept, words = self.model[user], [f"word{next(_serials)}x" for _ in drafts]
        batch = [
            said(f"I said {word}. " * repeats, role, id=id, created_at=date(day))
            for word, (id, role, day, repeats) in zip(words, drafts, strict=True)
        ]
        clash = any(message["id"] in kept and kept[message["id"]].session != session for message in batch)
        with pytest.raises(InputError) if clash else contextlib.nullcontext():
            given = self.memories[side].add(batch, user_id=user, session_id=session, embed=embed)
            for id, word, message in zip(given, words, batch, strict=True):
                day = kept[id].day if id in kept else message["created_at"].day
                kept[id] = Kept(session, day, word, message["content"])

    @rule(side=sides, user=users, filters=filters, scrub=st.booleans())
    def forget(self, side, user, filters, scrub):
        matches = [
            id
            for id, kept in self.model[user].items()
            if filters.get("session_id", kept.session) == kept.session
            and id in filters.get("message_ids", [id])
            and kept.day < filters.get("before", 99)
        ]
        dated = filters | ({"before": date(filters["before"])} if "before" in filters else {})
        assert self.memories[side].forget(user_id=user, scrub=scrub, **dated) == len(matches)
        self.unscrubbed += [self.model[user].pop(id).word for id in matches]
        if scrub and "://" not in self.store:
            data = on_disk(Path(self.store))
            assert not [word for word in self.unscrubbed if word.encode() in data]

    @rule(side=sides)
    def reopen(self, side):
        self.memories[side].close()
        self.memories[side] = Memory(self.store, preset=self.preset)

    @rule(side=sides)
    def embed(self, side):
        assert self.memories[side].embed_pending() == 0

    @rule(side=sides, user=users, shared=st.lists(users, max_size=1), budget=st.sampled_from([1, 40, 90, 100_000]))
    def recall(self, side, user, shared, budget):
        memory = self.memories[side]
        with mock.patch.object(pipeline, "indexes", self.caches[side]):
            context = memory.recall("What was said?", user_id=user, shared=shared, max_tokens=budget)
        assert memory.count_tokens(context.text) <= budget
        shown = set(re.findall(r"word\d+x", " ".join([context.text, *(hit.text for hit in context.hits)])))
        live = {kept.word for owner in (user, *shared) for kept in self.model[owner].values()}
        assert shown == live if budget == 100_000 else shown <= live

    @invariant()
    def history_is_the_models(self):
        for user, memory in zip(USERS, itertools.cycle(self.memories)):
            wanted = sorted(self.model[user].items(), key=lambda item: item[1].day)
            found = memory.history(user_id=user)
            assert [(message.id, message.content) for message in found] == [(id, kept.text) for id, kept in wanted]


@pytest.mark.parametrize("preset", [Preset(), Preset(chunker=Windows(32, 8))], ids=["passages", "windows"])
def test_random_calls_agree_with_a_plain_model(store, preset):
    quick = settings(
        max_examples=15,
        stateful_step_count=40,
        deadline=None,
        derandomize=True,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: Machine(store, preset), settings=quick)
