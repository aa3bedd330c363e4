"""Version 1 of the MCP SDK under the names of version 2. Packages such as langchain-mcp-adapters hold it at 1."""

from typing import Any

from mcp import types
from mcp.server.fastmcp import FastMCP
from mcp.server.fastmcp.exceptions import ToolError
from pydantic.alias_generators import to_camel

__all__ = ["MCPServer", "ToolAnnotations", "ToolError"]


class MCPServer(FastMCP):  # type: ignore[misc]
    def __init__(self, name: str, *, version: str, **options: Any) -> None:
        super().__init__(name, **options)  # it can report only the SDK's own version

    def streamable_http_app(self, **settings: Any) -> Any:
        self.settings: Any = self.settings.model_copy(update=settings)
        return super().streamable_http_app()


def ToolAnnotations(**hints: bool) -> types.ToolAnnotations:
    return types.ToolAnnotations.model_validate({to_camel(name): hint for name, hint in hints.items()})
