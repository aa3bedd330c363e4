"""Every key here is drawn at random when the test runs."""

import random
import weakref

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.secrets import CARDS, HARMLESS, KEYS, harmless, is_found, made_up
from rawrag import Memory, mask_secrets
from rawrag.text import secrets
from rawrag.text.secrets import MASK
from tests.store.samples import contents, said


def key(kind):
    return made_up(kind, random.Random(kind))[1]


@pytest.mark.parametrize("kind", [*KEYS, *CARDS])
def test_each_kind_is_found_whole(kind):
    rng = random.Random(kind)
    assert all(is_found(secrets.find, kind, rng) for _ in range(40))


@pytest.mark.parametrize("kind", [*HARMLESS, "UUID"])
def test_other_numbers_and_codes_survive(kind):
    rng = random.Random(kind)
    assert [text for _ in range(200) if secrets.find(text := harmless(kind, rng))] == []


@pytest.mark.parametrize(
    "text",
    [
        "pip install sk-learn-is-not-the-name-of-the-package",
        'api_key = "your-api-key-goes-here-123"',
        "access_token = oauth2_access_token_from_header",
        "api_key=settings2020ProviderConfiguration.key",
        "private_key: /etc/ssl/private/server2",
        "http://localhost:8080/users?email=ada@example.com and https://example.com/@ada",
        "postgresql://app:${DB_PASSWORD}@db/shop or redis://:{password}@cache",
        'pem.replace("-----BEGIN PRIVATE KEY-----", "").replace("-----END PRIVATE KEY-----", "")',
        "The years 2019 2020 2021 2022 were dry.",
    ],
)
def test_what_only_speaks_of_secrets_survives(text):
    assert mask_secrets(text) == text


def test_only_the_secret_goes():
    card, other = key("Visa, spaced"), key("Discover")
    assert mask_secrets(f"In 2026 {card} 12/29, or {other}.") == f"In 2026 {MASK} 12/29, or {MASK}."
    assert mask_secrets(f"{card} {other}") == f"{MASK} {MASK}"
    assert mask_secrets(f"It is {key('Anthropic')}. Thanks!") == f"It is {MASK}. Thanks!"
    assert mask_secrets("amqp://app:p@ssword@mq:5672/x") == f"amqp://app:{MASK}@mq:5672/x"
    assert (
        mask_secrets("jdbc:mysql://db/x?user=a&password=b7&ssl=1") == f"jdbc:mysql://db/x?user=a&password={MASK}&ssl=1"
    )
    cut_short = made_up("Private key, cut short", random.Random(0))[0]
    assert mask_secrets(f"{cut_short}\nWhy is it refused?") == f"{MASK}\nWhy is it refused?"


def test_a_number_with_the_wrong_checksum_is_no_card():
    card = key("Visa")
    assert [digit for digit in "0123456789" if secrets.find(card[:-1] + digit)] == [card[-1]]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from([*KEYS, *CARDS]), max_size=4), st.text("ü \n请\ud83d", max_size=5), st.data())
def test_no_stretch_of_a_text_shows_any_part_of_a_secret(kinds, filler, data):
    text = "".join(f"{made_up(kind, random.Random(kind))[0]} or {filler}" for kind in kinds)
    spans = secrets.find(text)
    assert len(spans) == len(kinds)
    start, stop = sorted(data.draw(st.integers(0, len(text))) for _ in range(2))
    kept = (text[at] for at in range(start, stop) if not any(begins <= at < ends for begins, ends in spans))
    assert secrets.masked(text, spans, start, stop).replace(MASK, "") == "".join(kept)


def test_a_long_text_is_searched_once_and_not_kept():
    class Text(str):
        """Unlike a plain string, it can be watched."""

    text = Text("A long note. " * 1000 + key("Groq"))
    watch, spans = weakref.ref(text), secrets.find(text)
    assert spans == ((13_000, len(text)),) and secrets.find(text) is spans
    assert secrets.find(text.replace("gsk", "ask")) == ()
    del text
    assert watch() is None


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_recall_is_masked_and_the_log_is_not(store, preset):
    token, card = key("Anthropic"), key("Visa, spaced")
    text = f"For billing my key is {token}, my card is {card} and my locker code is 4471."
    with Memory(store, preset=preset) as memory, Memory(store, preset=preset, mask_secrets=False) as unmasked:
        memory.add([said(text)], user_id="u")
        context = memory.recall("my billing key, card and locker code", user_id="u")
        for shown in (context.text, " ".join(hit.text for hit in context.hits)):
            assert "4471" in shown and shown.count(MASK) == 2
            assert token[-20:] not in shown and card[-9:] not in shown
        assert contents(memory, "u") == [text]
        context = unmasked.recall("my billing key, card and locker code", user_id="u")
        assert token in context.text and card in " ".join(hit.text for hit in context.hits)


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_secret_that_is_cut_into_passages_is_masked_in_each(path, preset):
    rng = random.Random(0)
    pem, body = made_up("Private key", rng)
    lines = [line for _ in range(4) for line in made_up("Private key", rng)[1].split()]
    text = "Here is the deploy key for the staging server.\n" + pem.replace(body, "\n".join(lines))
    with Memory(path, preset=preset) as memory, Memory(path, preset=preset, mask_secrets=False) as unmasked:
        memory.add([said(text)], user_id="u")
        asked = {"user_id": "u", "min_score": 0, "max_tokens": 700}
        shown = [[line for line in lines if line in unmasked.recall(query, **asked).text] for query in lines[25:28]]
        assert preset == "default" or any(0 < len(some) < len(lines) for some in shown)  # which indexes no base64
        for query in ("deploy key", *lines[25:28]):
            context = memory.recall(query, **asked)
            everything = context.text + "".join(hit.text for hit in context.hits)
            assert MASK in everything
            assert not any(line[:12] in everything or line[-12:] in everything for line in lines)
