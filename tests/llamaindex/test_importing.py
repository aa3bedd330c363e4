"""Switching from what a LlamaIndex application has today."""

import pytest
from llama_index.core.llms import ChatMessage
from llama_index.core.memory import ChatMemoryBuffer, FactExtractionMemoryBlock, Memory
from llama_index.core.storage.chat_store import SimpleChatStore
from llama_index.core.storage.chat_store.base_db import MessageStatus

from llamaindex_rawrag import RawRAGMemory, import_memory
from rawrag.errors import InputError


def turns(count):
    return [ChatMessage(f"Message {at} " + "word " * 20, role=("user", "assistant")[at % 2]) for at in range(2 * count)]


async def test_a_memory_with_its_archive_and_facts(llm, memory, said):
    llm.script = ["<facts><fact>Keeps bees</fact></facts>"]
    source = Memory.from_defaults(
        "s", token_limit=200, token_flush_size=50, memory_blocks=[FactExtractionMemoryBlock(llm=llm)]
    )
    for message in turns(6):
        await source.aput(message)
    assert len(await source.aget_all(status=MessageStatus.ACTIVE)) < 12
    assert [import_memory(source, memory, user_id="u1", embed=False).stored for _ in range(2)] == [13, 0]
    assert said(session_id="s")[-1] == ("fact", "Keeps bees")
    assert RawRAGMemory(memory, user_id="u1", session_id="s").get_all() == turns(6)
    assert import_memory(source.sql_store, memory, user_from="key", embed=False).stored == 12


def test_a_chat_stores_keys_are_users_only_by_a_rule(memory, said):
    source = SimpleChatStore(store={"ada": turns(1), "bob": turns(2)})
    with pytest.raises(InputError, match="user_from"):
        import_memory(source, memory)
    import_memory(source, memory, user_from="key", embed=False)
    assert (len(said("ada")), len(said("bob"))) == (2, 4)
    buffer = ChatMemoryBuffer.from_defaults(chat_store=source, chat_store_key="bob")
    assert import_memory(buffer, memory, user_id="bob", embed=False).already_stored == 4
