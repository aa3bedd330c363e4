"""Turns a function of one body into `POST /NAME`."""

import inspect
import json
from collections.abc import Callable
from datetime import datetime
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Body, Response

from rawrag.server.limits import Limits

F = TypeVar("F", bound=Callable[[Any], Any])


def posts(router: APIRouter, limits: Limits, *, writes: bool = False) -> Callable[[F], F]:
    """The function's name, annotations and docstring make the route. No call gets past the limits on its way in."""

    def register(function: F) -> F:
        body_type, result_type = inspect.get_annotations(function).values()

        def endpoint(body: Any) -> Response:
            limits.check_users(body)
            if writes and not body.get("dry_run"):
                limits.check_write()
            result = function(body)
            return result if isinstance(result, Response) else Response(_json(result), media_type="application/json")

        endpoint.__annotations__["body"] = Annotated[body_type, Body()]
        endpoint.__defaults__ = None if body_type.__required_keys__ else ({},)  # no argument, so no body
        name, is_json = function.__name__, not (inspect.isclass(result_type) and issubclass(result_type, Response))
        described = {"response_model" if is_json else "response_class": result_type}
        router.post(f"/{name}", name=name, operation_id=name, description=function.__doc__, **described)(endpoint)
        return function

    return register


def _json(value: object) -> str:
    """Not by pydantic, which refuses the half surrogate pairs that stored text may hold."""
    return json.dumps(
        value,
        separators=(",", ":"),
        default=lambda each: each.isoformat() if isinstance(each, datetime) else vars(each),
    )
