"""A chat model behind any OpenAI-compatible URL. There is no default host: text goes only where the user sends it."""

import os
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from rawrag.errors import InputError, MissingExtraError, ModelError
from rawrag.messages import encodable, text_of
from rawrag.text.thinking import without_thinking

KEY_VARIABLE = "RAWRAG_API_KEY"  # Not OPENAI_API_KEY, which would then go to whatever host is named.
# Servers have many words for a good end too, so it is the bad ones that are listed.
_BROKE_OFF = re.compile(
    "error|fail|abort|cancel|time.?out|length|max_|insufficient|filter|safety|recitation|refus", re.I
)
_WHEN_CUT_OFF = "Allow it a longer reply, or see the server's log."

_REMEDIES = {
    400: "The prompt may be longer than the model's context, or a parameter unknown to it.",
    401: f"Put its key in ${KEY_VARIABLE}.",
    403: f"Check that the key in ${KEY_VARIABLE} may use this model.",
    404: "Check the model's name, and that the URL ends where the API begins, usually in /v1.",
    429: "It is limiting the rate. Make fewer calls at once, or wait.",
}


class CallError(ModelError):
    """One call failed, after its retries. The next may work."""


@dataclass(frozen=True)
class Reply:
    """`tool_calls` pairs each tool's name with its arguments as the model wrote them, which may not be JSON."""

    text: str = field(repr=False)
    tool_calls: list[tuple[str, object]] = field(repr=False)
    complete: bool
    input_tokens: int | None
    output_tokens: int | None
    seconds: float


class Endpoint:
    """Call it with a prompt for the reply's text, or use `chat`. Threads may share one.

    `params` go into every request, as in `{"temperature": 0}`. A wrong URL, key or model raises `ModelError` until a
    call has worked; any other failure raises its subclass `CallError`.
    """

    def __init__(
        self,
        url: str,
        model: str,
        *,
        api_key: str | None = None,
        timeout: float = 120,
        retries: int = 4,
        params: Mapping[str, Any] | None = None,
    ) -> None:
        try:
            import openai
        except ImportError as error:
            raise MissingExtraError("eval", "Calling a chat model") from error
        self.host = _host(url)
        self.url, self.model, self.params = url, model, dict(params or {})
        key = (api_key or os.environ.get(KEY_VARIABLE, "")).strip() or "none"  # Local servers want no key.
        if not (key.isascii() and key.isprintable()):
            raise InputError(f"The API key holds characters that no key has. Check ${KEY_VARIABLE}.")
        self._client = openai.OpenAI(base_url=url, api_key=key, timeout=timeout, max_retries=retries)
        self._client.organization = self._client.project = None  # Read from the environment, and meant for OpenAI.
        self._has_worked = False

    def __repr__(self) -> str:
        return f"Endpoint({self.model!r} at {self.host})"

    def __call__(self, prompt: str) -> str:
        reply = self.chat([{"role": "user", "content": prompt}])
        if not reply.complete:
            raise CallError(f"{self.model} at {self.host} was cut off in mid-reply. {_WHEN_CUT_OFF}")
        return without_thinking(reply.text).strip()

    def chat(self, messages: Sequence[Mapping[str, str]], tools: Sequence[Mapping[str, Any]] = ()) -> Reply:
        import openai

        request: dict[str, Any] = {
            "model": self.model,
            "messages": [{**message, "content": encodable(message["content"])} for message in messages],
            **({"tools": tools} if tools else {}),
        }
        start = time.perf_counter()
        try:
            completion = self._client.chat.completions.create(**request, extra_body=self.params)
            reply = _read(completion, time.perf_counter() - start)
        # None of these is chained or quoted: a server's own message may repeat the prompt.
        except openai.APITimeoutError:
            raise self._failure("timed out. Allow it more time.") from None
        except openai.APIConnectionError:
            raise self._failure("can't be reached. Check the URL, and that the server is up.", set_up=True) from None
        except openai.APIStatusError as error:
            status = error.status_code
            remedy = _REMEDIES.get(status, "See the server's log, and try again.")
            raise self._failure(f"answered HTTP {status}. {remedy}", set_up=status in (401, 403, 404)) from None
        except (openai.OpenAIError, AttributeError, LookupError, TypeError, ValueError):
            raise self._failure("sent something that is not a chat completion. Check the URL.") from None
        self._has_worked = True
        if not (reply.complete or reply.text or reply.tool_calls):
            raise self._failure(f"was cut off before it replied. {_WHEN_CUT_OFF}")
        return reply

    def _failure(self, what: str, *, set_up: bool = False) -> ModelError:
        kind = ModelError if set_up and not self._has_worked else CallError
        return kind(f"{self.model} at {self.host} {what}")


def require_finished(*details: object) -> None:
    """Raises if a reply broke off, going by what a framework keeps of the provider's response."""
    for each in details:
        for name in ("finish_reason", "stop_reason", "done_reason", "stopReason"):
            if _BROKE_OFF.search(str(_field(each, name))):
                raise CallError(f"The model was cut off in mid-reply. {_WHEN_CUT_OFF}")
        require_finished(*_field(each, "choices") or ())


def _field(details: object, name: str) -> Any:
    return details.get(name) if isinstance(details, Mapping) else getattr(details, name, None)


def _host(url: str) -> str:
    """The part of a URL that is safe to show."""
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and url.isprintable():
            return f"{parts.hostname}:{parts.port}" if parts.port else parts.hostname
    except ValueError:
        pass
    raise InputError("The endpoint must be a whole URL, such as http://localhost:8080/v1.")


def _read(completion: Any, seconds: float) -> Reply:
    """The `openai` package does not validate what a server sends, so anything here may be missing."""
    choice = completion.choices[0]
    functions = [getattr(call, "function", None) for call in choice.message.tool_calls or ()]
    used = [getattr(completion.usage, name, None) for name in ("prompt_tokens", "completion_tokens")]
    input_tokens, output_tokens = (count if isinstance(count, int) else None for count in used)
    return Reply(
        text=text_of(choice.message.content or ""),
        tool_calls=[(str(getattr(call, "name", "")), getattr(call, "arguments", None)) for call in functions],
        complete=not _BROKE_OFF.search(str(choice.finish_reason)),
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        seconds=seconds,
    )
