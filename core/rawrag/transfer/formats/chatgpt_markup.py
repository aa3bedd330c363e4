"""ChatGPT marks citations, names and links in its answers with characters from Unicode's private use area."""

import json
import re

_MARKED = re.compile("\ue200([^\ue200\ue201]*)\ue201|【[\\d:]+†[^【】]*】")
_STRAY = re.compile("[\ue200-\ue206]")
_SEPARATOR = "\ue202"


def readable(text: str) -> str:
    """Names and links stay. Citations and widgets go."""
    return _STRAY.sub("", _MARKED.sub(lambda match: _shown(*(match[1] or "").split(_SEPARATOR)), text))


def without_marked(text: str) -> str:
    """As 0.1.0 stored it."""
    return _MARKED.sub("", text)


def _shown(kind: str, label: str = "", target: str = "", *_: str) -> str:
    if kind.endswith("entity"):
        return _name(label)
    if kind not in ("url", "video", "link_title"):
        return ""
    return f"{label} ({target})".strip() if "://" in target and target != label else label


def _name(entity: str) -> str:
    """From ["people", "Ada Byron", 0], or a bare name."""
    try:
        match json.loads(entity):
            case [_, str(name), *_] | [str(name)] | str(name):
                return name
    except (ValueError, RecursionError):
        quoted = entity.split('"')[1::2]  # a model wrote it, so it may not be JSON
        return quoted[1] if len(quoted) > 1 else entity
    return ""
