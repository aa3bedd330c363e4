"""Long-term memory for agents: the raw history, retrieved well."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rawrag.consolidator.report import Conflict, Golden, Report
    from rawrag.context import Context, Hit
    from rawrag.conversation.conversation import Conversation
    from rawrag.errors import RawRAGError
    from rawrag.memory import Memory
    from rawrag.messages import Message
    from rawrag.policy import Policy
    from rawrag.presets import Preset
    from rawrag.text.chunker import Passages
    from rawrag.text.secrets import mask_secrets
    from rawrag.text.windows import Windows
    from rawrag.write.reindexing import reindex

__all__ = [
    "Conflict",
    "Context",
    "Conversation",
    "Golden",
    "Hit",
    "Memory",
    "Message",
    "Passages",
    "Policy",
    "Preset",
    "RawRAGError",
    "Report",
    "Windows",
    "mask_secrets",
    "reindex",
]

# Imported on first use, so that `rawrag --help` doesn't wait for NumPy and SQLAlchemy.
_MODULES = {
    "Conflict": "consolidator.report",
    "Context": "context",
    "Conversation": "conversation.conversation",
    "Golden": "consolidator.report",
    "Hit": "context",
    "Memory": "memory",
    "Message": "messages",
    "Passages": "text.chunker",
    "Policy": "policy",
    "Preset": "presets",
    "RawRAGError": "errors",
    "Report": "consolidator.report",
    "Windows": "text.windows",
    "mask_secrets": "text.secrets",
    "reindex": "write.reindexing",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'rawrag' has no attribute {name!r}")
    return getattr(importlib.import_module(f"rawrag.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
