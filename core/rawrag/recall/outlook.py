"""Signals of a query as a whole. They say whether it needs memory, and of which sort."""

import math

import numpy as np

from rawrag.recall import signals
from rawrag.recall.shortlist import Shortlist
from rawrag.text import keywords

UNLIKELY = 1e-4
BRIEF = 30  # characters, as in a greeting or thanks
SUREST = 3  # as a logit, that no memory is needed: however general a question sounds, the history may answer it


def outlook(s: Shortlist) -> dict[str, float]:
    query, kinds = s.query, s.query.kinds
    none = math.log((kinds["none"] + UNLIKELY) / (1 - kinds["none"] + UNLIKELY))
    # That "thanks" has been said before is no reason to recall it.
    pleasantry = kinds["none"] * (len(query.text) <= BRIEF and not keywords.marks(query.text) & keywords.QUESTION)
    pleasantry *= query.text.isascii()
    closeness = signals.cosine(s) * s.matches.to_closeness * (1 - pleasantry)
    share = signals.share_of_query(s) * (1 - pleasantry)
    tells = 1 - np.maximum(signals.echo(s) * (signals.length(s) < 0), signals.question(s))  # more than the query does
    embedded = 0 if query.vector is None else s.embedded.mean()
    told_closeness, told_share = (closeness * tells).max(), (share * tells).max()
    found = {
        **{f"is_{kind}": kinds[kind] for kind in ("none", "task", "answer", "recap")},
        "none_odds": min(none, SUREST) / 3,
        "pleasantry": pleasantry,
        "answer_odds": math.log(kinds["answer"] + 0.01) / 3,
        "leans": query.leans,
        "names_someone": bool(query.people),
        "names_a_time": bool(s.words.about),
        "query_length": math.log1p(min(len(query.text), 400) / 5) - 2,
        "unembedded": 1 - embedded,
        "user_closeness": (4 * closeness.max(where=s.by_user, initial=0) - 2) * embedded,
        "other_closeness": (4 * closeness.max(where=~s.by_user, initial=0) - 2) * embedded,
        "user_share": share.max(where=s.by_user, initial=0),
        "other_share": share.max(where=~s.by_user, initial=0),
        "told_closeness": (4 * told_closeness - 2) * embedded,
        "told_closely": max(4 * told_closeness - 2, 0),
        "told_share": told_share,
        "told_mostly": max(2 * told_share - 1, 0),
        "small_history": max(3 - math.log(s.corpus.size), 0) / 3,
        "history_size": min(max(math.log(s.corpus.size), 5), 9) / 2 - 3.5,
        "users_part": 2 * np.count_nonzero(s.columns.by_user) / s.corpus.size - 1,
        "wordy_user": signals.message_length(s).sum(where=s.by_user) / max(s.by_user.sum(), 1),
        "only_user": s.by_user.all(),
        "only_others": not s.by_user.any(),
        "always": 1,
    }
    return {name: float(value) for name, value in found.items()}
