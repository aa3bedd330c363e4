"""Text is committed first. Vectors follow, whatever the embedder does."""

import pytest
from sqlalchemy import event, select

from rawrag import Memory
from rawrag.errors import RawRAGWarning
from rawrag.store import schema
from tests.store.samples import Watched, contents, recalled, said


def refuse(word):
    def before(texts):
        if any(word in text for text in texts):
            raise RuntimeError(f"Can't embed {texts}")

    return before


def test_a_refused_text_is_stored_reported_and_embedded_later(store):
    embedder = Watched(before=refuse("marigold"))
    with Memory(store, embedder=embedder) as memory:
        with pytest.warns(RawRAGWarning, match="RuntimeError") as caught:
            memory.add([said("One."), said("A marigold."), said("Three.")], user_id="u")
        assert len(caught) == 1 and "marigold" not in str(caught[0].message)
        assert memory.embed_pending(seconds=0) == 1
        assert "marigold" in recalled(memory, "marigold", "u")
        embedder.before = refuse("nothing")
        memory.add([said("Four.")], user_id="u")
        assert memory.embed_pending(seconds=0) == 0


def test_many_refused_texts_keep_no_other_from_its_vector(path):
    with Memory(path, embedder=Watched(before=refuse("marigold"))) as memory:
        memory.add([said("Older."), *[said("marigold")] * 40], user_id="u", embed=False)
        memory.add([said("Another user's.", "assistant")], user_id="v", embed=False)
        with pytest.warns(RawRAGWarning):
            assert memory.embed_pending() == 40


def test_an_embedder_that_is_down_is_not_tried_text_by_text(path):
    embedder = Watched(before=refuse(""))
    with Memory(path, embedder=embedder) as memory, pytest.warns(RawRAGWarning):
        memory.add([said(f"Note {number}.") for number in range(100)], user_id="u")
        assert len(contents(memory, "u")) == memory.embed_pending(seconds=0) == 100
    assert len(embedder.batches) == 2


@pytest.mark.parametrize("output", [[], [[float("nan")]], [[]], "text"], ids=str)
def test_output_that_is_not_a_vector_is_a_failure(path, output):
    embedder = Watched()
    embedder.embed_documents = lambda texts: output
    with Memory(path, embedder=embedder) as memory, pytest.warns(RawRAGWarning):
        memory.add([said("hello")], user_id="u")
        assert memory.embed_pending(seconds=0) == 1


def test_users_words_are_embedded_first(store):
    embedder = Watched()
    with Memory(store, embedder=embedder) as memory:
        for user in "ab":
            memory.add([said(f"{user} asks"), said(f"{user} is told", "assistant")], user_id=user, embed=False)
        assert not embedder.batches
        assert memory.embed_pending() == 0
    assert [text.endswith("asks") for batch in embedder.batches for text in batch] == [True, True, False, False]


def test_a_retry_embeds_what_the_first_try_left(memory):
    batch = [said(f"Note {number}.", id=str(number)) for number in range(40)]
    memory.add(batch, user_id="u", embed=False)
    memory.add(batch, user_id="u")
    assert memory.embed_pending(seconds=0) == 0


@pytest.mark.parametrize("change", ["forget", "replace"])
def test_a_vector_is_not_saved_if_its_text_changed_meanwhile(store, change):
    def meanwhile(texts):  # which would also hang if the store were locked while embedding
        embedder.before = refuse("other")
        if change == "forget":
            memory.forget(user_id="u")
        memory.add([said("other", id="m")], user_id="u", embed=False)

    embedder = Watched(before=meanwhile)
    with Memory(store, embedder=embedder) as memory:
        with pytest.warns(RawRAGWarning):
            memory.add([said("marigold", id="m")], user_id="u")
        with memory.database.read() as connection:
            assert connection.scalars(select(schema.passages.c.vector)).all() == [None]


def test_a_turn_takes_one_transaction_for_its_text_and_one_for_its_vectors(path):
    statements = []
    with Memory(path) as memory:
        memory.add([said("hello")], user_id="u")
        event.listen(memory.database.engine, "checkout", lambda own, *_: own.set_trace_callback(statements.append))
        memory.add([said("I take my coffee black."), said("Noted.", "assistant")], user_id="u")
    assert statements.count("COMMIT") == 2
    assert sum(sql.startswith("SELECT") for sql in statements) <= 3
