import base64
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rawrag import Passages, Windows, models
from rawrag.errors import InputError
from rawrag.text import tokens
from rawrag.text.chunker import ChunkInput
from tests.chats import seeded, texts


def count_words(text):
    return len(text.split())


def cut(text, role="assistant", chunker=None, count=count_words):
    passages = (chunker or Passages()).cut([ChunkInput(1, role, None, text)], count)
    return [text[span.start : span.stop] for (span,) in passages]


def test_long_messages_are_cut_at_sentence_ends():
    sentences = ["One two three four five six. ", "Seven eight nine ten eleven!\n", "Is it twelve or thirteen?"]
    assert cut("".join(sentences), chunker=Passages(8, 8)) == sentences


def test_the_users_words_are_cut_finer():
    text = "This sentence holds exactly ten words, no more, no fewer. " * 8
    assert (len(cut(text, "user")), len(cut(text, "assistant"))) == (4, 1)


def test_a_passage_keeps_to_its_message():
    passages = Passages().cut(
        [ChunkInput(1, "user", None, "Hi."), ChunkInput(2, "assistant", None, "Hello.")], count_words
    )
    assert list(passages) == [((1, 0, 3),), ((2, 0, 6),)]


def test_a_character_of_more_tokens_than_a_passage_stands_alone():
    assert cut("ﷺﷺ", chunker=Passages(8, 8), count=lambda text: 20 * len(text)) == ["ﷺ", "ﷺ"]


def test_base64_is_in_no_passage_and_is_not_counted():
    blob, counted = base64.b64encode(random.Random(0).randbytes(90_000)).decode(), []
    text = f"Here it is: {blob}\nDone."
    assert "".join(cut(text, count=lambda part: counted.append(part) or len(part))) == "Here it is: \nDone."
    assert sum(map(len, counted)) < len(blob) / 20


@pytest.mark.parametrize("embedder", ["default", "multilingual"])
@seeded(80)
@given(
    text=texts.filter(lambda text: " " in text and "QUJD" not in text),
    times=st.sampled_from([1, 12]),
    role=st.sampled_from(["user", "assistant"]),
)
def test_passages_cover_the_text_and_fit_the_embedder(embedder, text, times, role):
    tokenizer = models.load_embedder(embedder).tokenizer
    passages = cut(text * times, role, count=tokens.estimating_counter(tokenizer))
    assert "".join("".join(passages).split()) == "".join((text * times).split())
    assert all(passage.strip() and len(tokenizer.encode(passage)) <= 128 for passage in passages)


@seeded(60)
@given(contents=st.lists(texts, max_size=5), overlap=st.sampled_from([0, 8]))
def test_windows_cover_the_text(contents, overlap):
    windows = Windows(24, overlap).cut(
        [ChunkInput(place, "user", None, text) for place, text in enumerate(contents)], len
    )
    covered = {(span.place, at) for window in windows for span in window for at in range(span.start, span.stop)}
    assert covered == {(place, at) for place, text in enumerate(contents) for at in range(len(text))}


def test_the_papers_windows_hold_256_tokens_and_share_32():
    text, count = " cat" * 1000, tokens.exact_counter("o200k_base")
    _, (second,), (third,), *_ = Windows().cut([ChunkInput(1, "user", None, text)], len)
    assert count(text[second.start : second.stop]) == 256
    assert count(text[third.start : second.stop]) == 32


@pytest.mark.parametrize(
    ("kind", "sizes"), [(Passages, (0,)), (Passages, (96, "24")), (Windows, (32, 32)), (Windows, (32, -1))]
)
def test_sizes_that_cannot_work_are_refused(kind, sizes):
    with pytest.raises(InputError):
        kind(*sizes)
