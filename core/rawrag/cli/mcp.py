"""`rawrag mcp`."""

from typing import Annotated

import typer

from rawrag.cli import options


def mcp(
    user: options.User,
    store: options.Store = None,
    max_tokens: options.MaxTokens = None,
    agent: Annotated[str | None, options.text("--agent", "ID", "Mark what is remembered as this agent's.")] = None,
    read_only: Annotated[bool, typer.Option("--read-only", help="Offer only the tools that read.")] = False,
) -> None:
    """Serve an assistant tools to search, remember and forget.

    It speaks the Model Context Protocol on the standard input and output.
    """
    from rawrag.mcp_server import server
    from rawrag.messages import check_id

    check_id(user, "--user")
    with options.opened(store, create=not read_only) as memory:
        server(memory, user_id=user, agent_id=agent, max_tokens=max_tokens, read_only=read_only).run()
