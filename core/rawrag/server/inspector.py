"""The calls behind the inspector's pages. They only read, and may change with it: it writes through the API."""

from importlib.metadata import version
from typing import Annotated, NotRequired

from fastapi import APIRouter
from pydantic import Field

from rawrag.memory import Memory
from rawrag.server import previews
from rawrag.server.bodies import Nothing, User
from rawrag.server.limits import Limits
from rawrag.server.routing import posts
from rawrag.server.views import View, Views
from rawrag.text.secrets import MASK

Offset = Annotated[int, Field(ge=0, lt=2**31)]


class Search(Nothing, total=False):
    search: str
    start: Offset


class Sessions(User, Search):
    before: NotRequired[str]


class Session(User):
    session_id: str
    start: NotRequired[Offset]
    around: NotRequired[str]


class Turn(User):
    message_id: str


class Message(Turn, total=False):
    reveal: bool
    span: Annotated[list[Offset], Field(min_length=2, max_length=2)]


class Erasure(User):
    extent: previews.Extent
    id: str


def router(memory: Memory, limits: Limits) -> APIRouter:
    routes, views = APIRouter(prefix="/inspector"), Views(memory, limits)
    reads = posts(routes, limits)
    about = {"store": memory.store_name, "version": version("rawrag"), "mask": MASK, "page": views.page, **vars(limits)}

    @reads
    def server(body: Nothing) -> View:
        return about | {"max_tokens": memory.preset.max_tokens}

    @reads
    def users(body: Search) -> View:
        return views.users(**body)

    @reads
    def user(body: User) -> View:
        return views.user(**body)

    @reads
    def profile(body: User) -> list[View]:
        return views.profile(**body)

    @reads
    def sessions(body: Sessions) -> View:
        return views.sessions(**body)

    @reads
    def session(body: Session) -> View:
        return views.session(**body)

    @reads
    def message(body: Message) -> View:
        return views.message(**body)

    @reads
    def turn(body: Turn) -> list[View]:
        return views.turn(**body)

    @reads
    def erasure(body: Erasure) -> View:
        return previews.erasure(memory, **body)

    return routes
