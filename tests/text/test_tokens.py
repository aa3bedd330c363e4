"""The estimate of a text's tokens."""

from unittest import mock

from hypothesis import given, settings
from hypothesis import strategies as st

from rawrag import models
from rawrag.text import tokens

texts = st.lists(st.sampled_from(["tea", "2024", "花生", "pve-01", " ", "  ", "\n", "\t", "\ud800"])).map("".join)


@settings(derandomize=True, deadline=None)
@given(texts)
def test_it_is_the_same_whatever_has_been_counted_before(text):
    tokenizer = models.load_embedder("default").tokenizer
    with mock.patch.multiple(tokens, _MOST_WORDS=2, _MOST_LINES=2):
        forgetful = tokens.estimating_counter.__wrapped__(tokenizer)
    assert forgetful(text) == forgetful(text) == tokens.estimating_counter(tokenizer)(text)
    assert forgetful(text) >= len(text.split())
