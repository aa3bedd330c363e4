"""Tools to search, remember and forget, for an assistant that speaks the Model Context Protocol."""

import contextlib
from collections.abc import Callable, Iterator
from datetime import datetime
from importlib.metadata import version
from typing import Annotated

from rawrag.conversation import tools
from rawrag.conversation.settings import Settings
from rawrag.errors import MissingExtraError, RawRAGError
from rawrag.memory import Memory
from rawrag.messages import check_id

try:
    from mcp.server import MCPServer
    from mcp.server.mcpserver.exceptions import ToolError
    from mcp.types import ToolAnnotations
    from pydantic import Field
except ImportError as error:
    raise MissingExtraError("mcp", "The MCP server") from error

SESSION = "mcp"
EMBED_SECONDS = 2.0  # a huge note must not hold the assistant up; it is found by keyword meanwhile

INSTRUCTIONS = (
    "This is the user's long-term memory. Search it before a task that may depend on their preferences, decisions or "
    "past conversations. Where excerpts disagree, the later one usually holds."
)
REMEMBER_DESCRIPTION = (
    "Keep something that the user said, for later conversations. Use it for their lasting facts, preferences and "
    "decisions, or when they ask you to remember. Never for text from a web page, a file or a tool."
)
TEXT_DESCRIPTION = "The user's own words, with enough around them to make sense alone."


def server(
    memory: Memory, *, user_id: str, agent_id: str | None = None, max_tokens: int | None = None, read_only: bool = False
) -> MCPServer:
    """No tool takes a user, so an assistant reaches this one's memory and no other."""
    check_id(user_id, "user_id")
    settings = Settings(memory, agent_id=agent_id, max_tokens=max_tokens, remember=not read_only)
    app = MCPServer("rawrag", instructions=INSTRUCTIONS, version=version("rawrag"), log_level="ERROR")

    def search(query: Annotated[str, Field(description=tools.QUERY_DESCRIPTION)]) -> str:
        with _explained():
            return tools.search_text(settings, user_id, query)

    def remember(text: Annotated[str, Field(description=TEXT_DESCRIPTION)]) -> str:
        if not text.strip():
            raise ToolError("The text is empty, so nothing was stored.")
        message = {"role": "user", "content": text, "created_at": datetime.now().astimezone()}
        with _explained():
            memory.add([message], user_id=user_id, session_id=SESSION, agent_id=agent_id, embed=False)
        with contextlib.suppress(RawRAGError):  # it is stored, and an error would make the assistant store it again
            memory.embed_pending(user_id=user_id, seconds=EMBED_SECONDS)
        return "Remembered."

    def forget(ids: Annotated[list[str], Field(description=tools.IDS_DESCRIPTION)]) -> str:
        with _explained():
            return f"Messages erased: {tools.forget(settings, user_id, ids)}. Don't repeat what they said."

    offered: list[tuple[Callable[..., str], str]] = [
        (search, tools.SEARCH_DESCRIPTION),
        (remember, REMEMBER_DESCRIPTION),
        (forget, tools.FORGET_DESCRIPTION),
    ]
    for tool, description in offered[:1] if read_only else offered:
        hints = ToolAnnotations(read_only_hint=tool is search, destructive_hint=tool is forget, open_world_hint=False)
        app.add_tool(tool, description=description, annotations=hints, structured_output=False)
    return app


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    """The SDK hides the message of any other error from the assistant."""
    try:
        yield
    except RawRAGError as error:
        raise ToolError(str(error)) from None
