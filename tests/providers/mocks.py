"""Providers on loopback. Each refuses what its documentation says that it refuses, and counts what it could cache."""

import base64
import hashlib
import itertools
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.scripted import Call

_numbers = itertools.count(1)


class Refusal(Exception):
    pass


def signature(*prefix):
    return base64.b64encode(hashlib.sha256(json.dumps(prefix, sort_keys=True).encode()).digest()).decode()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        try:
            status, body = 200, self.server.answer(self.path, request)
        except Refusal as refusal:
            self.server.refusals.append(str(refusal))
            status, body = 400, {"type": "error", "error": {"type": "invalid_request_error", "message": str(refusal)}}
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(b'{"name": "models/gemini-3-pro", "inputTokenLimit": 1000000, "outputTokenLimit": 8192}')

    def log_message(self, *_):
        pass


class Provider(ThreadingHTTPServer):
    """`script` is as in tests/scripted.py. `seen` has each request's pieces, in the order of a cached prefix."""

    longest = 10**9  # characters

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script, self.seen, self.refusals = [], [], []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,)).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    @property
    def last(self):
        return json.dumps(self.seen[-1])

    @property
    def cuts(self):
        """The requests, by number, of which the one before is no prefix."""
        return [at for at, (one, next) in enumerate(itertools.pairwise(self.seen), 1) if next[: len(one)] != one]

    def reply(self, pieces, too_long):
        if len(json.dumps(pieces)) > self.longest:
            raise Refusal(too_long)
        self.seen.append(pieces)
        reply = self.script.pop(0) if self.script else "OK."
        return reply(self) if callable(reply) else reply


class Anthropic(Provider):
    """A thinking block is signed with all that came before it: the tools, the system prompt and the messages."""

    def answer(self, path, request):
        head = [request.get("tools"), self.blocks(request.get("system") or [])]
        messages = [(each["role"], self.blocks(each["content"])) for each in request["messages"]]
        pieces, waiting = list(head), set()
        for role, blocks in messages:
            if not blocks:
                raise Refusal("messages must have non-empty content")
            if waiting != {block["tool_use_id"] for block in blocks if block["type"] == "tool_result"}:
                raise Refusal("each tool_use needs its tool_result in the next message, and the other way round")
            waiting = {block["id"] for block in blocks if block["type"] == "tool_use"}
            if any(block["type"] == "thinking" and block["signature"] != signature(pieces) for block in blocks):
                raise Refusal("Invalid signature in thinking block")
            pieces += [[role, block] for block in blocks]
        reply = self.reply(pieces, "prompt is too long: 200001 tokens > 200000 maximum")
        said = {"type": "text", "text": reply}
        if isinstance(reply, Call):
            said = {"type": "tool_use", "id": f"toolu_{next(_numbers)}", "name": reply.name, "input": reply.arguments}
        return {
            "id": f"msg_{next(_numbers)}",
            "type": "message",
            "role": "assistant",
            "model": request["model"],
            "content": [{"type": "thinking", "thinking": "Let me see.", "signature": signature(pieces)}, said],
            "stop_reason": "tool_use" if isinstance(reply, Call) else "end_turn",
            "usage": {"input_tokens": 1, "output_tokens": 1},
        }

    @property
    def thoughts(self):
        return self.last.count('"thinking": "Let me see."')

    @staticmethod
    def blocks(content):
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        return [{key: value for key, value in each.items() if key != "cache_control"} for each in blocks]


class OpenAI(Provider):
    """Chat Completions, and Responses, whose `previous_response_id` brings back the provider's own copy."""

    too_long = "This model's maximum context length is 128000 tokens. context_length_exceeded"

    def __init__(self):
        super().__init__()
        self.threads, self.chained = {}, 0

    def answer(self, path, request):
        return self.respond(request) if path.endswith("/responses") else self.complete(request)

    def complete(self, request):
        waiting = set()
        for message in request["messages"]:
            if "id" in message or (message["tool_call_id"] not in waiting if message["role"] == "tool" else waiting):
                raise Refusal("a message has an unknown field, or a tool call is parted from its result")
            waiting = waiting - {message.get("tool_call_id")} | {call["id"] for call in message.get("tool_calls") or ()}
        reply = self.reply([request.get("tools"), *request["messages"]], self.too_long)
        message = {"role": "assistant", "content": reply}
        if isinstance(reply, Call):
            function = {"name": reply.name, "arguments": json.dumps(reply.arguments)}
            call = {"id": f"call_{next(_numbers)}", "type": "function", "function": function}
            message |= {"content": None, "tool_calls": [call]}
        return {
            "id": f"chatcmpl-{next(_numbers)}",
            "object": "chat.completion",
            "created": 0,
            "model": request["model"],
            "choices": [{"index": 0, "finish_reason": "stop", "message": message}],
        }

    def respond(self, request):
        self.chained += "previous_response_id" in request
        items = [*self.threads.get(request.get("previous_response_id"), ()), *request["input"]]
        text = {"type": "output_text", "text": self.reply(items, self.too_long), "annotations": []}
        said = {"type": "message", "id": f"msg_{next(_numbers)}", "role": "assistant", "content": [text]}
        self.threads[id := f"resp_{next(_numbers)}"] = [*items, said]
        about = {"object": "response", "created_at": 0, "model": request["model"], "status": "completed"}
        return about | {"id": id, "output": [said], "parallel_tool_calls": True, "tool_choice": "auto", "tools": []}


class Gemini(Provider):
    """Its signatures are bytes that are no UTF-8, and a call in the open turn must come back with its own."""

    SIGNATURE = base64.b64encode(b"\xff\xfe\x00\x80sig").decode()

    def answer(self, path, request):
        parts = [part for content in request["contents"] for part in content["parts"]]
        for part in parts:
            given = part.get("thoughtSignature", "").replace("-", "+").replace("_", "/")
            if (given or "functionCall" in part) and given != self.SIGNATURE:
                raise Refusal("a thought signature is missing or corrupted")
        reply = self.reply(parts, "The input token count exceeds the maximum")
        thought, said = {"text": "Let me see.", "thought": True}, {"text": reply}
        if isinstance(reply, Call):
            said = {"functionCall": {"name": reply.name, "args": reply.arguments}}
        signed = said if isinstance(reply, Call) else thought
        signed["thoughtSignature"] = self.SIGNATURE
        return {"candidates": [{"content": {"role": "model", "parts": [thought, said]}, "finishReason": "STOP"}]}
