"""What comes back for a query, through `Memory`."""

from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from rawrag import Memory, Preset
from tests.chats import best, chatter, recall, said, tell

FACTS = {
    "Order me a coffee": "I take my coffee black, with no sugar.",
    "What am I allergic to?": "I'm allergic to peanuts and shellfish.",
    "What is my dog's name?": "Our new puppy is named Biscuit.",
    "Book me a flight": "I always want an aisle seat when I fly.",
    "Where does my sister live?": "My sister moved to Porto last spring.",
    "Which car did I buy?": "I bought a used Skoda Fabia.",
}
NEWS = [
    "A heron landed on the shed roof this morning.",
    "I finally finished reading Middlemarch.",
    "The waiter dropped a whole tray at the next table on Friday.",
    "We watched a documentary about grand hotels in Cairo.",
    "My cousin sent a photo of her new kitten.",
    "The bus was twenty minutes late because of the marathon.",
    "I spilled soup on my keyboard at noon.",
    "Someone at work brought in a lemon cake.",
    "It hailed so hard that the car alarms went off.",
    "I lost at Scrabble by two points.",
]


@pytest.fixture(scope="module", params=[False, True], ids=["alone", "amid chatter"])
def facts(request):
    with Memory(":memory:") as memory:
        if request.param:
            chatter(memory)
        for days, fact in enumerate(FACTS.values(), 3):
            tell(memory, fact, days)
        yield memory


@pytest.fixture
def crowded(memory):
    """With more news than a small budget holds."""
    chatter(memory)
    for number, news in enumerate(NEWS):
        tell(memory, news, 3 + 17 * number)
    return memory


@pytest.mark.parametrize("query", FACTS)
def test_the_obvious_message_is_the_first_hit(facts, query):
    assert best(facts, query) == FACTS[query]


@pytest.mark.parametrize("query", FACTS)
def test_a_budget_for_one_excerpt_goes_to_the_obvious_message(facts, query):
    assert FACTS[query] in recall(facts, query, 68).text


@pytest.mark.parametrize(
    ("query", "place"),
    [
        ("Where did I eat yesterday?", "Lotus"),
        ("Where did I eat last week?", "Harbour"),
        ("Where did I eat two months ago?", "Olive"),
        ("Where did I eat in March?", "Copper"),
        ("Where did I eat on 10 June?", "Harbour"),
        ("Where did I eat out the first time?", "Maple"),
        ("Where did I eat most recently?", "Lotus"),
    ],
)
def test_a_time_in_the_query_picks_among_like_messages(memory, query, place):
    chatter(memory)
    for name, days in {"Olive": 61, "Lotus": 1, "Maple": 200, "Harbour": 7, "Copper": 95}.items():
        tell(memory, f"I ate at the {name} restaurant.", days)
    assert place in best(memory, query)


@pytest.mark.parametrize(("zone", "drink"), [("Asia/Tokyo", "cocoa"), ("America/Los_Angeles", "cider")])
def test_yesterday_is_the_users_own(memory, zone, drink):
    for name, moment in {"cider": "2026-06-15T10:00Z", "cocoa": "2026-06-16T10:00Z"}.items():
        memory.add([said(f"I drank some {name}.", created_at=moment)], user_id="u", session_id=name)
    now = datetime.fromisoformat("2026-06-17T02:00Z").astimezone(ZoneInfo(zone))
    assert drink in best(memory, "What did I drink yesterday?", now=now)


@pytest.mark.parametrize("when", ["this week", "this month", "in June", "on 20 June"])
def test_the_date_of_a_task_does_not_bury_an_old_fact(memory, when):
    chatter(memory)
    tell(memory, fact := "I always want an aisle seat when I fly.", 90)
    for news in ["I repainted the hallway.", "My cousin got a kitten.", "I finished reading Middlemarch."]:
        tell(memory, news, 1)
    assert best(memory, f"Book me a flight {when}") == fact


def test_evidence_from_several_sessions_comes_together(memory):
    chatter(memory)
    trips = ["I just got back from a weekend in Vienna.", "We visited Kyoto in the rain.", "My trip to Lima was great."]
    for number, trip in enumerate(trips):
        tell(memory, trip, 5 + 30 * number)
    text = recall(memory, "Which cities have I travelled to?", 150).text
    assert [trip for trip in trips if trip not in text] == []


@pytest.mark.parametrize("endings", [["."], [".", "!", ", really.", ", you know.", " a lot."]], ids=["exact", "near"])
def test_repeats_do_not_fill_the_budget(memory, endings):
    repeats = [said(f"I love drinking coffee in the morning{endings[day % len(endings)]}", day) for day in range(40)]
    memory.add(repeats, user_id="u")
    tell(memory, "Dairy upsets my stomach, so it has to be oat milk.", 50)
    text = recall(memory, "How do I like my morning coffee?", 300).text
    assert "oat milk" in text
    assert 1 <= text.count("I love drinking") <= 8


def test_the_latest_of_many_repeats_is_among_those_kept(memory):
    for day in range(30, 40):
        tell(memory, "I work from the Leeds office.", day)
    tell(memory, "I work from the York office.", 20)
    memory.add([said("Morning.", 2), said("I work from the Leeds office.", 2)], user_id="u", session_id="latest")
    text = recall(memory, "Which office do I work from?").text
    assert text.rindex("Leeds") > text.index("York")


@pytest.mark.parametrize(
    ("sentence", "items"),
    [
        ("I paid the invoice with the number {} this morning.", ["101", "102", "103", "104", "105", "106", "107"]),
        ("ฉันชอบกิน{}", ["ข้าวผัด", "ส้มตำ", "ต้มยำ", "แกงเขียวหวาน", "มะม่วง", "ทุเรียน", "ก๋วยเตี๋ยว"]),
        ("我喜欢吃{}", ["饺子", "苹果", "葡萄", "蛋糕", "咖喱", "螃蟹", "蘑菇"]),
    ],
    ids=["numbers", "thai", "chinese"],
)
def test_remarks_that_only_look_alike_are_not_repeats(memory, sentence, items):
    for day, item in enumerate(items):
        tell(memory, sentence.format(item), day)
    text = recall(memory, sentence.format("")).text
    assert [item for item in items if item not in text] == []


@pytest.mark.parametrize("query", ["Which hotel did I choose?", "Book the hotel"])
def test_a_short_reply_comes_with_its_question(memory, query):
    chatter(memory)
    exchange = [said("Do you mean the Hotel Miramar by the beach?", 9, "assistant"), said("Yes, that one.", 9)]
    memory.add(exchange, user_id="u", session_id="hotel")
    assert "by the beach?\nuser: Yes, that one." in recall(memory, query, 90).text


@pytest.mark.parametrize("query", ["thanks!", "Ok, great.", "Obrigado!", "谢谢", "👍", "", "  \n"])
def test_small_talk_spends_next_to_nothing(facts, query):
    assert recall(facts, query).tokens < 100


@pytest.mark.parametrize("query", ["Order my usual lunch", "Where do I get my lunch?"])
def test_a_changed_fact_comes_with_its_change(memory, query):
    chatter(memory)
    tell(memory, "By the way, my usual lunch is the falafel wrap from Zaytoun.", 100)
    tell(memory, "Zaytoun has closed, so I go to Pho Corner now.", 10)
    text = recall(memory, query, 120).text
    assert text.index("falafel") < text.index("Pho Corner")


def test_a_change_comes_with_its_own_change(crowded):
    tell(crowded, "By the way, my usual lunch is the falafel wrap from Zaytoun.", 200)
    tell(crowded, "Zaytoun has closed, so it is Kestrel Yard for me now.", 100)
    tell(crowded, "Kestrel Yard fell out with me, so I am done with them.", 10)
    assert "done with them" in recall(crowded, "Order my usual lunch", 170).text


HIDDEN_NEEDS = {
    "Choose a restaurant for Friday": "Even a trace of sesame closes up my throat.",
    "Find me a hotel in Ghent": "Stairs have been impossible since I started using the wheelchair.",
}


@pytest.mark.parametrize("task", HIDDEN_NEEDS)
def test_a_task_leans_towards_the_lasting_facts_that_it_does_not_name(crowded, task):
    tell(crowded, HIDDEN_NEEDS[task], 90)

    assert HIDDEN_NEEDS[task] in [hit.text for hit in recall(crowded, task).hits[:2]]


@pytest.mark.parametrize("query", ["Order my lunch for tomorrow", "Could you order my lunch for tomorrow?"])
def test_earlier_copies_of_a_task_do_not_bury_its_fact(crowded, query):
    tell(crowded, fact := "I have been vegan for years, so no dairy in any meal.", 200)
    for day, greeting in enumerate(["", "Hi! ", "Morning. ", "Quick one: ", "Hello, ", "Right. "], 2):
        crowded.add([said(greeting + query, day), said("Done.", day, "assistant")], user_id="u", session_id=str(day))
    assert fact in recall(crowded, query, 200).text


def test_what_the_assistant_said_is_found(memory):
    chatter(memory)
    advice = "Try the novel Piranesi, by Susanna Clarke."
    memory.add([said("I need something to read.", 9), said(advice, 9, "assistant")], user_id="u")
    assert best(memory, "Which novel did you recommend?") == advice


def test_a_query_about_one_speaker_prefers_their_words(memory):
    tell(memory, "I play the cello.", name="Ana")
    tell(memory, "I play the drums.", name="Bruno")
    assert "cello" in best(memory, "What instrument does Ana play?")
    assert "drums" in best(memory, "What is Bruno's instrument?")


WORDS = {
    "acucar": "Tomo café sem açúcar.",
    "RÉUNIÃO": "A reuniao ficou para sexta.",
    "alergias": "Minha filha é alérgica a camarão.",
    "花生": "我对花生过敏",
    "ラーメン": "昨日ラーメンを食べました",
    "กาแฟ": "ฉันชอบดื่มกาแฟตอนเช้า",
    "우유": "저는 우유를 못 먹어요",
    "ёлка": "Во дворе стоит елка.",
    'pve-01 "don\'t" TODO: (': "The backups run on pve-01.",
    "pve-02": "The mail relay is pve-02.",
    "db-01": "We keep the orders in db-01.",
}


@pytest.fixture(scope="module", params=[True, False], ids=["embedded", "unembedded"])
def words(request):
    with Memory(":memory:") as memory:
        chatter(memory, request.param)
        for text in WORDS.values():
            tell(memory, text, embed=request.param)
        yield memory


@pytest.mark.parametrize("query", WORDS)
def test_keywords_work_in_any_script_and_spelling(words, query):
    assert WORDS[query] in best(words, query)


def test_a_keyword_beats_the_likeness_of_two_unknown_words(memory):
    chatter(memory)
    for text in ["ฉันชอบดื่มกาแฟตอนเช้า", "저는 땅콩을 못 먹어요"]:
        tell(memory, text)
    assert "땅콩" in best(memory, "땅콩")


def test_unembedded_text_is_found_among_embedded(memory):
    chatter(memory)
    tell(memory, fact := "My locker code is 4471.", embed=False)
    assert best(memory, "What is my locker code?") == fact


def test_the_multilingual_embedder_finds_across_languages():
    with Memory(":memory:", embedder="multilingual") as memory:
        for text in ["Meu cachorro se chama Pipoca.", "Trabalho num banco em Recife.", "Não como carne."]:
            tell(memory, text)
        assert "Pipoca" in best(memory, "What is the name of my dog?")
        assert "Recife" in best(memory, "Qual é o meu emprego?")


@pytest.mark.parametrize("reranker", [None, "default"])
@pytest.mark.parametrize("query", ["Which car did I buy last week?", "Order me a coffee"])
def test_explaining_names_the_signals_and_changes_nothing(facts, query, reranker):
    preset = replace(Preset(), reranker=reranker)
    hits = recall(facts, query, explain=True, preset=preset).hits
    assert {name for name in hits[0].signals if ":" not in name} <= {*preset.signals, "reranker"}
    assert hits[0].signals["cosine"] > hits[-1].signals["cosine"]
    assert hits[0].score <= hits[0].signals["query: needs memory"] <= 1
    assert ("reranker" in hits[0].signals) == bool(reranker)
    assert [hit.text for hit in hits] == [hit.text for hit in recall(facts, query, preset=preset).hits]


def test_a_reranker_keeps_the_obvious_message_first(facts):
    preset = replace(Preset(), reranker="default")
    assert {query: best(facts, query, preset=preset) for query in FACTS} == FACTS
