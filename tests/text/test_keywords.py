import pytest
from hypothesis import given

from rawrag.text import keywords
from tests.chats import seeded, texts


def shared(query, text):
    return len(set(keywords.search_terms(query).tolist()) & set(keywords.unpack(keywords.terms(text)).tolist()))


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("running", "She runs."),
        ("buy", "I bought it"),
        ("acao", "Ação!"),
        ("ação", "ac\u0327a\u0303o"),
        ("trabalho", "trabalhava"),
        ("STRASSE", "Straße"),
        ("lodz", "Łódź"),
        ("istanbul", "İstanbul"),
        ("abc", "ＡＢＣ"),
        ("iphone", "我的iPhone坏了"),
        ("مدرسة", "مَدْرَسَة"),
        ("किताब", "मेरी किताब।"),
        ("🥜", "no 🥜 please"),
        ("who", "The WHO"),
        ("Ana", "Ana’s"),
    ],
)
def test_spellings_of_one_word_meet(query, text):
    assert shared(query, text)


@pytest.mark.parametrize(
    ("query", "near", "far"), [("pve-01", "(pve-01).", "pve-02 and db-01"), ("花生", "对花生过敏", "生日的花")]
)
def test_the_whole_counts_for_more_than_its_parts(query, near, far):
    assert shared(query, near) > shared(query, far)


def test_question_words_are_not_searched_for():
    assert not shared("When did Ana leave?", "When did it rain?")


def test_a_short_history_is_not_searched_for_filling_words():
    wanted = keywords.search_terms("Book me a flight", short_history=True)
    assert wanted.tolist() == keywords.search_terms("Book flight").tolist()
    assert len(keywords.search_terms("to be", short_history=True)) == 2


@pytest.mark.parametrize(
    ("text", "marks"),
    [
        ("I left", keywords.FIRST_PERSON),
        ("I’m here", keywords.FIRST_PERSON),
        ("我对花生过敏", keywords.FIRST_PERSON),
        ("i ragazzi", 0),
        ("яблоко", 0),
        ("真的吗？", keywords.QUESTION),
        ("room 12", keywords.NUMBER),
        ("it rained yesterday.", keywords.TIME_WORD),
        ("", 0),
    ],
)
def test_marks(text, marks):
    assert keywords.marks(text) == marks


@seeded(100)
@given(texts)
def test_a_text_holds_all_that_is_searched_for_with_it(text):
    wanted = keywords.search_terms(text)
    assert shared(text, text) == len(wanted)
    assert (wanted >= keywords.FIRST_HASH).all()
