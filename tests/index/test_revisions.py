"""An index after an edit, a pin or an erasure, in the process that made it and in another."""

import gc
import random

import numpy as np
import pytest

from rawrag import Memory
from rawrag.index import loading
from rawrag.index.cache import IndexCache, indexes
from rawrag.text import keywords
from tests.chats import CHATTER, recall, said, tell


@pytest.fixture
def memory(store):
    with Memory(store) as memory:
        for session in "abc":
            texts = [f"{text} ({session}{number})" for number in range(3) for each in CHATTER for text in each]
            turns = [
                said(text, role=("user", "assistant")[at % 2], id=f"{session}{at}") for at, text in enumerate(texts)
            ]
            memory.add(turns, user_id="u", session_id=session)
        yield memory


@pytest.fixture
def loads(monkeypatch):
    users, loaded = [], loading.loaded
    monkeypatch.setattr(loading, "loaded", lambda *args: users.append(args[1]) or loaded(*args))
    return users


def described(snapshot):
    """All that doesn't depend on how passages are numbered."""
    index, columns = snapshot.source, snapshot.columns
    key = {n: (index.records[columns.message[n]], columns.start[n]) for n in np.flatnonzero(columns.session >= 0)}
    passages = {
        key[n]: (
            *(key.get(each[n]) for each in (columns.previous, columns.following, columns.first)),
            *(each[n] for each in (columns.stop, columns.archived, columns.embedded, columns.marks, columns.wording)),
            snapshot.packed[n].tobytes(),
            round(float(columns.likeness[n]), 4),
        )
        for n in key
    }
    entries = [entry for run in snapshot.segments for entry in run.tolist() if not entry & 1]
    return (
        passages,
        sorted((entry >> 32, key[(entry & 0xFFFFFFFF) >> 1]) for entry in entries),
        {id: (index.records[at], index.follows[at]) for id, at in index.position_of_id.items()},
        [index.records[at].id for at in index.always],
    )


@pytest.mark.parametrize("seed", range(3))
def test_a_revised_index_equals_one_loaded_afresh(memory, loads, seed):
    chance, other = random.Random(seed), IndexCache()
    other.current(memory.database, memory.indexer, "u")
    for step in range(12):
        live = [each for each in memory.history(user_id="u") if "News" not in each.content]
        message = chance.choice([live[-1], live[0], *chance.choices(live, k=3)])
        where = {"user_id": "u", "session_id": message.session_id, "embed": chance.random() < 0.7}
        match chance.choice(["edit", "pin", "erase", "add"]):
            case "edit":
                memory.add([said(f"Edit {step} of the plan. " * chance.choice([0, 1, 1, 9]), id=message.id)], **where)
            case "pin":
                memory.pin(user_id="u", message_ids=[message.id], always=True)
            case "erase":
                memory.forget(user_id="u", message_ids=[message.id], scrub=False)
            case "add":
                memory.add([said(f"News {step}.")], **where)
        if chance.random() < 0.6:
            other.current(memory.database, memory.indexer, "u")
    revised = other.current(memory.database, memory.indexer, "u")
    assert loads == ["u"]
    assert described(revised) == described(IndexCache().current(memory.database, memory.indexer, "u"))


def test_nothing_of_an_erased_message_stays_in_memory(memory, loads):
    message = said("Zanzibar quokka 花生过敏", name="Ottoline", metadata={"note": "quokka"})
    [id] = memory.add([message], user_id="u", session_id="quokka")
    assert "quokka" in recall(memory, "Zanzibar quokka").text
    memory.forget(user_id="u", message_ids=[id])
    snapshot = indexes.current(memory.database, memory.indexer, "u")
    assert loads == ["u"]
    assert "quokka" not in recall(memory, "Zanzibar", min_score=0).text
    terms = keywords.search_terms("Zanzibar quokka 花生过敏")
    assert not any(np.isin(terms, held).any() for held in (snapshot.terms, *(run >> 32 for run in snapshot.segments)))
    index = snapshot.source
    kept = [
        *index.names,
        *index.sessions,
        *index.people,
        *index.metadata,
        *(record.content for record in index.records),
    ]
    assert not [each for each in kept if each and ("quokka" in each or "Ottoline" in each)]
    gc.collect()
    assert [each for each in gc.get_objects() if type(each) is type(index) and id in each.position_of_id] == []


def test_the_indexes_of_one_recall_do_not_evict_each_other(memory, loads, monkeypatch):
    monkeypatch.setenv("RAWRAG_INDEX_MB", "0.01")
    for number in range(3):
        tell(memory, f"The staging server is pve-0{number}.", user_id="team")
        assert f"pve-0{number}" in recall(memory, "Which is the staging server?", shared=["team"]).text
    assert loads == ["u", "team"]
