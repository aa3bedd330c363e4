"""Tools with which an agent searches its memory, and forgets on request."""

from typing import Annotated, Unpack

from langchain_core.tools import BaseTool, StructuredTool

from langchain_rawrag.runs import Run
from rawrag.conversation import tools
from rawrag.conversation.settings import Options, Settings, Store
from rawrag.conversation.thread import FORGET_TOOL, SEARCH_TOOL
from rawrag.messages import check_optional_id


def memory_tools(
    store: Store | None = None, *, user_id: str | None = None, **options: Unpack[Options]
) -> list[BaseTool]:
    """The search tool and the forget tool.

    Args:
        store: A file path, a postgresql:// URL or a `Memory`. Default: $RAWRAG_STORE.
        user_id: Whose memory they act on. Without one, the user comes from each run, and never from the model.
        **options: As for `Memory.conversation`.
    """
    settings = Settings.of(store, options)
    check_optional_id(user_id, "user_id")

    def search(query: Annotated[str, tools.QUERY_DESCRIPTION]) -> str:
        run = Run()
        return tools.search_text(run.settings(settings), run.user(user_id), query)

    def forget(ids: Annotated[list[str], tools.IDS_DESCRIPTION]) -> str:
        return tools.forget_text(settings, Run().user(user_id), ids)

    return [
        StructuredTool.from_function(search, name=SEARCH_TOOL, description=tools.SEARCH_DESCRIPTION),
        StructuredTool.from_function(forget, name=FORGET_TOOL, description=tools.FORGET_DESCRIPTION),
    ]
