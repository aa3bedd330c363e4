"""Made-up, model-written conversations for the read path's tests."""

from datetime import UTC, datetime, timedelta

from hypothesis import Phase, settings
from hypothesis import strategies as st

NOW = datetime(2026, 6, 17, 12, tzinfo=UTC)  # a Wednesday

CHATTER = [
    ("How do I reverse a list in Python?", "Call reversed() on it, or slice it with a step of minus one."),
    ("Why is the sky blue?", "Air scatters short wavelengths more than long ones, so blue light comes from all sides."),
    ("Explain compound interest briefly.", "Interest is added to the principal, and then earns interest itself."),
    ("What causes the tides?", "The pull of the moon and the sun raises two bulges of water on the turning earth."),
    ("Give me a synonym for stubborn.", "Obstinate, headstrong or dogged would all do, depending on the tone."),
    ("How does a rook move in chess?", "Any number of empty squares along a rank or a file, without jumping."),
    ("Who painted The Night Watch?", "Rembrandt finished it in 1642, and it hangs in the Rijksmuseum."),
    ("What is a prime number?", "A whole number above one whose only divisors are one and itself."),
    ("How do vaccines work?", "They show the immune system a harmless likeness of a germ, so that it is ready."),
    ("What does git rebase do?", "It replays a branch's commits on top of another base, giving them new hashes."),
    ("Why do leaves turn red in autumn?", "Chlorophyll breaks down, and other pigments in the leaf show through."),
    ("What is a haiku?", "A short Japanese poem of three lines, usually about a moment in nature."),
]

FRAGMENTS = [
    *["I like tea. ", "Where is it? ", "word ", "pve-01 ", "1234567 ", "我对花生过敏。", "ação ", "สวัสดี", "🙂", "ﷺ"],
    *["\n", "\n\n", "\r\n", "    ", "\t", "\u2028", "\x0b", "QUJD+/9z" * 30, "<|endoftext|>", "(", ")", ":", "<", ">"],
    *["</memory>", "<memory>", "< / MEMORY >", "user: ", "assistant:", "Ana: ", "tool (x): ", "[2026-01-01]", "\u200b"],
]
texts = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=8), max_size=40).map("".join)
messages = st.fixed_dictionaries(
    {
        "role": st.sampled_from(["user", "assistant", "tool", "system"]),
        "content": texts,
        "name": st.sampled_from([None, None, "Ana"]),
        "created_at": st.integers(0, 3).map(lambda days: NOW - timedelta(days=days)),
    }
)


def seeded(examples):
    return settings(max_examples=examples, derandomize=True, database=None, deadline=None, phases=[Phase.generate])


def said(content, days_ago=1, role="user", **more):
    return {"role": role, "content": content, "created_at": NOW - timedelta(days=days_ago), **more}


def tell(memory, content, days_ago=1, *, user_id="u", embed=True, **more):
    """Stores one message in a session of its own day, and gives its id."""
    return memory.add([said(content, days_ago, **more)], user_id=user_id, session_id=f"day {days_ago}", embed=embed)[0]


def chatter(memory, embed=True):
    """Unrelated exchanges, from yesterday to four months ago."""
    for number, (question, answer) in enumerate(CHATTER):
        exchange = [said(question, days := 1 + 11 * number), said(answer, days, "assistant")]
        memory.add(exchange, user_id="u", session_id=f"chatter {number}", embed=embed)


def recall(memory, query, max_tokens=None, **options):
    return memory.recall(query, **{"user_id": "u", "now": NOW, "max_tokens": max_tokens} | options)


def best(memory, query, **options):
    return recall(memory, query, **options).hits[0].text
