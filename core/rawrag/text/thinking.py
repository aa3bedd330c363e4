"""Tells a model's reply from the reasoning that it wrote first."""

import re

_TAG = re.compile(r"""(?<![`'"])<(/?)think(?:ing)?>""")  # one in quotes is only spoken of


def without_thinking(reply: str) -> str:
    """Where a chat template opens the block, the reply only closes it. A reply that is cut off never does."""
    kept, at, opened = [], 0, None
    for tag in _TAG.finditer(reply):
        if not tag[1]:
            opened = opened or tag
        elif opened or not at:
            kept.append(reply[at : opened.start() if opened else 0])
            at, opened = tag.end(), None
    is_cut_off = opened and not reply[at : opened.start()].rpartition("\n")[2].strip()
    if not (at or is_cut_off):
        return reply
    return "".join([*kept, reply[at : opened.start() if opened and is_cut_off else None]]).strip()
