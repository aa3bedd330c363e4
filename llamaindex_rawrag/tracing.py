"""Shows a turn's recall to LlamaIndex's instrumentation."""

from llama_index.core.instrumentation.events.retrieval import RetrievalEndEvent
from llama_index.core.schema import NodeWithScore, TextNode
from llama_index_instrumentation import get_dispatcher
from llama_index_instrumentation.dispatcher import Dispatcher
from llama_index_instrumentation.event_handlers import NullEventHandler

from rawrag.context import Hit
from rawrag.conversation.lookups import details
from rawrag.conversation.requests import Recall

dispatcher = get_dispatcher(__name__)


class RecallEvent(RetrievalEndEvent):
    """`nodes` are the excerpts, and `sizes` say what the rest of the prompt holds."""

    sizes: dict[str, int]

    @classmethod
    def class_name(cls) -> str:
        return "RawRAGRecallEvent"


def to_node(hit: Hit) -> NodeWithScore:
    metadata = details(hit)
    hidden = [name for name in metadata if name not in ("created_at", "role", "name", "agent_id") or not metadata[name]]
    node = TextNode(
        text=hit.text, metadata=metadata, excluded_llm_metadata_keys=hidden, excluded_embed_metadata_keys=hidden
    )
    return NodeWithScore(node=node, score=hit.score)


def trace(recall: Recall | None) -> None:
    if recall and _is_heard():
        nodes = [to_node(hit) for hit in recall.context.hits]
        dispatcher.event(RecallEvent(str_or_query_bundle=recall.query, nodes=nodes, sizes=recall.sizes()))


def _is_heard(listener: Dispatcher = dispatcher) -> bool:
    """Building the nodes takes a millisecond, which isn't worth spending on nobody."""
    if not all(isinstance(handler, NullEventHandler) for handler in listener.event_handlers):
        return True
    return listener.propagate and _is_heard(listener.parent)
