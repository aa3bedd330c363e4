"""`rawrag serve`."""

import functools
import os
import secrets
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import urlencode

import typer

from rawrag.cli import options, terminal

if TYPE_CHECKING:
    from rawrag import Memory
    from rawrag.server.running import Listener

HOST, PORT = "127.0.0.1", 8377
SHORT_TOKEN = 16

Port = Annotated[
    int,
    typer.Option("--port", metavar="N", min=0, max=65535, show_default=False, help=f"0 takes a free one. Else {PORT}."),
]


def serve(
    store: options.Store = None,
    user: Annotated[str | None, options.text("--user", "ID", "Serve only this user, and MCP at /mcp too.")] = None,
    read_only: Annotated[bool, typer.Option("--read-only", help="Refuse whatever writes.")] = False,
    host: Annotated[str, options.text("--host", "ADDRESS", f"Where to listen. Else {HOST}: this machine only.")] = HOST,
    port: Port = PORT,
    allow_host: Annotated[
        list[str] | None, options.text("--allow-host", "NAME", "A name to answer to, such as a proxy's. Repeatable.")
    ] = None,
    workers: Annotated[
        int,
        typer.Option("--workers", metavar="N", min=1, show_default=False, help="Processes, for more cores. Else 1."),
    ] = 1,
    embedder: options.Embedder = None,
) -> None:
    """Serve the HTTP API and the inspector.

    Calls need the bearer token in $RAWRAG_TOKEN. Without it, one is made and printed in the inspector's link.
    Whoever has the token can read and erase all that is served.
    """
    from rawrag.messages import check_id, check_optional_id
    from rawrag.server.running import Listener

    check_optional_id(user, "--user")
    listener = Listener(check_id(host, "--host"), port)  # an empty one would mean every address
    opener = functools.partial(options.opened, store, create=not read_only, embedder=embedder)
    start(listener, opener, workers=workers, user_id=user, read_only=read_only, hosts=allow_host or ())


def start(listener: "Listener", opener: Any, **settings: Any) -> None:
    from rawrag.server.app import serves_mcp
    from rawrag.server.running import run

    chosen = os.environ.get("RAWRAG_TOKEN", "").strip()
    token = chosen or secrets.token_urlsafe(32)

    def ready(memory: "Memory") -> None:
        terminal.say(f"Inspector  {listener.url}/{'' if chosen else '#' + urlencode({'token': token})}")
        terminal.say(f"API        {listener.url}/v1/NAME, described at {listener.url}/openapi.json")
        if settings.get("user_id"):
            needs = "needs the 'mcp' extra: pip install 'rawrag[mcp]'"
            terminal.say(f"MCP        {f'{listener.url}/mcp' if serves_mcp() else needs}")
        terminal.say(
            f"Token      {'$RAWRAG_TOKEN' if chosen else 'in the link, and new at each start. $RAWRAG_TOKEN sets one.'}"
        )
        terminal.say(f"Store      {memory.store_name}{', read-only' if settings.get('read_only') else ''}")
        if not listener.is_loopback:
            terminal.note("Warning: Other machines can reach this server, and it doesn't encrypt. Put TLS in front.")
        if len(token) < SHORT_TOKEN:
            terminal.note("Warning: $RAWRAG_TOKEN is short enough to guess. `openssl rand -hex 32` makes a good one.")
        terminal.note("Press Ctrl-C to stop.")

    run(listener, opener, ready, token=token, **settings)
