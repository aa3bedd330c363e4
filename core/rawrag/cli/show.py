"""`rawrag show` and `rawrag profile`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from rawrag.cli import options, terminal
from rawrag.cli.terminal import counted
from rawrag.errors import InputError

if TYPE_CHECKING:
    from rawrag.server.views import View


def show(
    store: options.Store = None,
    user: Annotated[str | None, options.text("--user", "ID", "List this user's sessions. Else list the users.")] = None,
    session: Annotated[str | None, options.text("--session", "ID", "Show this session. '' is for no session.")] = None,
    message: Annotated[str | None, options.text("--message", "ID", "Show this message, and all its turn got.")] = None,
    reveal: Annotated[bool, typer.Option("--reveal", help="With --message, don't mask its secrets.")] = False,
    limit: Annotated[
        int, typer.Option(metavar="N", min=1, max=10**6, show_default=False, help="The most rows. Else 50.")
    ] = 50,
    skip: Annotated[int, typer.Option(metavar="N", min=0, max=10**9, show_default=False, help="Rows to skip.")] = 0,
    as_json: options.Json = False,
) -> None:
    """Show users, sessions, or a chat with what each turn was given."""
    from rawrag.server.views import Views

    if user is None and (session, message) != (None, None):
        raise InputError("--session and --message need --user.")
    if reveal and message is None:
        raise InputError("--reveal needs --message.")
    with options.opened(store, embeds=False) as memory:
        views = Views(memory, page=limit)
        if user is None:
            view = views.users(start=skip)
        elif message is not None:
            view = {
                "total": 1,
                "messages": [views.message(user, message, reveal) | {"given": views.turn(user, message)}],
            }
        else:
            view = views.sessions(user, start=skip) if session is None else views.session(user, session, skip)
    if as_json:
        terminal.say_json(view)
    elif not view["total"]:
        terminal.note(options.nothing_stored(user) if session is None else "This user has no such session.")
    else:
        shown = view.get("start", skip) + _print(view)
        if shown < view["total"]:
            terminal.note(f"And {view['total'] - shown:,} more: add --skip {shown}.")


def profile(
    user: options.User, store: options.Store = None, max_tokens: options.MaxTokens = None, as_json: options.Json = False
) -> None:
    """Show a user's standing instructions, pins and lasting facts."""
    with options.opened(store) as memory:
        context = memory.profile(user_id=user, max_tokens=max_tokens)
        if not context.text:
            is_known = memory.history(user_id=user, limit=1)
            terminal.note(
                "Nothing lasting was found, or fits the budget." if is_known else options.nothing_stored(user)
            )
    if as_json:
        terminal.say_context(context)
    elif context.text:
        terminal.say(context.text)


def _print(view: "View") -> int:
    """Gives how many rows."""
    if "messages" in view:
        terminal.say("\n\n".join("\n".join(_chat(message)) for message in view["messages"]))
        return len(view["messages"])
    if "users" in view:
        heading = ["user", "sessions", "messages", "last message"]
        rows = [
            [row["user_id"], f"{row['sessions']:,}", f"{row['messages']:,}", str(row["last"].date())]
            for row in view["users"]
        ]
    else:
        heading = ["session", "last message", "messages", "opens with"]
        rows = [
            [
                row["session_id"] or "''",
                str(row["last"].date()),
                f"{row['messages']:,}",
                terminal.one_line(row["opening"], 80),
            ]
            for row in view["sessions"]
        ]
    terminal.table(heading, rows)
    return len(rows)


def _chat(message: "View") -> Iterator[str]:
    """Stored text is always behind a bar or on one line, so that it can't pass for another message."""
    marks = {
        "pinned always" if message["pin"] == "always" else "pinned": message["pin"],
        "archived": message.get("archived"),
        "abandoned": message["abandoned"],
        "edited": message["edited"],
    }
    about = [_who(message), f"{message['created_at']:%Y-%m-%d %H:%M}", f"id {message['id']}"]
    yield terminal.one_line(", ".join([*about, *filter(marks.get, marks)]), 4000)
    yield from (f"  | {line}" for line in message["text"].splitlines())
    if (more := message["length"] - message["span"][1]) > 0:
        yield f"  and {counted(more, 'more character')}, which --message shows"
    for turn in message["given"]:
        to = f" to {terminal.one_line(turn['agent_id'])}" if turn["agent_id"] else ""
        struck = ", and some since erased or edited" if turn["struck"] else ""
        yield f"  Given{to}: {counted(turn['count'], 'new excerpt')}{struck}"
        yield from map(_excerpt, turn["excerpts"])
        if more := turn["count"] - len(turn["excerpts"]):
            yield f"    and {more:,} more, which --message shows"
        if held := turn.get("held"):
            yield "  Still in the prompt from earlier turns:"
            yield from map(_excerpt, held)


def _excerpt(excerpt: "View") -> str:
    if "text" not in excerpt:
        return f"    {excerpt['score']:.2f}  (since erased or edited)"
    said = f"{excerpt['created_at'].date()} {_who(excerpt)}: {terminal.one_line(excerpt['text'])} (id {excerpt['id']})"
    return f"    {excerpt['score']:.2f}  {terminal.one_line(said, 4000)}"


def _who(message: "View") -> str:
    return f"{message['role']} ({message['name']})" if message["name"] else str(message["role"])
