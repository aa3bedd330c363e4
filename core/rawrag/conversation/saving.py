"""Settings as plain values, and back. They never hold a password."""

import contextlib
import math
import os
import pickle
from typing import Any
from urllib.parse import urlsplit

from rawrag.conversation.recent import Recent
from rawrag.conversation.settings import Options, Settings
from rawrag.errors import InputError
from rawrag.memory import Memory

_saved: Recent[Settings] = Recent(math.inf)  # by their handles, for what no dict can hold


def save(settings: Settings) -> dict[str, Any]:
    options = {name: getattr(settings, name) for name in Options.__annotations__}
    left_out = [
        name for name, value in options.items() if not isinstance(value, str | float | int | list | dict | None)
    ]
    store = (
        settings.store.store_name if isinstance(settings.store, Memory) else _public(os.fspath(settings.store or ""))
    )
    if store == ":memory:":
        left_out.append("store")
    _saved.put(settings.handle, settings)
    plain = {name: value for name, value in options.items() if name not in left_out}
    return {"store": store, "options": plain, "left_out": left_out, "handle": settings.handle}


def load(saved: dict[str, Any], given: dict[str, Any]) -> Settings:
    """The same object in the process that saved it. Elsewhere, a password comes from RAWRAG_STORE or PGPASSWORD."""
    settings = _saved.get(saved["handle"])
    if settings and not given:
        return settings
    if missing := [name for name in saved["left_out"] if name not in given]:
        raise InputError(
            f"This memory was saved without its {' and '.join(missing)}, which only the process that saved it has. "
            "Build a new one, with a new Context in LlamaIndex, or pass them to from_dict."
        )
    ambient = os.environ.get("RAWRAG_STORE", "")
    options = {"store": ambient if _public(ambient) == saved["store"] else saved["store"]} | saved["options"] | given
    return Settings.of(options.pop("store"), options)


def to_pickle(settings: Settings) -> tuple[dict[str, Any], dict[str, bytes]]:
    """A function goes along if it can be found by its name. An embedding object doesn't, since it may hold a key."""
    saved, pickled = save(settings), {}
    if "remember" in saved["left_out"]:
        with contextlib.suppress(pickle.PicklingError, AttributeError, TypeError):
            pickled["remember"] = pickle.dumps(settings.remember)
    return saved, pickled


def unpickle(saved: dict[str, Any], pickled: dict[str, bytes]) -> Settings:
    return _saved.get(saved["handle"]) or load(saved, {name: pickle.loads(value) for name, value in pickled.items()})


def _public(location: str) -> str:
    if "://" not in location:
        return location
    url = urlsplit(location)
    login, _, host = location.partition("://")[2].partition("?")[0].rpartition("@")
    query = "&".join(pair for pair in url.query.split("&") if pair and "password" not in pair.partition("=")[0])
    return f"{url.scheme}://{login.partition(':')[0]}{'@' * bool(login)}{host}{'?' * bool(query)}{query}"
