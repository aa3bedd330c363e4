"""The memories that the speed benchmark runs, each in a process of its own.

A module here has a class `System`, made with a folder and a variant's name, with:

- `index(user, sessions)`, which stores a history and gives the texts that it handed to its embedder, or None for all;
- `recall(user, query)`, which gives a finished context, or texts best first.
"""

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
RESULTS = 20  # enough to fill the budget


def messages(sessions):
    return [message for session in sessions.values() for message in session]
