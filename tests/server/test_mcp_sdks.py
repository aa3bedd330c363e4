"""What must work with either major version of the MCP SDK. `make floors` runs it with version 1."""


def test_a_call_over_http_needs_no_session(noor, serve):
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call"}
    call["params"] = {"name": "remember", "arguments": {"text": "My kayak is red."}}
    reply = serve(noor, user_id="noor").post(
        "/mcp", json=call, headers={"Accept": "application/json, text/event-stream"}
    )
    assert reply.json()["result"]["content"][0]["text"] == "Remembered."
    assert [each.content for each in noor.history(user_id="noor", session_id="mcp")] == ["My kayak is red."]
