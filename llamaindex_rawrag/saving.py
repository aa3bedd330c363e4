"""A memory as the plain values that `Context.to_dict` keeps, and back. They never hold a password."""

import os
from typing import Any
from urllib.parse import urlsplit

from llamaindex_rawrag.embeddings import link_to
from rawrag.conversation.recalling import Recent
from rawrag.conversation.settings import Options, Settings
from rawrag.errors import InputError
from rawrag.memory import Memory

_saved = Recent()  # links by their handles, for what no dict can hold


def save(link: Settings) -> dict[str, Any]:
    options = {name: getattr(link, name) for name in Options.__annotations__}
    left_out = [name for name, value in options.items() if not isinstance(value, str | int | list | None)]
    store = link.store.store_name if isinstance(link.store, Memory) else _public(os.fspath(link.store or ""))
    if store == ":memory:":
        left_out.append("store")
    _saved.put(link.handle, link)
    plain = {name: value for name, value in options.items() if name not in left_out}
    return {"store": store, "options": plain, "left_out": left_out, "handle": link.handle}


def load(saved: dict[str, Any], given: dict[str, Any]) -> Settings:
    """The same link in the process that saved it. Elsewhere, a password comes from RAWRAG_STORE or PGPASSWORD."""
    link: Settings | None = _saved.get(saved["handle"])
    if link and not given:
        return link
    if missing := [name for name in saved["left_out"] if name not in given]:
        raise InputError(
            f"This memory was saved without its {' and '.join(missing)}, which only the process that saved it has. "
            "Pass a new RawRAGMemory to the agent's run, with a new Context, or pass them to from_dict."
        )
    ambient = os.environ.get("RAWRAG_STORE", "")
    options = {"store": ambient if _public(ambient) == saved["store"] else saved["store"]} | saved["options"] | given
    return link_to(options.pop("store"), options)


def _public(location: str) -> str:
    if "://" not in location:
        return location
    url = urlsplit(location)
    login, _, host = location.partition("://")[2].partition("?")[0].rpartition("@")
    query = "&".join(pair for pair in url.query.split("&") if pair and "password" not in pair.partition("=")[0])
    return f"{url.scheme}://{login.partition(':')[0]}{'@' * bool(login)}{host}{'?' * bool(query)}{query}"
