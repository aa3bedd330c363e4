"""`rawrag edit` and `rawrag pin`."""

import sys
from typing import Annotated

import typer

from rawrag.cli import options, terminal
from rawrag.cli.terminal import counted
from rawrag.errors import InputError


def edit(
    text: Annotated[str, typer.Argument(metavar="TEXT", help="The whole new text, or - to read it from the input.")],
    user: options.User,
    message: Annotated[str, options.text("--message", "ID", "The message, by the id that `rawrag show` gives.")],
    store: options.Store = None,
    as_json: options.Json = False,
) -> None:
    """Replace a message's text, and erase the old text for good."""
    from rawrag.server.views import Views
    from rawrag.text.secrets import MASK

    if not (text := _input() if text == "-" else text).strip():
        raise InputError("The new text is empty, so nothing was changed. To erase the message, use `rawrag forget`.")
    with options.opened(store) as memory:
        views = Views(memory)
        old = views.message(user, message, reveal=True)["text"]
        if views.message(user, message)["secrets"] and text.count(MASK) > old.count(MASK):
            raise InputError(
                f"{MASK} would take the place of the secret that it masks, so nothing was changed. "
                "`rawrag show --reveal` gives the real text."
            )
        memory.edit(user_id=user, message_id=message, content=text)
    if as_json:
        terminal.say_json({"changed": text != old})
    else:
        terminal.say("It has that text already." if text == old else "Replaced the text, and erased the old one.")


def pin(
    user: options.User,
    message: Annotated[list[str], options.text("--message", "ID", "A message to pin. Repeatable.")],
    store: options.Store = None,
    always: Annotated[bool, typer.Option("--always", help="Also put it in every context.")] = False,
    remove: Annotated[bool, typer.Option("--remove", help="Unpin it.")] = False,
    as_json: options.Json = False,
) -> None:
    """Keep messages out of the archive, or in every context."""
    if always and remove:
        raise InputError("Give --always or --remove, not both.")
    with options.opened(store) as memory:
        if remove:
            matched = memory.unpin(user_id=user, message_ids=message)
        else:
            matched = memory.pin(user_id=user, message_ids=message, always=always)
    if as_json:
        terminal.say_json({"matched": matched})
    else:
        terminal.say(f"{'Unpinned' if remove else 'Pinned'} {counted(matched, 'message')}.")
    if unknown := len(set(message)) - matched:
        terminal.note(f"Warning: {counted(unknown, 'id')} matched none of this user's messages.")


def _input() -> str:
    """Without the mark that some editors put first, or the line end that most put last."""
    data = sys.stdin.buffer.read()
    try:
        text = data.decode("utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig")
    except UnicodeDecodeError:
        raise InputError("The input isn't UTF-8 text, so nothing was changed.") from None
    return text.replace("\r\n", "\n").removesuffix("\n")
