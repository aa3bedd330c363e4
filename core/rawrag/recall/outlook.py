"""Signals of a query as a whole. They say whether it needs memory, and of which sort."""

import math

import numpy as np

from rawrag.recall import signals
from rawrag.recall.shortlist import Shortlist

UNLIKELY = 1e-4
BRIEF = 30  # characters, as in a greeting or thanks
SUREST = 3  # as a logit, that no memory is needed: however general a question sounds, the history may answer it


def outlook(s: Shortlist) -> dict[str, float]:
    query, kinds = s.query, s.query.kinds
    closeness, share = signals.cosine(s) * s.matches.to_closeness, signals.share_of_query(s)
    tells = 1 - np.maximum(signals.echo(s) * (signals.length(s) < 0), signals.question(s))  # more than the query does
    none = math.log((kinds["none"] + UNLIKELY) / (1 - kinds["none"] + UNLIKELY))
    found = {
        **{f"is_{kind}": kinds[kind] for kind in ("none", "task", "answer", "recap")},
        "none_odds": min(none, SUREST) / 3,
        "surely_none": max(none - SUREST, 0) / 3,
        "brief_none": kinds["none"] * (len(query.text) <= BRIEF),
        "told_weight": min((share * tells).max() * s.matches.query_weight, 20) / 10,
        "answer_odds": math.log(kinds["answer"] + 0.01) / 3,
        "leans": query.leans,
        "names_someone": bool(query.people),
        "names_a_time": bool(query.about),
        "query_length": math.log1p(min(len(query.text), 400) / 5) - 2,
        "unembedded": query.vector is None or 1 - s.embedded.mean(),
        "user_closeness": 4 * closeness.max(where=s.by_user, initial=0) - 2,
        "other_closeness": 4 * closeness.max(where=~s.by_user, initial=0) - 2,
        "user_share": share.max(where=s.by_user, initial=0),
        "other_share": share.max(where=~s.by_user, initial=0),
        "told_closeness": 4 * (closeness * tells).max() - 2,
        "told_share": (share * tells).max(),
        "told_in_full": (share * tells).max() > 0.95,
        "told_closely": max(4 * (closeness * tells).max() - 2, 0),
        "told_mostly": max(2 * (share * tells).max() - 1, 0),
        "small_history": max(3 - math.log(s.corpus.size), 0) / 3,
        "only_user": s.by_user.all(),
        "only_others": not s.by_user.any(),
        "always": 1,
    }
    return {name: float(value) for name, value in found.items()}
