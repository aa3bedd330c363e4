"""Tools with which an agent searches its memory, and forgets on request."""

from typing import Annotated, Any

from llama_index.core.tools import FunctionTool

from llamaindex_rawrag.embeddings import link_to
from rawrag.conversation import tools
from rawrag.conversation.settings import Store
from rawrag.conversation.utterances import FORGET_TOOL, SEARCH_TOOL
from rawrag.messages import check_id


def memory_tools(store: Store | None = None, *, user_id: str | None = None, **options: Any) -> list[FunctionTool]:
    """The search tool and the forget tool, for one user, whom the model can't change."""
    link, user = link_to(store, options), check_id(user_id, "user_id")

    def search(query: Annotated[str, tools.QUERY_DESCRIPTION]) -> str:
        return tools.search_text(link, user, query)

    def forget(ids: Annotated[list[str], tools.IDS_DESCRIPTION]) -> str:
        return tools.forget_text(link, user, ids)

    return [
        FunctionTool.from_defaults(search, name=SEARCH_TOOL, description=tools.SEARCH_DESCRIPTION),
        FunctionTool.from_defaults(forget, name=FORGET_TOOL, description=tools.FORGET_DESCRIPTION),
    ]
