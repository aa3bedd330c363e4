"""The SDK's own client, and the command as a child process."""

import json
import os
import sys

from mcp import Client, StdioServerParameters, stdio_client

from rawrag.mcp_server import server


async def call(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    return result.is_error, result.content[0].text


async def test_an_assistant_remembers_searches_and_forgets(ada, memory):
    arguments = ["-m", "rawrag", "mcp", *map(str, ada), "--agent", "desktop"]
    command = StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
    async with Client(stdio_client(command, errlog=sys.__stderr__)) as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        inputs = {name: list(tool.input_schema["properties"]) for name, tool in tools.items()}
        assert inputs == {"search": ["query"], "remember": ["text"], "forget": ["ids"]}
        assert tools["forget"].annotations.destructive_hint

        for text in ("I am allergic to peanuts.", "My bicycle is green."):
            assert await call(client, "remember", text=text) == (False, "Remembered.")
        _, found = await call(client, "search", query="allergic to peanuts, coffee", user_id="bob")
        assert "white" not in found
        [hit] = [hit for hit in map(json.loads, found.splitlines()) if "peanuts" in hit["text"]]
        assert hit["agent"] == "desktop"

        for tool, wrong in [("forget", {"ids": []}), ("forget", {"ids": ["m1"]}), ("remember", {"text": " "})]:
            is_error, why = await call(client, tool, **wrong)
            assert (is_error, "nothing was" in why.lower()) == (True, True)
        assert not (await call(client, "forget", ids=[hit["id"]]))[0]
        assert "peanuts" not in (await call(client, "search", query="peanuts"))[1]
    assert [message.content for message in memory.history(user_id="ada")][2:] == ["My bicycle is green."]


async def test_read_only_offers_only_search(memory):
    async with Client(server(memory, user_id="ada", read_only=True)) as client:
        assert [tool.name for tool in (await client.list_tools()).tools] == ["search"]


def test_without_the_extra(run, ada, monkeypatch):
    monkeypatch.delitem(sys.modules, "rawrag.mcp_server")
    monkeypatch.setitem(sys.modules, "mcp.server", None)
    result = run("mcp", *ada)
    assert (result.status, "rawrag[mcp]" in result.err) == (1, True)
