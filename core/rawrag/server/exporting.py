"""Streams an export."""

import asyncio
from collections.abc import AsyncIterator, Generator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

LINES_AT_ONCE = 200


class Export(StreamingResponse):
    """The lines come from one open transaction. So one thread reads them all, and ends it even if the client leaves."""

    media_type = "application/x-ndjson"

    def __init__(self, lines: Generator[str, None, None], status_code: int = 200) -> None:
        self._lines, self._thread = lines, ThreadPoolExecutor(1)
        super().__init__(
            self._chunks(next(lines)), status_code
        )  # so that bad arguments raise before the response begins

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            self._thread.submit(self._lines.close)
            self._thread.shutdown(wait=False)

    async def _chunks(self, chunk: str) -> AsyncIterator[str]:
        while chunk:
            yield chunk
            chunk = await asyncio.wrap_future(self._thread.submit("".join, islice(self._lines, LINES_AT_ONCE)))
