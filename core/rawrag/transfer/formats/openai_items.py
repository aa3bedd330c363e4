"""An item of OpenAI's Responses API or Agents SDK, other than a message, which has a role like any other."""

import json
import re
from collections.abc import Iterator

from rawrag.transfer.formats import plain
from rawrag.transfer.formats.fields import Fields
from rawrag.transfer.formats.parts import Splitter

KINDS = re.compile(r"reasoning|compaction|item_reference|mcp_.*|.*_call|.*_output")

_SHARED = ("id", "created_at", "session_id", "conversation_id", "user_id", "agent_id")


def read(item: Fields, splitter: Splitter) -> Iterator[Fields]:
    shared, output = {key: item[key] for key in _SHARED if key in item}, item.get("output")
    is_call = item["type"].endswith("_call") and bool(item.get("name"))
    has_result = output is not None and item["type"] in ("function_call_output", "custom_tool_call_output", "mcp_call")
    if is_call:
        yield from plain.read(shared | {"role": "assistant", "tool_calls": [item]}, splitter)
    if has_result:
        content = output if isinstance(output, str | list) else json.dumps(output, ensure_ascii=False)
        result = {"role": "tool", "content": content, "tool_call_id": item.get("call_id") or item.get("id")}
        yield from plain.read(shared | result, splitter)
    if not is_call and not has_result:
        splitter.summary.skipped["reasoning, and steps of hosted tools"] += 1
