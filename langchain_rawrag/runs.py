"""What a run says about itself: whose it is, and whether it may be remembered."""

import uuid
from collections.abc import Mapping
from typing import Any

from langchain_core.runnables import RunnableConfig, ensure_config

from rawrag.errors import InputError
from rawrag.messages import check_id

_RUNTIME = "__pregel_runtime"  # where LangGraph's get_runtime() looks, which raises outside a graph


def user_of_run(fixed: str | None = None, resumed: str | None = None, config: RunnableConfig | None = None) -> str:
    """`fixed` is the user that an object was built for, and `resumed` the one whose turn was interrupted."""
    configurable = ensure_config(config)["configurable"]
    runtime = configurable.get(_RUNTIME)
    authenticated = getattr(getattr(getattr(runtime, "server_info", None), "user", None), "identity", None)
    named = (authenticated, _field(getattr(runtime, "context", None), "user_id"), configurable.get("user_id"))
    users = {_as_id(user) for user in (fixed, resumed, *named) if user is not None}
    if len(users) > 1:
        raise InputError(
            "This run names more than one user, among user_id=, its context, its config, "
            "the authenticated identity and the turn that it resumes. Make them agree."
        )
    if not users:
        raise InputError(
            "This run names no user. Pass user_id= when you build this object, "
            "or context={'user_id': ...} or config={'configurable': {'user_id': ...}} when you invoke it."
        )
    return users.pop()


def is_incognito() -> bool:
    configurable = ensure_config()["configurable"]
    context = getattr(configurable.get(_RUNTIME), "context", None)
    return _field(context, "remember") is False or configurable.get("remember") is False


def _field(context: object, name: str) -> Any:
    return context.get(name) if isinstance(context, Mapping) else getattr(context, name, None)


def _as_id(user: object) -> str:
    """Applications often key their users by a number or a UUID."""
    return check_id(str(user) if type(user) in (int, uuid.UUID) else user, "user_id")
