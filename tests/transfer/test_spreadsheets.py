import csv
import io
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rawrag import Memory
from rawrag.errors import InputError
from rawrag.transfer import import_file
from tests.transfer.exports import zipped

ROWS = [["user", 'Say "café", then;\nstop | here', "2024-03-01"], ["assistant", "Done.", "2024-03-02"]]


def saved(rows=ROWS, header=("role", "content", "date"), **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([header, *rows])
    return text.getvalue()


@pytest.mark.parametrize(
    "data",
    [
        *(saved(delimiter=separator).encode() for separator in ",;\t|"),
        saved(quoting=csv.QUOTE_ALL).encode("utf-8-sig"),
        saved(delimiter="\t").encode("utf-16"),
        saved(lineterminator="\n").replace("\n", "\r\n").encode(),
        saved(header=(" Speaker", "MESSAGE ", "Created At", "")).encode(),
        saved([[], ROWS[0], ["", "", ""], ["role", "content", "date"], ROWS[1], ["Total: 2"]]).encode(),
        ('sep=;\n[Chats] of "March;;\n\n' + saved(delimiter=";")).encode(),
        saved().replace("user", "Ｕｓｅｒ:").encode(),
        zipped({"chats.csv": saved().encode()}),
    ],
    ids=lambda data: str(len(data)),
)
def test_every_way_of_saving_gives_the_same(bring, memory, data):
    assert (bring(data).stored, bring(data).stored) == (2, 0)
    assert [[each.role, each.content, f"{each.created_at:%F}"] for each in memory.history(user_id="u")] == ROWS


@pytest.mark.parametrize(
    "date",
    [
        "2024-03-25 14:30",
        "25/03/2024 14:30",
        "3/25/2024 2:30 PM",
        "25.03.2024 14:30:00",
        "2024/03/25 14:30",
        "March 25, 2024 14:30 UTC",
        "Mon Mar 25 2024 16:30:00 GMT+0200",
        "45376.6041666667",
        "1711377000",
    ],
)
def test_dates(bring, memory, date):
    bring(saved([["user", "a", date]]).encode())
    assert memory.history(user_id="u")[0].created_at == datetime(2024, 3, 25, 14, 30, tzinfo=UTC)


@pytest.mark.parametrize(("day_first", "month"), [(True, 2), (False, 1)])
def test_an_ambiguous_date_is_named_until_the_order_is_given(bring, memory, day_first, month):
    file = saved([["user", "a", "01/02/2024", "09:30"]], ("role", "content", "date", "time")).encode()
    with pytest.raises(InputError, match=r"line 2: the date '01/02/2024 09:30' is ambiguous.*--day-first"):
        bring(file)
    bring(file, day_first=day_first)
    [message] = memory.history(user_id="u")
    assert (message.created_at.month, message.created_at.hour) == (month, 9)


@pytest.mark.parametrize(
    ("row", "error"),
    [
        (b"user,secret,24-01-13", "is ambiguous"),
        (b"user,secret,March 2024", "can't be read"),
        (b"user,secret,25/03/2024 14:30 CST", "can't be read"),
        (b"user,secret, and more,2024-01-01", "more cells"),
        (b",secret,2024-01-01", "has no role"),
        (b'user,"secret\nuser,b', "not valid CSV"),
        (b"user,secret caf\xe9,", "CSV UTF-8"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_stored(bring, memory, row, error):
    with pytest.raises(InputError, match=f"line 5: .*{error}") as raised:
        bring(saved().encode() + row)
    assert ("secret" in str(raised.value), memory.users()) == (False, [])


def test_users_and_sessions_in_columns(bring, memory):
    file = b"User,Team,Conversation ID,Role,Text\nada,x,1,Customer,a\nbob,y,2,Agent,b\n"
    with pytest.raises(InputError, match="2 users"):
        bring(file)
    assert bring(file, user_id=None).users == ["ada", "bob"]
    assert [(each.role, each.session_id) for each in memory.history(user_id="bob")] == [("assistant", "2")]
    assert bring(file, user_id=None, user_from="Team").users == ["x", "y"]


def test_a_long_cell(bring, texts):
    bring(saved([["user", long := "word " * 40_000 + "end"]]).encode())
    assert texts() == [long]


cells = st.text(' \n",;\t|a花\\', min_size=1, max_size=12).map(str.strip).filter(bool)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(cells, max_size=4), st.sampled_from(",;\t|"))
def test_any_text_comes_back(texts, separator):
    with Memory(":memory:") as memory:
        file = saved([["user", text] for text in texts], delimiter=separator).encode()
        import_file(memory, io.BytesIO(file), user_id="u", embed=False)
        assert [each.content for each in memory.history(user_id="u")] == texts
