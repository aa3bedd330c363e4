import inspect
import json
import time

import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from schemathesis.specs.openapi import checks

from rawrag import Conversation, Memory
from rawrag.conversation.settings import Options
from rawrag.store.filters import FORGET_FILTERS, RECALL_FILTERS
from rawrag.transfer import export_lines

COFFEE = {"role": "user", "content": "I take my coffee black.", "id": "m1", "created_at": "2026-03-01T09:00:00+01:00"}


def test_a_message_from_add_to_forget(store, serve):
    with Memory(store) as memory:
        api, ada = serve(memory), {"user_id": "ada"}
        assert api.call("add", **ada, session_id="monday", messages=[COFFEE]) == ["m1"]
        assert (api.call("users"), api.call("sessions", **ada)) == (["ada"], ["monday"])
        assert api.call("history", **ada)[0].items() >= COFFEE.items()

        asked = {"query": "How do I take my coffee?", "now": "2026-04-01", "explain": True, **ada}
        context, own = api.call("recall", **asked), memory.recall(**asked)
        assert (context["text"], context["tokens"]) == (own.text, own.tokens)
        assert (context["hits"][0]["message_ids"], bool(context["hits"][0]["signals"])) == (["m1"], True)

        assert api.call("edit", **ada, message_id="m1", content="I take my coffee iced.") is None
        assert api.call("pin", **ada, message_ids=["m1"], always=True) == 1
        assert "iced" in api.call("profile", **ada)["text"]
        assert api.call("unpin", **ada, message_ids=["m1"]) == 1
        assert api.send_call("export").text == "".join(export_lines(memory))
        assert [api.call("forget", **ada, dry_run=dry_run) for dry_run in (True, False, False)] == [1, 1, 0]


def test_consolidate_and_restore(api):
    for session_id in "ab":
        api.call("add", user_id="ada", session_id=session_id, messages=[COFFEE | {"id": session_id}])
    assert api.call("consolidate", dry_run=True, policy={"name": "tickets", "similarity": 0.8})["archived"] == 1
    assert api.call("consolidate")["reasons"] == {"repeat": 1}
    assert api.call("restore", user_id="ada") == 1


def test_two_servers_share_one_conversation(postgres_url, serve):
    with Memory(postgres_url) as one, Memory(postgres_url) as other:
        first, second = serve(one), serve(other)
        first.call("add", user_id="ada", messages=[COFFEE])
        chat, thread = {"user_id": "ada", "session_id": "s"}, [{"role": "user", "content": "How do I take my coffee?"}]
        sent = second.call("prompt", **chat, messages=thread)
        assert "black" in json.dumps(sent)
        thread.append({"role": "assistant", "content": "Without milk."})
        first.call("record", **chat, messages=thread)
        thread.append({"role": "user", "content": "Thank you."})
        assert first.call("prompt", **chat, messages=thread)[:1] == sent
        assert [each["content"] for each in second.call("history", **chat)] == [each["content"] for each in thread]


def test_any_text_comes_back_whole(api):
    text = "NUL \0, half a pair \ud83d, 日本語 \u2028"
    body = json.dumps({"user_id": "ada", "messages": [{"role": "user", "content": text, "id": "m1"}]})
    assert api.post("/v1/add", content=body, headers={"content-type": "application/json"}).json() == ["m1"]
    assert api.call("history", user_id="ada")[0]["content"] == text
    assert api.call("/inspector/message", user_id="ada", message_id="m1")["text"] == text


@pytest.mark.parametrize(
    ("slip", "cause"),
    [
        ({"session_id": None}, "session_id"),
        ({"session": "monday"}, "'session'"),
        ({"session_id": ""}, "session_id"),
        ({"metadata": {}}, "metadata"),
        ({"message_ids": "m1"}, "message_ids"),
        ({"dry_run": None}, "dry_run"),
        ({"dry_run": ""}, "dry_run"),
        ({"user_id": None}, "user_id"),
    ],
)
def test_a_slip_erases_nothing(api, slip, cause):
    api.call("add", user_id="ada", messages=[COFFEE])
    response = api.send_call("forget", **{"user_id": "ada"} | slip)
    assert (response.status_code, cause in response.json()["detail"]) == (400, True)
    assert api.call("users") == ["ada"]


@pytest.mark.parametrize(
    "body",
    [b"{", b"[]", b"null", b"", b"\xff", b"[" * 100_000, b'{"user_id": "\\ud800"}', b'{"\\ud800": 1}'],
    ids=range(8),
)
def test_a_broken_body_is_explained(api, body):
    response = api.post("/v1/forget", content=body, headers={"content-type": "application/json"})
    assert (response.status_code, type(response.json()["detail"])) == (400, str)


@pytest.mark.parametrize("zone", ["Europe", "Mars/Olympus", "../x"])
def test_a_wrong_time_zone_stores_nothing(api, zone):
    response = api.send_call("prompt", user_id="ada", messages=[COFFEE], time_zone=zone)
    assert (response.status_code, api.call("users")) == (400, [])


def test_a_null_user_is_not_every_user(api):
    assert [api.send_call(name, user_id=None).status_code for name in ("export", "consolidate")] == [400, 400]


def test_an_export_that_is_left_holds_up_no_erasure(api, memory, path):
    message = {"role": "user", "content": "Code 48151.", "metadata": {"padding": "=" * 25_000}}
    memory.add([message] * 1000, user_id="ada", embed=False)  # more than a socket's buffers hold
    with api.stream("POST", "/v1/export") as response:
        next(response.iter_lines())
    deadline = time.monotonic() + 30
    while memory.database.engine.pool.checkedout() and time.monotonic() < deadline:
        time.sleep(0.01)
    assert api.call("forget", user_id="ada") == 1000
    assert not any(b"48151" in file.read_bytes() for file in path.parent.glob("memory.db*"))


def test_the_schema_has_every_call_and_argument(api):
    schema = api.get("/openapi.json").json()
    extras = {"recall": RECALL_FILTERS, "forget": FORGET_FILTERS, "restore": FORGET_FILTERS}
    extras |= dict.fromkeys(("prompt", "record"), ("user_id", "session_id", *Options.__annotations__))
    for path, operations in schema["paths"].items():
        if (name := path.removeprefix("/v1/")) not in ("/health", "export"):
            body = operations["post"]["requestBody"]["content"]["application/json"]["schema"]["$ref"].split("/")[-1]
            own = inspect.signature(getattr(Memory, name, None) or getattr(Conversation, name)).parameters
            wanted = {*own, *extras.get(name, ())} - {"self", "filters", "llm", "embedder"}
            assert schema["components"]["schemas"][body]["properties"].keys() == wanted, name


def test_schemathesis(api):
    api.call("add", user_id="0", messages=[COFFEE])
    wanted = [
        schemathesis.checks.not_a_server_error,
        checks.status_code_conformance,
        checks.content_type_conformance,
        checks.response_schema_conformance,
    ]
    for operation in schemathesis.openapi.from_dict(api.get("/openapi.json").json()).get_all_operations():

        @settings(
            max_examples=10, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
        )
        @given(operation.ok().as_strategy())
        def conforms(case):
            case.call_and_validate(
                base_url=str(api.base_url), headers={"Authorization": f"Bearer {api.token}"}, checks=wanted
            )

        conforms()
