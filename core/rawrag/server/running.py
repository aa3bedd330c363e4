"""Runs the application under uvicorn, in one process or in several."""

import atexit
import contextlib
import functools
import ipaddress
import signal
import socket
import sys
from collections.abc import Callable
from typing import Any

from rawrag.errors import InputError, MissingExtraError, RawRAGError
from rawrag.memory import Memory
from rawrag.server.app import create_app

try:
    import uvicorn
    from uvicorn.supervisors import Multiprocess
except ImportError as error:
    raise MissingExtraError("server", "The HTTP server") from error

Opener = Callable[[], contextlib.AbstractContextManager[Memory]]

STOP_SECONDS = 30  # for the calls under way to finish


class Listener:
    """Takes the port at once, so that a port in use is an early error, and its address is true before it is printed."""

    def __init__(self, host: str, port: int) -> None:
        try:
            self.socket = socket.create_server(
                (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
            )
        except (OSError, UnicodeError) as error:
            remedy = "Choose another --host or --port."
            raise RawRAGError(f"Can't listen on {host}, port {port}: {error}. {remedy}") from None
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each answer waits 40 ms for an ACK
        bound, port = self.socket.getsockname()[:2]
        address = ipaddress.ip_address(bound)
        self.is_loopback = address.is_loopback
        self.name = "localhost" if address.is_unspecified else host
        self.url = f"http://{f'[{self.name}]' if ':' in self.name else self.name}:{port}"


def run(listener: Listener, opener: Opener, ready: Callable[[Memory], None], workers: int = 1, **options: Any) -> None:
    """Until SIGINT or SIGTERM. `options` are those of `create_app`. Each worker gets `opener` by pickle."""
    options |= {
        "hosts": [listener.name, *options.get("hosts", ())],
        "any_host": not (listener.is_loopback or options.get("hosts")),
    }
    configured = functools.partial(
        uvicorn.Config,
        log_level="warning",
        access_log=False,  # an address holds whatever a client puts in it
        server_header=False,
        http="h11",  # httptools is quicker, but takes headers of any size
        ws="none",
        timeout_keep_alive=75,  # longer than clients and proxies keep theirs, so that they are the ones to close
        timeout_graceful_shutdown=STOP_SECONDS,
    )
    with listener.socket, opener() as memory:
        if workers > 1 and memory.store_name == ":memory:":
            raise InputError("Workers can't share a store in memory. Name a file, or leave --workers out.")
        app = create_app(memory, **options)
        memory.count_tokens("")  # loads the model, or first downloads it
        # uvicorn raises the signal again once it has stopped. As an exit, it lets the store be closed.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        ready(memory)
        if workers == 1:
            uvicorn.Server(configured(app)).run([listener.socket])
        else:
            factory = functools.partial(_worker_app, opener, options)
            config = configured(factory, factory=True, workers=workers, timeout_worker_healthcheck=60)
            Multiprocess(config, [listener.socket]).run()


def _worker_app(opener: Opener, options: dict[str, Any]) -> Any:
    stack = contextlib.ExitStack()
    atexit.register(stack.close)
    memory = stack.enter_context(opener())
    memory.count_tokens("")
    return create_app(memory, **options)
