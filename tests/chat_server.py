"""A scripted chat server on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        self.server.headers.append(self.headers)
        system, prompt = request["messages"][0]["content"], request["messages"][-1]["content"]
        reply, status = self.server.script(system, prompt), 200
        if reply is None:  # Hang, until the client has given up.
            self.server.closing.wait(20)
            return
        if isinstance(reply, int):
            reply, status = json.dumps({"error": {"message": f"Cannot do: {prompt}"}}).encode(), reply
        if not isinstance(reply, bytes):
            message = {"role": "assistant", **({"content": reply} if isinstance(reply, str) else reply)}
            choice = {"index": 0, "finish_reason": message.pop("finish_reason", "stop"), "message": message}
            reply = json.dumps(
                {"choices": [choice], "usage": {"prompt_tokens": 1000, "completion_tokens": 10}}
            ).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(reply)))
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    """`script(system, prompt)` gives text, a message's fields, a status, a raw body, or None to hang."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests, self.headers, self.closing = [], [], threading.Event()
        self.script = lambda system, prompt: "Hello."

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.delenv("RAWRAG_API_KEY", raising=False)
    server = Server()
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    yield server
    server.close()
