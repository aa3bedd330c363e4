"""`rawrag reindex` and `rawrag download`."""

from typing import Annotated

import typer

from rawrag.cli import options, terminal


def reindex(
    store: options.Store = None,
    embedder: options.Embedder = None,
    preset: Annotated[str | None, options.text("--preset", "NAME", "Cut as this one does: default or paper.")] = None,
    as_json: options.Json = False,
) -> None:
    """Switch a store to another embedder or chunker.

    What you leave out stays as it is, so with neither, it only adds the vectors and tags that are missing. If it is
    interrupted, the store still works, and the same command resumes.
    """
    import rawrag

    with terminal.progress() as progress:
        waiting = rawrag.reindex(store, preset=preset, embedder=embedder, progress=progress)
    if as_json:
        terminal.say_json({"waiting": waiting})
    elif waiting:
        terminal.say(f"Still without a vector: {terminal.counted(waiting, 'passage')}. Run it again.")
    else:
        terminal.say("Every passage is embedded.")
    if waiting:
        raise typer.Exit(1)


def download(
    embedder: options.Embedder = None, reranker: options.Reranker = None, as_json: options.Json = False
) -> None:
    """Fetch the models now, so that no later start needs a network.

    It takes the default embedder unless you name another, and a reranker only if you name one.
    """
    from rawrag import models

    ready = {"embedder": models.name_of(embedder or models.DEFAULT_EMBEDDER)}
    models.load_embedder(ready["embedder"])
    if reranker:
        ready["reranker"] = models.DEFAULT_RERANKER if reranker == "default" else models.name_of(reranker)
        models.load_reranker(ready["reranker"])
    if as_json:
        terminal.say_json(ready)
    else:
        terminal.say("\n".join(f"The {kind} {name} is ready." for kind, name in ready.items()))
