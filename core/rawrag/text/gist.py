"""Shortens a text that is too long to read whole."""

MOST_CHARACTERS = 800


def gist(text: str, most: int = MOST_CHARACTERS) -> str:
    """What is read of a long query: both ends, since a request comes before or after what is pasted."""
    return text if len(text) <= most else f"{text[: most // 2]} {text[-most // 2 :]}"
