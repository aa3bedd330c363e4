"""Version 1 of the MCP SDK under the names of version 2. Packages such as langchain-mcp-adapters hold it at 1."""

from typing import Any

from mcp import types
from mcp.server.fastmcp import FastMCP
from mcp.server.fastmcp.exceptions import ToolError
from pydantic.alias_generators import to_camel

__all__ = ["MCPServer", "ToolAnnotations", "ToolError"]


def MCPServer(name: str, *, version: str, **options: Any) -> Any:
    """It can report only the SDK's own version."""
    return FastMCP(name, **options)


def ToolAnnotations(**hints: bool) -> types.ToolAnnotations:
    return types.ToolAnnotations.model_validate({to_camel(name): hint for name, hint in hints.items()})
