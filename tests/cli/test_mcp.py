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
        assert inputs == {
            "search": ["query", "after", "before"],
            "profile": [],
            "remember": ["text"],
            "forget": ["ids"],
        }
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


async def test_read_only_offers_only_what_reads(memory):
    async with Client(server(memory, user_id="ada", read_only=True)) as client:
        assert [tool.name for tool in (await client.list_tools()).tools] == ["search", "profile"]


async def test_search_takes_dates_and_profile_gives_what_lasts(ada, memory):
    memory.add([{"role": "user", "content": "I take my coffee iced now.", "created_at": "2026-07-10"}], user_id="ada")
    async with Client(server(memory, user_id="ada")) as client:
        _, early = await call(client, "search", query="How do I take my coffee?", before="2026-05-01")
        _, late = await call(client, "search", query="How do I take my coffee?", after="2026-05-01T00:00Z")
        assert ("black" in early, "iced" in early, "black" in late, "iced" in late) == (True, False, False, True)
        assert await call(client, "search", query="coffee", after="2030-01-01") == (False, "Nothing found.")
        is_error, why = await call(client, "search", query="coffee", after="last week")
        assert (is_error, "ISO 8601" in why) == (True, True)

        memory.pin(user_id="ada", message_ids=["m2"], always=True)
        assert "48151" in (await call(client, "profile"))[1]


def test_without_the_extra(run, ada, monkeypatch):
    monkeypatch.delitem(sys.modules, "rawrag.mcp_server")
    monkeypatch.setitem(sys.modules, "mcp.server", None)
    result = run("mcp", *ada)
    assert (result.status, "rawrag[mcp]" in result.err) == (1, True)
