"""`rawrag demo`: the whole job on a made-up, model-written conversation, which is beside this file."""

import functools
import tempfile
import time
from pathlib import Path
from typing import Annotated, Any

import typer

from rawrag.cli import options, serve, terminal
from rawrag.cli.terminal import counted

CONVERSATION = Path(__file__).with_name("demo.jsonl")
USER, TODAY = "noor", "2026-06-15T09:00"
TASK = "Order my usual coffee, and have it sent to my office."
PRIVATE_SESSION, PRIVATE_QUESTION, PRIVATE_WORD = "locker", "What is the code of my locker?", "48151"


def demo(
    max_tokens: Annotated[int, options.text("--max-tokens", "N", "The budget for the excerpts. Else 350.")] = 350,
    inspect: Annotated[bool, typer.Option("--serve", help="Open the inspector on it, until Ctrl-C.")] = False,
    port: serve.Port = serve.PORT,
    as_json: options.Json = False,
) -> None:
    """See it work on a made-up conversation.

    It uses a temporary store, and needs no key.
    """
    with tempfile.TemporaryDirectory(prefix="rawrag-demo-") as folder:
        if inspect:
            return _serve(Path(folder), port)
        report = _run(Path(folder), max_tokens)
    if as_json:
        terminal.say_json(report)
    else:
        terminal.say(_told(report))


def _serve(folder: Path, port: int) -> None:
    from rawrag.cli.demo_turns import play
    from rawrag.server.running import Listener
    from rawrag.transfer import import_file

    listener = Listener(serve.HOST, port)
    opener = functools.partial(options.opened, str(folder / "made-up-demo.db"), create=True)
    with opener() as memory:
        import_file(memory, CONVERSATION, user_id=USER)
        play(memory, USER)
    serve.start(listener, opener)


def _run(folder: Path, max_tokens: int) -> dict[str, Any]:
    from rawrag import Memory
    from rawrag.transfer import import_file

    with Memory(folder / "memory.db") as memory:
        memory.count_tokens("")  # loads the model, or first downloads it, which is no part of storing
        start = time.perf_counter()
        import_file(memory, CONVERSATION, user_id=USER)
        store_seconds = time.perf_counter() - start
        history = memory.history(user_id=USER)

        def traces() -> dict[str, bool]:
            context = memory.recall(PRIVATE_QUESTION, user_id=USER, now=TODAY)
            in_files = any(PRIVATE_WORD.encode() in file.read_bytes() for file in folder.iterdir())
            return {"recalled": PRIVATE_WORD in context.text, "in_files": in_files}

        before = traces()
        start = time.perf_counter()
        context = memory.recall(TASK, user_id=USER, max_tokens=max_tokens, now=TODAY)
        recall_seconds = time.perf_counter() - start
        return {
            "messages": len(history),
            "sessions": len(memory.sessions(user_id=USER)),
            "months": len({f"{message.created_at:%Y-%m}" for message in history}),
            "store_seconds": store_seconds,
            "task": TASK,
            "context": context.text,
            "tokens": context.tokens,
            "history_tokens": sum(memory.count_tokens(f"{message.role}: {message.content}") for message in history),
            "recall_seconds": recall_seconds,
            "before_erasure": before,
            "erased": memory.forget(user_id=USER, session_id=PRIVATE_SESSION),
            "after_erasure": traces(),
        }


def _told(report: dict[str, Any]) -> str:
    def traces(when: str) -> str:
        found = {key: "yes" if value else "no" for key, value in report[f"{when}_erasure"].items()}
        return f"recalled: {found['recalled']}; in the store's files: {found['in_files']}"

    saved = 1 - report["tokens"] / report["history_tokens"]
    return f"""\
1. Remember

Stored {report["months"]} months of a made-up conversation in {report["store_seconds"]:.1f} s, with no LLM call:
{counted(report["messages"], "message")} in {counted(report["sessions"], "session")}. \
Along the way, the user changed their coffee and moved office.

2. Recall

The task:  {report["task"]}

{report["context"]}

That is {report["tokens"]:,} tokens in place of the history's {report["history_tokens"]:,}: \
{saved:.0%} saved, in {report["recall_seconds"] * 1000:.0f} ms.

3. Forget

In one session, the user gave away the code of their locker.
Before   {traces("before")}
Erased   {counted(report["erased"], "message")}, with memory.forget(user_id={USER!r}, session_id={PRIVATE_SESSION!r})
After    {traces("after")}

Next, look inside:  rawrag demo --serve
Or try your own history:  rawrag import --help"""
