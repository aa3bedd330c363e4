"""What a run says about itself: whose it is, which thread it belongs to, and how it is to be remembered."""

import uuid
from collections.abc import Mapping
from typing import Any

from langchain_core.runnables import RunnableConfig, ensure_config
from langgraph_sdk.auth.types import StudioUser

from rawrag.conversation.settings import Scope, Settings
from rawrag.errors import InputError
from rawrag.messages import check_id, check_ids, check_metadata

_RUNTIME = "__pregel_runtime"  # where LangGraph's get_runtime() looks, which raises outside a graph
_TOOL_NODES = frozenset({"tools", "tool", "tool_node", "action"})  # what graphs usually call the node that runs tools


class Run:
    def __init__(self, config: RunnableConfig | None = None) -> None:
        self.config = ensure_config(config)
        self._configurable = self.config["configurable"]
        self._runtime = self._configurable.get(_RUNTIME)

    def user(self, fixed: str | None = None, resumed: str | None = None) -> str:
        """`fixed` is the user that an object was built for, and `resumed` the one whose turn was interrupted."""
        caller = getattr(getattr(self._runtime, "server_info", None), "user", None)
        is_developer = isinstance(getattr(caller, "_user", caller), StudioUser)  # LangGraph's server may wrap it
        authenticated = None if is_developer else getattr(caller, "identity", None)
        users = {_as_id(user) for user in (fixed, resumed, authenticated, *self._named("user_id")) if user is not None}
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

    @property
    def options(self) -> dict[str, Any]:
        """Those that it sets for itself, as plain values."""
        options: dict[str, Any] = {"remember": False} if any(each is False for each in self._named("remember")) else {}
        for zone in self._named("time_zone")[:1]:
            options["time_zone"] = str(zone)
        for shared in self._named("shared")[:1]:
            options["shared"] = check_ids(shared, "shared")
        for metadata in self._named("metadata")[:1]:
            options["metadata"] = check_metadata(metadata)
        return options

    def settings(self, own: Settings, resumed: Mapping[str, Any] | None = None) -> Settings:
        """An object's own settings, under those of the turn that is resumed, under the run's."""
        options = {**(resumed or {}), **self.options}
        if "metadata" in options:
            options["metadata"] = (own.metadata or {}) | options["metadata"]
        return own.changed(**options) if options else own

    def scope(self, settings: Settings, user_id: str, session_id: str | None) -> Scope:
        """`session_id` is for a run that has no thread id."""
        thread_id = self._configurable.get("thread_id")
        session_id = session_id if thread_id in (None, "") else check_id(str(thread_id), "thread_id")
        # An agent that a tool calls is asked by another agent, not by the user.
        callers = self._configurable.get("checkpoint_ns", "").split("|")[:-1]
        delegated = any(caller.partition(":")[0].lower() in _TOOL_NODES for caller in callers)
        return Scope(settings, user_id, session_id or "", not session_id, delegated)

    @property
    def went_back(self) -> bool:
        """Whether it was started from a checkpoint of the caller's choice."""
        return bool(self.config["metadata"].get("checkpoint_id"))

    def _named(self, name: str) -> list[Any]:
        context = getattr(self._runtime, "context", None)
        field = context.get(name) if isinstance(context, Mapping) else getattr(context, name, None)
        return [value for value in (field, self._configurable.get(name)) if value is not None]


def _as_id(user: object) -> str:
    """Applications often key their users by a number or a UUID."""
    return check_id(str(user) if type(user) in (int, uuid.UUID) else user, "user_id")
