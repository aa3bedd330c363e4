"""What must work with either major version of the SDK. `make floors` runs it with version 1."""

import os
import sys

from mcp import ClientSession, StdioServerParameters, stdio_client


async def test_tools_hints_and_errors_reach_a_client(ada):
    command = StdioServerParameters(
        command=sys.executable, args=["-m", "rawrag", "mcp", *map(str, ada)], env=dict(os.environ)
    )
    async with stdio_client(command, errlog=sys.__stderr__) as streams, ClientSession(*streams) as client:
        await client.initialize()
        tools = {tool.name: tool.model_dump(by_alias=True) for tool in (await client.list_tools()).tools}
        found = await client.call_tool("search", {"query": "How do I take my coffee?"})
        refused = (await client.call_tool("remember", {"text": " "})).model_dump(by_alias=True)
    assert (tools["forget"]["annotations"]["destructiveHint"], tools["search"]["annotations"]["readOnlyHint"]) == (
        True,
        True,
    )
    assert "black" in found.content[0].text
    assert refused["isError"]
    assert "nothing was stored" in refused["content"][0]["text"]
