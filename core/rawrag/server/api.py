"""`POST /v1/NAME` for each public call. The body is its keyword arguments, and the answer is what it returns."""

from typing import Any, cast

from fastapi import APIRouter, Security
from fastapi.security import HTTPBearer
from pydantic import TypeAdapter

from rawrag.consolidator.report import Conflict
from rawrag.context import Context
from rawrag.conversation.conversation import Conversation
from rawrag.memory import Memory
from rawrag.messages import Message, encodable
from rawrag.policy import Policy
from rawrag.server import bodies
from rawrag.server.exporting import Export
from rawrag.server.limits import Limits
from rawrag.server.routing import posts
from rawrag.transfer import export_lines


def router(memory: Memory, limits: Limits) -> APIRouter:
    problem = {"content": {"application/json": {"schema": TypeAdapter(bodies.Problem).json_schema()}}}
    routes = APIRouter(
        prefix="/v1",
        dependencies=[Security(HTTPBearer(auto_error=False))],  # for the schema: the guard has checked it
        responses={
            "4XX": problem | {"description": "Refused."},
            503: problem | {"description": "The store or a model failed."},
        },
    )
    reads, writes = posts(routes, limits), posts(routes, limits, writes=True)

    def conversation(options: dict[str, Any]) -> Conversation:
        if limits.read_only:
            options["remember"] = False
        return memory.conversation(**options)

    @writes
    def add(body: bodies.Add) -> list[str]:
        """Stores all of the messages or none, and gives their ids. An id that is there gets the new text."""
        return memory.add(**body)

    @reads
    def recall(body: bodies.Recall) -> bodies.Context:
        """The excerpts that matter for the query. `text` is ready for a prompt, and `hits` are best first."""
        if limits.read_only:
            body["record_use"] = False
        return _context(memory.recall(**body))

    @reads
    def profile(body: bodies.Profile) -> bodies.Context:
        """The user's standing instructions, pins and lasting facts."""
        return _context(memory.profile(**body))

    @reads
    def prompt(body: bodies.Prompt) -> list[dict[str, Any]]:
        """Stores the open turn, and gives the messages to send to the model. A read-only server stores nothing."""
        options = dict(body)
        own: dict[str, Any] = {name: options.pop(name) for name in ("messages", "tools", "overflowed") if name in body}
        return conversation(options).prompt(**own)

    @writes
    def record(body: bodies.Record) -> None:
        """Stores what is new in the thread, once the model has answered."""
        conversation({name: value for name, value in body.items() if name != "messages"}).record(body["messages"])

    @reads
    def history(body: bodies.History) -> list[Message]:
        """What was said, word for word and unmasked, by date and then by arrival."""
        return memory.history(**body)

    @reads
    def users(body: bodies.Nothing) -> list[str]:
        """Those who have messages."""
        return list(filter(limits.admits, memory.users()))

    @reads
    def sessions(body: bodies.User) -> list[str]:
        """In the order in which they began."""
        return memory.sessions(**body)

    @writes
    def edit(body: bodies.Edit) -> None:
        """Replaces a message's text, and erases the old text as `forget` would."""
        memory.edit(**body)

    @writes
    def pin(body: bodies.Pin) -> int:
        """Keeps messages out of the archive. Gives how many matched."""
        return memory.pin(**body)

    @writes
    def unpin(body: bodies.Unpin) -> int:
        """Gives how many messages matched."""
        return memory.unpin(**body)

    @writes
    def restore(body: bodies.Selection) -> int:
        """Brings messages back from the archive, and gives how many."""
        return memory.restore(**body)

    @writes
    def forget(body: bodies.Forget) -> int:
        """Erases what matches, and all that was derived from it. Gives how many messages matched."""
        return memory.forget(**body)

    @writes
    def scrub(body: bodies.Nothing) -> bool:
        """Removes erased text from the store's files. False if an open reader held it up."""
        return memory.scrub()

    @writes
    def consolidate(body: bodies.Consolidate) -> bodies.Report:
        """Moves repeats, and what the policy finds superseded or stale, to the archive."""
        policy = None if (fields := body.get("policy")) is None else Policy.named(**fields)
        options: dict[str, Any] = {**body, "user_id": limits.narrowed(body.get("user_id")), "policy": policy}
        report = memory.consolidate(**options)
        return cast(bodies.Report, vars(report) | {"archived": report.archived, "reasons": report.reasons})

    @reads
    def conflicts(body: bodies.User) -> list[Conflict]:
        """Pairs of live messages in which two agents disagree on one subject."""
        return memory.conflicts(**body)

    @writes
    def retire_agent(body: bodies.RetireAgent) -> int:
        """Archives all that an agent wrote for this user, or erases it. Gives how many messages."""
        return memory.retire_agent(**body)

    @writes
    def embed_pending(body: bodies.EmbedPending) -> int:
        """Embeds what has no vector yet, for at most that long. Gives how many passages are left."""
        return memory.embed_pending(user_id=limits.narrowed(body.get("user_id")), seconds=body.get("seconds"))

    @reads
    def count_tokens(body: bodies.CountTokens) -> int:
        """As a budget counts them."""
        return memory.count_tokens(encodable(body["text"]))

    @reads
    def export(body: bodies.AnyUser) -> Export:
        """JSON Lines that `rawrag import` takes back whole. An export that lacks its last line was cut short."""
        return Export(export_lines(memory, user_id=limits.narrowed(body.get("user_id"))))

    return routes


def _context(context: Context) -> bodies.Context:
    return {"text": context.text, "tokens": context.tokens, "hits": context.hits}
