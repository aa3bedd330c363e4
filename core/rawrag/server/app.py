"""Puts the API, the inspector and MCP behind one guard."""

import contextlib
import importlib.util
from collections.abc import AsyncIterator, Collection
from importlib.metadata import version
from pathlib import Path

from rawrag.errors import InputError, MissingExtraError, RawRAGError
from rawrag.memory import Memory
from rawrag.messages import check_optional_id, encodable
from rawrag.server.limits import ForbiddenError, Limits

try:
    from fastapi import FastAPI, Request, Response
    from fastapi.exceptions import RequestValidationError
    from fastapi.responses import FileResponse, JSONResponse
    from fastapi.staticfiles import StaticFiles
    from starlette.applications import Starlette
    from starlette.types import ASGIApp

    from rawrag.server import api, inspector
    from rawrag.server.guard import MAX_BODY_BYTES, Guard
except ImportError as error:
    raise MissingExtraError("server", "The HTTP server") from error

STATIC = Path(__file__).with_name("static")


def create_app(
    memory: Memory,
    *,
    token: str,
    user_id: str | None = None,
    read_only: bool = False,
    hosts: Collection[str] = (),
    any_host: bool = False,
) -> ASGIApp:
    """An ASGI application with the API and the inspector.

    Args:
        memory: What it serves. Close it once the server has stopped.
        token: The bearer token that every call for data needs. Its holder can read and erase all that is served.
        user_id: Confines it to this user. With the `mcp` extra, it then also serves MCP at /mcp.
        read_only: Refuses the calls that write, and makes `recall` and `prompt` leave no trace.
        hosts: The names that it answers to, beside those of loopback.
        any_host: Answers to any name.
    """
    limits = Limits(check_optional_id(user_id, "user_id"), read_only)
    mcp = _mcp(memory, user_id, read_only) if user_id and serves_mcp() else None

    @contextlib.asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        async with mcp.router.lifespan_context(mcp) if mcp else contextlib.nullcontext():
            yield
        memory.flush_uses()

    app = FastAPI(
        title="rawrag",
        summary="Long-term memory for agents. Each call's body is its keyword arguments in Python.",
        version=version("rawrag"),
        docs_url=None,  # both pages load scripts from another host
        redoc_url=None,
        lifespan=lifespan,
        max_body_size=MAX_BODY_BYTES,
        telemetry={"logs": False},  # which would hold exceptions' messages
        exception_handlers={RawRAGError: _explain, RequestValidationError: _explain_body},
    )
    app.include_router(api.router(memory, limits))
    app.include_router(inspector.router(memory, limits), include_in_schema=False)
    app.mount("/static", StaticFiles(directory=STATIC))
    app.router.routes += mcp.routes if mcp else ()

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return FileResponse(STATIC / "index.html")

    @app.get("/health", operation_id="health", responses={503: {"description": "The store doesn't answer."}})
    def health(response: Response) -> dict[str, str]:
        """Whether the store answers. It needs no token, and tells nothing else."""
        try:
            memory.history(user_id="health", limit=0)
        except RawRAGError:
            response.status_code = 503
            return {"status": "unavailable"}
        return {"status": "ok"}

    return Guard(app, token, hosts, any_host)


def serves_mcp() -> bool:
    return bool(importlib.util.find_spec("mcp"))


def _mcp(memory: Memory, user_id: str, read_only: bool) -> Starlette:
    from mcp.server.transport_security import TransportSecuritySettings

    from rawrag.mcp_server import server

    return server(memory, user_id=user_id, read_only=read_only).streamable_http_app(
        stateless_http=True,  # so that any worker can take any request
        json_response=True,
        transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),  # the guard's job
    )


async def _explain(request: Request, error: RawRAGError) -> Response:
    status = 400 if isinstance(error, InputError) else 403 if isinstance(error, ForbiddenError) else 503
    return JSONResponse({"detail": encodable(str(error))}, status)


async def _explain_body(request: Request, error: RequestValidationError) -> Response:
    """FastAPI's own answer repeats the input."""
    first = error.errors()[0]
    name = ".".join(map(str, first["loc"][1:]))[:200]
    if first["type"] == "json_invalid" or not name:
        detail = "The body must be a JSON object, sent with 'Content-Type: application/json'."
    elif first["type"] == "extra_forbidden":
        detail = f"Unknown argument '{name}'. /openapi.json lists them."
    elif first["type"] == "missing":
        detail = f"The argument '{name}' is missing."
    elif first["input"] is None:
        detail = f"{name} may not be null. Give it a value, or leave it out."
    else:
        detail = f"{name}: {first['msg']}."
    return await _explain(request, InputError(detail))
