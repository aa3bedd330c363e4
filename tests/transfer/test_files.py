"""Files as people save them, and broken ones."""

import io
import json
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rawrag.errors import InputError
from rawrag.transfer import files, import_file, stream
from tests.transfer.exports import chatgpt, lines, node, said, zipped

TEXTS = ["Café 花生 \u2028 \0", "half \udc00 a \ud83d pair"]
CLEAN = lines(said(*TEXTS))
CHAT = [chatgpt("c", node("user", TEXTS[0]), node("assistant", TEXTS[1]))]


@pytest.mark.parametrize(
    "data",
    [
        b"\xef\xbb\xbf" + CLEAN,
        b"\r\n" + CLEAN.replace(b"\n", b"\r\n \r\n"),
        CLEAN.strip().decode().encode("utf-16"),
        json.dumps({"messages": said(*TEXTS)}, indent=2).encode(),
        zipped({"conversations.json": CHAT, "user.json": {"email": "x"}, "shared_conversations.json": [{}]}),
        zipped({"export/conversations-000.json": [], "export/conversations-001.json": CHAT}),
        zipped({"x/conversations.json": CHAT, "__MACOSX/x/._conversations.json": b"\0\5"}),
        zipped({"folder/export.zip": zipped({"conversations.json": CHAT})}),
        zipped({"log.jsonl": CLEAN}),
    ],
    ids=lambda data: str(len(data)),
)
def test_every_way_of_saving_gives_the_same(bring, texts, data):
    bring(data)
    assert texts() == TEXTS


def test_a_folder_and_a_stream(memory, tmp_path, texts):
    (folder := tmp_path / "parts").mkdir()
    (folder / "1.zip").write_bytes(zipped({"conversations.json": CHAT}))
    (folder / "2.zip").write_bytes(zipped({"conversations.json": [chatgpt("d", node("user", "more"))]}))
    import_file(memory, folder, user_id="u", embed=False)
    import_file(memory, io.BytesIO(CLEAN), user_id="v", embed=False)
    assert (texts(), texts("v")) == ([*TEXTS, "more"], TEXTS)


@pytest.mark.parametrize(
    ("data", "error"),
    [
        (CLEAN + b'{"role": "user", "content": "secret" oops}\n' + CLEAN, "line 3, column 38: not valid JSON"),
        (CLEAN + b'{"role": "user", "content": "secret', "line 3, column 29: not valid JSON"),
        (CLEAN + b'{"role": "user", "content": "secret \xe9"}', "line 3, column 37: this is not UTF-8"),
        (CLEAN + b'{"content": "secret"}', 'line 3, column 1: this is neither a message with "role"'),
        (CLEAN + b'{"role": "user", "text": "secret"}', 'line 3, column 1: a message has no "content"'),
        (CLEAN + lines(said("secret", created_at="01/02/2024")), "line 3, column 1: created_at must be"),
        (CLEAN + lines(said("secret", timestamp=1e300)), "line 3, column 1: timestamp is no Unix time"),
        (CLEAN + lines(said("secret", metadata="secret")), "line 3, column 1: metadata must be a dict"),
        (b'\n{"role": 1,\n"content": "secret"}', "line 2, column 1: role must be"),
        (json.dumps(CHAT).encode()[:-1], "Expecting ',' or ']'"),
        (json.dumps([*CHAT, {"mapping": ["secret"]}], indent=0).encode(), r"line \d\d, column 1: a field is missing"),
        (b"[" * 100_000, "Nested too deeply"),
        (zipped({"conversations.json": b"[\n{,}]"}), "export/conversations.json, line 2, column 2"),
        (zipped({"conversations.json": CHAT})[:-30], "damaged or incomplete ZIP"),
        (zipped({"photo.png": b""}), "holds no conversations.json"),
        (zipped({"a.zip": zipped({"b.zip": zipped({"c.zip": zipped({"d.json": []})})})}), "ZIPs inside each other"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_file_names_its_place_and_stores_nothing(bring, memory, monkeypatch, data, error):
    monkeypatch.setattr("rawrag.transfer.importing.BATCH_ENTRIES", 1)
    with pytest.raises(InputError, match=error) as raised:
        bring(data)
    assert "secret" not in str(raised.value)
    assert memory.users() == []


def test_a_missing_file(memory, tmp_path):
    with pytest.raises(InputError, match="No such file"):
        import_file(memory, tmp_path / "nothing.zip", user_id="u")


def test_limits(bring, monkeypatch):
    monkeypatch.setattr(files, "RATIO_FROM_BYTES", 1 << 20)
    with pytest.raises(InputError, match="would unpack to 2,000,000 bytes"):
        bring(zipped({"conversations.json": b" " * 2_000_000}))
    monkeypatch.setattr(files, "MAX_UNPACKED_BYTES", 100)
    with pytest.raises(InputError, match="would unpack"):
        bring(zipped({"conversations.json": CHAT}))
    monkeypatch.setattr(stream, "MAX_ITEM_CHARACTERS", 2_000_000)
    with pytest.raises(InputError, match="at most 2,000,000 characters"):
        bring(said("x" * 4_000_000))


def test_damage_inside_a_zip(bring):
    data = bytearray(zipped({"conversations.json": CHAT}))
    data[zipfile.sizeFileHeader + len("conversations.json") + 40] ^= 0xFF
    with pytest.raises(InputError, match="damaged"):
        bring(bytes(data))


scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=50)
values = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=8)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(values, max_size=5), st.integers(4, 64), st.booleans(), st.sampled_from([None, 1]))
def test_the_stream_agrees_with_the_decoder_wherever_blocks_end(items, block, escaped, indent):
    objects = [{"value": item} for item in items]
    documents = [
        (json.dumps(items, ensure_ascii=escaped, indent=indent), items),
        (json.dumps({"a": 1.5, "conversations": items}, ensure_ascii=escaped, indent=indent), items),
        ("\n".join(json.dumps(each, ensure_ascii=escaped) for each in objects), objects),
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stream, "BLOCK_BYTES", block)
        for text, expected in documents:
            assert list(stream.Stream("", io.BytesIO(text.encode())).items()) == expected
