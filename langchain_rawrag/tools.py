"""Tools with which an agent searches its memory, and forgets on request."""

from typing import Annotated, Unpack

from langchain_core.tools import BaseTool, StructuredTool

from langchain_rawrag.runs import user_of_run
from rawrag.conversation import tools
from rawrag.conversation.settings import Options, Settings, Store
from rawrag.conversation.utterances import FORGET_TOOL, SEARCH_TOOL
from rawrag.messages import check_optional_id


def memory_tools(
    store: Store | None = None, *, user_id: str | None = None, **options: Unpack[Options]
) -> list[BaseTool]:
    """The search tool and the forget tool. Without `user_id`, the user comes from each run, never from the model."""
    link = Settings.of(store, options)
    check_optional_id(user_id, "user_id")

    def search(query: Annotated[str, tools.QUERY_DESCRIPTION]) -> str:
        return tools.search_text(link, user_of_run(user_id), query)

    def forget(ids: Annotated[list[str], tools.IDS_DESCRIPTION]) -> str:
        return tools.forget_text(link, user_of_run(user_id), ids)

    return [
        StructuredTool.from_function(search, name=SEARCH_TOOL, description=tools.SEARCH_DESCRIPTION),
        StructuredTool.from_function(forget, name=FORGET_TOOL, description=tools.FORGET_DESCRIPTION),
    ]
