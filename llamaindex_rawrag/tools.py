"""Tools with which an agent searches its memory, and forgets on request."""

from typing import Annotated, Any

from llama_index.core.tools import FunctionTool

from llamaindex_rawrag.embeddings import with_our_embedder
from rawrag.conversation import tools
from rawrag.conversation.settings import Settings, Store
from rawrag.conversation.thread import FORGET_TOOL, SEARCH_TOOL
from rawrag.messages import check_id


def memory_tools(store: Store | None = None, *, user_id: str | None = None, **options: Any) -> list[FunctionTool]:
    """The search tool and the forget tool.

    Args:
        store: A file path, a postgresql:// URL or a `Memory`. Default: $RAWRAG_STORE.
        user_id: Whose memory they act on. The model can't change that.
        **options: As for `Memory.conversation`.
    """
    settings, user = Settings.of(store, with_our_embedder(options)), check_id(user_id, "user_id")

    def search(query: Annotated[str, tools.QUERY_DESCRIPTION]) -> str:
        return tools.search_text(settings, user, query)

    def forget(ids: Annotated[list[str], tools.IDS_DESCRIPTION]) -> str:
        return tools.forget_text(settings, user, ids)

    return [
        FunctionTool.from_defaults(search, name=SEARCH_TOOL, description=tools.SEARCH_DESCRIPTION),
        FunctionTool.from_defaults(forget, name=FORGET_TOOL, description=tools.FORGET_DESCRIPTION),
    ]
