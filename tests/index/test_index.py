import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from rawrag import Memory, Preset, Windows
from rawrag.index import postings
from rawrag.index.cache import indexes
from tests.chats import messages, recall, seeded

steps = st.tuples(st.lists(messages, min_size=1, max_size=3), st.sampled_from("ab"), st.booleans(), st.booleans())


@seeded(25)
@given(steps=st.lists(steps, min_size=2, max_size=5), preset=st.sampled_from([Preset(), Preset(Windows(32, 8))]))
def test_an_index_built_step_by_step_equals_one_loaded_at_once(steps, preset):
    with Memory(":memory:", preset=preset) as memory:
        for batch, session, embed, catch_up in steps:
            memory.add(batch, user_id="u", session_id=session, embed=embed)
            indexes.current(memory.database, memory.indexer, "u")
            if catch_up:
                memory.embed_pending()
        grown, context = (
            indexes.current(memory.database, memory.indexer, "u"),
            recall(memory, "Who likes tea?", 10**5),
        )
        indexes.drop(memory.database)
        loaded = indexes.current(memory.database, memory.indexer, "u")
        assert recall(memory, "Who likes tea?", 10**5).text == context.text
    assert grown.source is not loaded.source
    assert grown.source.records == loaded.source.records
    assert grown.source.windows == loaded.source.windows
    for name, ours, theirs in zip(loaded.columns._fields, grown.columns, loaded.columns, strict=True):
        if name == "likeness":
            np.testing.assert_allclose(ours, theirs, atol=1e-5)
        elif name in ("sitting", "session", "agent", "name", "metadata", "pattern"):  # any numbering will do
            np.testing.assert_array_equal(ours == ours[:, None], theirs == theirs[:, None], name)
        else:
            np.testing.assert_array_equal(ours, theirs, name)
    np.testing.assert_array_equal(grown.packed, loaded.packed)
    np.testing.assert_allclose(grown.vector_sum, loaded.vector_sum, atol=1e-4)
    entries = [sorted(entry for run in each.segments for entry in run.tolist()) for each in (grown, loaded)]
    assert entries[0] == entries[1]


TERMS = [16, 17, 99, 2**31, 2**32 - 1]


@seeded(100)
@given(st.lists(st.lists(st.sampled_from(TERMS), max_size=30), max_size=12))
def test_postings_give_each_occurrence_once(passages):
    segments = ()
    for number, terms in enumerate(passages):
        run = postings.run_of(np.array(terms, np.uint32), np.array([number]), np.array([len(terms)]))
        segments = postings.extended(segments, run)
    which, holders = postings.lookup(segments, np.array(TERMS, np.uint32), lambda counts: counts >= 0)
    found = sorted((TERMS[term], holder) for term, holder in zip(which, holders, strict=True))
    assert found == sorted((term, number) for number, terms in enumerate(passages) for term in terms)
