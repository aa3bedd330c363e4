import sys
import threading
import traceback

import pytest

from rawrag.errors import InputError, MissingExtraError, ModelError
from rawrag.evaluation.calls import Model, Price, Usage, concurrently
from rawrag.models.endpoint import CallError, Endpoint

SECRET = "my private words"


def test_it_is_a_function_from_text_to_text(server):
    server.script = lambda system, prompt: prompt.upper()
    assert Endpoint(server.url, "small", params={"temperature": 0})("hi \ud83d") == "HI \ufffd"
    assert server.requests == [
        {"model": "small", "messages": [{"role": "user", "content": "hi \ufffd"}], "temperature": 0}
    ]


def test_only_our_own_variable_supplies_the_key(server, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, "meant-for-another-host")
    Endpoint(server.url, "small")("hi")
    monkeypatch.setenv("RAWRAG_API_KEY", "ours\n")
    Endpoint(server.url, "small")("hi")
    assert "meant-for-another-host" not in str(server.headers[0])
    assert server.headers[1]["Authorization"] == "Bearer ours"


@pytest.mark.parametrize(
    "url", ["", "localhost:8080", "ftp://localhost", "http://", "http://localhost:port", "http://["]
)
def test_there_is_no_default_host(url, server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    with pytest.raises(InputError, match="whole URL"):
        Endpoint(url, "small")


def test_a_missing_package_names_the_extra(server, monkeypatch):
    monkeypatch.setitem(sys.modules, "openai", None)
    with pytest.raises(MissingExtraError, match=r"rawrag\[eval\]"):
        Endpoint(server.url, "small")


def test_rate_limits_and_server_errors_are_retried(server):
    replies = iter([429, 503, "At last."])
    server.script = lambda system, prompt: next(replies)
    assert Endpoint(server.url, "small")("hi") == "At last."


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (None, "timed out"),
        (429, "HTTP 429"),
        (400, "HTTP 400"),
        (b"<html>", "not a chat completion"),
        (b"{}", "not a chat completion"),
        (b'{"choices": []}', "not a chat completion"),
        ({"content": "Half a", "finish_reason": "length"}, "cut off"),
        ({"content": None, "finish_reason": "length"}, "cut off"),
    ],
)
def test_a_failure_names_its_cause_and_holds_no_text_or_password(server, reply, cause):
    server.script = lambda system, prompt: reply
    url = server.url.replace("//", "//me:hunter2@")
    endpoint = Endpoint(url, "small", timeout=0.1 if reply is None else 20, retries=0)
    with pytest.raises(CallError, match=cause) as caught:
        endpoint(SECRET)
    shown = "".join(traceback.format_exception(caught.value)) + repr(endpoint)
    assert SECRET not in shown
    assert "hunter2" not in shown


def test_a_wrong_key_stops_the_run_unless_a_call_has_worked(server):
    replies = iter([401, "Hello.", 401])
    server.script = lambda system, prompt: next(replies)
    endpoint = Endpoint(server.url, "small")
    with pytest.raises(ModelError, match="RAWRAG_API_KEY") as caught:
        endpoint("hi")
    assert not isinstance(caught.value, CallError)
    endpoint("hi")
    with pytest.raises(CallError):
        endpoint("hi")


def test_a_server_that_is_down_stops_the_run(server):
    server.close()
    with pytest.raises(ModelError, match="can't be reached") as caught:
        Endpoint(server.url, "small", retries=0)("hi")
    assert not isinstance(caught.value, CallError)


def test_a_call_is_paid_for_once_for_each_model_and_repeat(server, tmp_path):
    model = Model(Endpoint(server.url, "small"), tmp_path, Price(2, 100))
    first = model.ask("Be brief.", "hi")
    assert first[1].cost == pytest.approx(0.003)
    assert model.ask("Be brief.", "hi") == first
    assert len(server.requests) == 1
    model.ask("Be brief.", "hi", repeat=1)
    Model(Endpoint(server.url, "large"), tmp_path).ask("Be brief.", "hi")
    assert len(server.requests) == 3
    assert {file.stat().st_mode & 0o077 for file in tmp_path.iterdir()} == {0}


def test_a_damaged_cache_entry_is_asked_for_again(server, tmp_path):
    model = Model(Endpoint(server.url, "small"), tmp_path)
    model.ask("", "hi")
    next(tmp_path.iterdir()).write_text('{"text": "Hel')
    assert model.ask("", "hi")[0].text == "Hello."


def test_usage_that_a_server_leaves_out_is_unknown_and_not_free(server, tmp_path):
    server.script = lambda system, prompt: b'{"choices": [{"message": {"content": "Hello."}}]}'
    _, usage = Model(Endpoint(server.url, "small"), tmp_path, Price(1, 1)).ask("", "hi")
    total = usage + Usage(5, 5, 1.0)
    assert (total.input_tokens, total.cost) == (None, None)


def test_calls_run_at_once_and_come_back_in_order(server):
    together = threading.Barrier(4, timeout=20)
    server.script = lambda system, prompt: (together.wait(), prompt)[1]
    assert list(concurrently(Endpoint(server.url, "small"), "abcd", 4)) == list("abcd")
