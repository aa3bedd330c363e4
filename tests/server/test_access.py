"""The token, other sites, the limit on a body, --user and --read-only."""

import http.client
import json
import sqlite3

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from rawrag.errors import InputError
from rawrag.server import api as public
from rawrag.server import inspector
from rawrag.server.app import create_app
from rawrag.server.guard import MAX_BODY_BYTES
from rawrag.server.limits import Limits

QUESTION = [{"role": "user", "content": "What is my usual coffee?"}]
# Enough for each call to get past the check of its body's shape.
ARGUMENTS = {
    "messages": QUESTION,
    "query": "What is my usual coffee?",
    "text": "coffee",
    "content": "Changed.",
    "message_id": "allergy",
    "message_ids": ["allergy"],
    "session_id": "coffee",
    "agent_id": "barista",
    "extent": "user",
    "id": "",
}


def calls(memory, user_id):
    """Every route's path, with a body for that user."""
    for module in (public, inspector):
        for route in module.router(memory, Limits()).routes:
            body = route.endpoint.__annotations__["body"].__origin__
            named = {"user_id": user_id} if "user_id" in body.__annotations__ else {}
            yield route.path, {name: ARGUMENTS.get(name) for name in body.__required_keys__} | named


def dump(memory):
    memory.flush_uses()
    connection = sqlite3.connect(memory.store_name)
    try:
        return list(connection.iterdump())
    finally:
        connection.close()


def test_every_call_needs_the_token(noor, serve):
    api = serve(noor, user_id="noor")
    del api.headers["authorization"]
    for path, body in [*calls(noor, "noor"), ("/mcp", {})]:
        for given in ("", "Bearer", "Bearer wrong", f"Basic {api.token}", f"Bearer {api.token[:-1]}", "Bearer é"):
            response = api.post(path, json=body, headers={"authorization": given.encode()}, params={"token": api.token})
            assert response.status_code == 401, (path, given)
    assert [api.get(path).status_code for path in ("/", "/health", "/openapi.json", "/static/main.js")] == [200] * 4


@pytest.mark.parametrize("token", ["", " ", None, "two words", "é"])
def test_a_token_that_cannot_be_sent_is_refused(memory, token):
    with pytest.raises(InputError, match="token"):
        create_app(memory, token=token)


def test_other_sites_are_refused(memory, serve):
    api = serve(memory, hosts=["Proxy.example"])
    for headers, status in [
        ({"origin": "https://other.example"}, 403),
        ({"origin": "http://127.0.0.1:1"}, 403),
        ({"origin": "null"}, 403),
        ({"host": "other.example", "origin": "http://other.example"}, 403),
        ({"origin": str(api.base_url)}, 200),
        ({"origin": "https://proxy.example"}, 200),
        ({"host": "proxy.example"}, 200),
    ]:
        response = api.post("/v1/users", headers=headers)
        assert (response.status_code, "access-control-allow-origin" in response.headers) == (status, False), headers


def test_a_large_body_is_refused_before_it_is_sent(api):
    connection = http.client.HTTPConnection(api.base_url.host, api.base_url.port, timeout=30)
    connection.request("POST", "/v1/add", headers={**api.headers, "content-length": MAX_BODY_BYTES + 1})
    with connection.getresponse() as response:
        assert (response.status, "64 MiB" in json.load(response)["detail"]) == (413, True)
    connection.close()
    assert api.post("/v1/add", content=(b" " * 2**20 for _ in range(65))).status_code == 413


def test_a_failure_logs_no_text(api, memory, monkeypatch, caplog):
    def fail(query, **_):
        raise ValueError(query)

    monkeypatch.setattr(memory, "recall", fail)
    assert api.send_call("recall", user_id="ada", query="48151").status_code == 500
    assert api.get("/health").json() == {"status": "ok"}
    assert ("ValueError" in caplog.text, "48151" in caplog.text) == (True, False)


def test_an_outage_is_a_503(api, path):
    api.call("users")
    path.unlink()
    assert (api.get("/health").status_code, api.send_call("users").status_code) == (503, 503)


def test_one_users_server_reaches_no_other(noor, serve):
    other, before = "made-up-tomas", noor.history(user_id="made-up-tomas")
    asked = [{"role": "user", "content": "What colour is the bicycle?", "id": "asked"}]
    assert "green" in str(noor.conversation(user_id="noor", session_id="s", shared=[other], min_score=0).prompt(asked))
    api = serve(noor, user_id="noor")
    for path, body in calls(noor, other):
        assert api.post(path, json=body).status_code == (403 if "user_id" in body else 200), path
    for name, arguments in [
        ("recall", {"query": "bicycle", "shared": [other]}),
        ("prompt", {"messages": QUESTION, "shared": [other]}),
        ("consolidate", {"golden": [{"user_id": other, "query": "bicycle", "finds": "green"}]}),
    ]:
        assert api.send_call(name, user_id="noor", **arguments).status_code == 403
    seen = [api.send_call(name) for name in ("users", "export", "/inspector/users")]
    seen += [api.send_call("/inspector/turn", user_id="noor", message_id="asked")]
    seen += [api.send_call("/inspector/session", user_id="noor", session_id="s")]
    assert not any(each.status_code != 200 or other in each.text or "green" in each.text for each in seen)
    assert api.call("consolidate")["examined"] == noor.consolidate(user_id="noor").examined
    assert noor.history(user_id=other) == before


def test_read_only_writes_nothing(noor, serve):
    before, api = dump(noor), serve(noor, read_only=True)
    statuses = {path.split("/", 1)[1]: api.post(path, json=body).status_code for path, body in calls(noor, "noor")}
    assert set(statuses.values()) == {200, 403}
    assert [statuses[f"v1/{name}"] for name in ("add", "record", "forget", "recall", "prompt")] == [403] * 3 + [200] * 2
    assert "flat white" in str(api.call("prompt", user_id="noor", session_id="new", messages=QUESTION, remember=True))
    assert api.call("recall", user_id="noor", query="My usual coffee?", record_use=True)["hits"]
    assert api.call("forget", user_id="noor", dry_run=True) and api.call("consolidate", dry_run=True)["examined"]
    assert dump(noor) == before


@pytest.mark.parametrize("read_only", [False, True])
async def test_mcp_over_http(noor, serve, read_only):
    api, before = serve(noor, user_id="noor", read_only=read_only), dump(noor)
    async with (
        httpx2.AsyncClient(headers={"authorization": f"Bearer {api.token}"}, trust_env=False) as http,
        Client(streamable_http_client(f"{api.base_url}/mcp", http_client=http)) as client,
    ):
        assert "flat white" in (await client.call_tool("search", {"query": "My usual coffee?"})).content[0].text
        assert "hazelnuts" in (await client.call_tool("profile")).content[0].text
        assert (await client.call_tool("remember", {"text": "My kayak is red."})).is_error == read_only
    assert (dump(noor) == before) == read_only
    assert [each.content for each in noor.history(user_id="noor", session_id="mcp")] == ["My kayak is red."] * (
        not read_only
    )


def test_no_mcp_without_a_user(api):
    assert api.post("/mcp", json={}).status_code == 404
