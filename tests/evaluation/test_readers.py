"""Small made-up files in each benchmark's format."""

import gzip
import json
from datetime import UTC, datetime

import pytest

from rawrag.errors import InputError
from rawrag.evaluation.cases import by_id, sample
from rawrag.evaluation.readers import READERS, files, read_cases


def locomo(date="1:56 pm on 8 May, 2023"):
    conversation = {
        "speaker_a": "Ann",
        "session_10_date_time": "9:00 am on 1 June, 2023",
        "session_10": [{"speaker": "Bo", "dia_id": "D10:1", "text": "Look!", "blip_caption": "a red kite"}],
        "session_2_date_time": date,
        "session_2": [{"speaker": "Ann", "dia_id": "D2:1", "text": "I ran 5 km."}],
        "session_11_date_time": "9:00 am on 2 June, 2023",
    }
    qa = [
        {"question": "How far?", "answer": 5, "evidence": ["D2:1; D10:1", "D2:1"], "category": 1},
        {"question": "Never said?", "adversarial_answer": "x", "evidence": ["D2:1"], "category": 5},
        {"question": "Lost?", "answer": "x", "evidence": ["D", "D9:9"], "category": 4},
    ]
    return [{"sample_id": "conv-1", "conversation": conversation, "qa": qa, "session_summary": {"2": "Ann ran."}}]


def test_locomo(write):
    [case] = read_cases("locomo", write(locomo()))
    [question] = case.questions
    assert list(case.messages) == ["session_2", "session_10"]
    assert case.messages["session_2"] == [
        {
            "id": "D2:1",
            "role": "user",
            "name": "Ann",
            "content": "I ran 5 km.",
            "created_at": datetime(2023, 5, 8, 13, 56, tzinfo=UTC),
        }
    ]
    assert [evidence.text for evidence in question.evidence] == ["I ran 5 km.", "Look! [image: a red kite]"]
    assert (question.answer, question.kind, question.now.day) == ("5", "multi-hop", 1)
    assert "5 km" not in repr(case)


def test_beam_reads_one_chat_or_a_folder_of_them(write, tmp_path):
    turns = [
        {"role": "user", "id": 0, "time_anchor": "March-15-2024", "content": "My sprint ends soon. ->-> 1,N/A"},
        {"role": "assistant", "id": 1, "content": "Write a ->-> b."},
    ]
    probes = {
        "knowledge_update": [{"question": "When?", "answer": "Soon", "source_chat_ids": {"a": [0], "b": [[1, 0]]}}],
        "summarization": [{"question": "Sum up.", "source_chat_ids": [0]}],
        "abstention": [{"question": "Why?", "ideal_response": "Never said."}],
    }
    for chat in ("10", "2"):
        write([{"turns": [turns], "time_anchor": None}], f"beam/{chat}/chat.json")
        write(probes, f"beam/{chat}/probing_questions/probing_questions.json")
    cases = read_cases("beam", tmp_path / "beam")
    assert [case.name for case in cases] == ["2", "10"]
    assert read_cases("beam", tmp_path / "beam/2") == cases[:1]
    [question] = cases[0].questions
    assert [(e.role, e.text) for e in question.evidence] == [
        ("user", "My sprint ends soon."),
        ("assistant", "Write a ->-> b."),
    ]
    assert question.now == datetime(2024, 3, 15, tzinfo=UTC)


def test_longmemeval_sorts_sessions_and_hides_their_ids(write):
    instance = {
        "question_id": "q1",
        "question_type": "multi-session",
        "question": "How many?",
        "answer": 2,
        "question_date": "2023/06/06 (Tue) 08:19",
        "haystack_session_ids": ["answer_1", "other"],
        "haystack_dates": ["2023/05/02 (Tue) 10:00", "2023/05/01 (Mon) 10:00"],
        "haystack_sessions": [
            [{"role": "user", "content": "Two.", "has_answer": True}],
            [{"role": "user", "content": "Hi."}],
        ],
    }
    [case] = read_cases("longmemeval", write([instance, instance | {"question_id": "q1_abs"}]))
    assert [message["content"] for message in by_id(case.messages).values()] == ["Hi.", "Two."]
    assert "answer_" not in str(case.messages)
    assert [evidence.text for evidence in case.questions[0].evidence] == ["Two."]
    assert case.questions[0].now == datetime(2023, 6, 6, 8, 19, tzinfo=UTC)
    with pytest.raises(InputError, match="one of haystack_dates for each"):
        read_cases("longmemeval", write([instance | {"haystack_dates": []}]))


@pytest.mark.parametrize("offset", [29, 31])
def test_squad_needs_the_sentence_that_holds_the_answer(write, offset):
    answers = [{"text": "dois anos", "answer_start": offset}, {"text": "dois", "answer_start": 29}]
    qas = [{"question": "Quanto dura?", "answers": answers}, {"question": "Impossible?", "answers": []}]
    paragraph = {"context": "Faz dois anos. O curso dura dois anos. É grátis.", "qas": qas}
    [case] = read_cases("squad", write({"data": [{"paragraphs": [paragraph]}]}))
    [question] = case.questions
    assert (question.evidence[0].text, question.also) == ("O curso dura dois anos.", ("dois",))


def test_meme_asks_the_questions_that_follow_the_whole_history(write):
    session = {
        "session_id": "evidence_change",
        "timestamp": "2023/03/01 (Wed) 09:00",
        "conversation": [{"role": "user", "content": "I drive a van now."}],
    }
    asked = [
        {"task_type": "Cas", "question": "What do I drive?", "gold_answer": "a van"},
        {"task_type": "Tr", "question": "What have I driven?", "expected_answer": ["a car", "a van"]},
    ]
    after = {"timestamp": "2023/03/02 (Thu) 09:00", "questions": asked}
    [case] = read_cases("meme", write([{"episode_id": "pl_001", "sessions": [session], "after_questions": after}]))
    assert [(q.kind, q.answer) for q in case.questions] == [("Cas", "a van"), ("Tr", "a car, a van")]
    assert "evidence" not in str(case.messages)


def test_memoryagentbench_keeps_all_of_a_long_text(write):
    context = "A line of text.\n" * 900 + "word " * 3000 + "x" * 9000
    row = {"context": context, "questions": ["Who?"], "answers": [["Ann", "Annie"]], "metadata": {"source": "eventqa"}}
    path = write(row)
    [case] = read_cases("memoryagentbench", path)
    pieces = [message["content"] for message in case.messages["text"]]
    assert "".join(pieces) == context
    assert max(map(len, pieces)) <= 8001
    assert [(q.kind, q.answer, q.also) for q in case.questions] == [("eventqa", "Ann", ("Annie",))]
    path.write_text(f"{json.dumps(row)}\n\n{{oops\n")
    with pytest.raises(InputError, match="line 3, column 2"):
        read_cases("memoryagentbench", path)


def test_memoryagentbench_has_its_dates_and_its_tasks_instruction(write):
    metadata = {"source": "factconsolidation_sh_6k", "question_dates": ["2023/05/30 (Tue) 23:40", "2023-06-02"]}
    row = {"context": "1. A fact.", "questions": ["Who?", "When?"], "answers": ["Ann", "May"], "metadata": metadata}
    [case] = read_cases("memoryagentbench", write(row))
    assert [f"{q.now:%F %R}" for q in case.questions] == ["2023-05-30 23:40", "2023-06-02 00:00"]
    assert case.messages["text"][0]["created_at"] == case.questions[0].now
    assert "higher number" in case.questions[0].instruction
    with pytest.raises(InputError, match="row 1: expected question_dates"):
        read_cases("memoryagentbench", write(row | {"metadata": {"question_dates": ["soon"]}}))


def put(folder, name, data):
    (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(data))


def test_memora_takes_the_first_shared_turn_of_each_session_that_is_named(tmp_path):
    turns = [("user_agent", "Hi.", False), ("user_agent", "I like jazz.", True), ("ai_agent", "Noted.", True)]
    said = [
        {"turn": at, "speaker": who, "message": text, "share_memory": mark}
        for at, (who, text, mark) in enumerate(turns)
    ]
    put(tmp_path, "ann/conversations/session_7.json", {"session_id": 7, "date": "2025-06-01", "conversation": said})
    probe = {"question": "Music?", "question_date": "2025-06-30", "memory_evidence": {"likes": [{"session_id": 7}]}}
    put(tmp_path, "ann/evaluation_questions_ann.json", {"questions": {"recommending": [probe], "reasoning": [probe]}})
    [case] = read_cases("memora", tmp_path)
    assert [message["role"] for message in case.messages["7"]] == ["user", "user", "assistant"]
    assert [(q.kind, [each.text for each in q.evidence]) for q in case.questions] == [
        ("recommending", ["I like jazz."])
    ]


def test_rhelm_keeps_the_questions_whose_evidence_is_all_in_the_conversations(tmp_path):
    turn = {"turn": 1, "timestamp": "2024-03-01T09:00:00", "user": "I ran today.", "assistant": "Well done."}
    put(tmp_path, "conversations/Ann/day.json", {"date": "2024-03-01", "conversation": [turn]})
    asked = {"question": "Did I run?", "answer": "Yes", "question_date": "2024-04-01", "question_type": "fact"}
    rows = [asked | {"supporting_evidence": ids} for ids in (["2024-03-01:1"], ["2024-03-01:1", "email_3"])]
    (tmp_path / "QA_final").mkdir()
    (tmp_path / "QA_final/low_score_qa_Ann_all_validated.jsonl").write_text("\n".join(map(json.dumps, rows)))
    [case] = read_cases("rhelm", tmp_path)
    assert [[each.text for each in q.evidence] for q in case.questions] == [["I ran today."]]


@pytest.mark.parametrize(
    "topic",
    [
        {
            "ptkb": {"1": "I am vegan."},
            "turns": [{"utterance": text, "ptkb_provenance": ids} for text, ids in (("Diets?", []), ("Which?", [1]))],
        },
        {
            "ptkb": ["I am vegan."],
            "responses": [
                {"user_utterance": text, "relevant_ptkbs": ids}
                for text, ids in (("Diets?", []), ("Which?", ["I am vegan."]))
            ],
        },
    ],
    ids=["2023", "2025"],
)
def test_ikat_puts_its_statements_into_a_dense_history(write, topic):
    [case] = read_cases("ikat", write([{"number": "1-1"} | topic]))
    [question] = case.questions
    assert (question.text, question.earlier[0]["content"], question.evidence[0].text) == (
        "Which?",
        "Diets?",
        "I am vegan.",
    )
    assert sum(map(len, case.messages.values())) == 81


def test_memorycode_needs_the_latest_version_of_each_instruction(write):
    def session(kind, prefix):
        text = f"Ada: Good morning. Always start function names with '{prefix}'.\nBo: I will."
        topic = f"always start function names with '{prefix}'"
        return {"type": [kind], "topic": [topic], "text": text, "history_eval_query": ["function that sorts"]}

    sessions = [session("instruction-add", "a_"), session("instruction-update", "b_")]
    dialogue = {
        "context": {"mentor": "Ada", "mentee": "Bo"},
        "instructions": [[[3, 0]], [[3, 1]]],
        "sessions": sessions,
    }
    [case] = read_cases("memorycode", write(dialogue))
    assert [each.text for each in case.questions[0].evidence] == ["Always start function names with 'b_'."]


def custom(message=None, question=None):
    messages = [
        {"id": 1, "role": "user", "content": "Olá, café.", "created_at": "2026-03-01T00:30+09:00"},
        {"role": "assistant", "content": [{"type": "text", "text": "Hello."}], **(message or {})},
    ]
    return [{"messages": messages, "questions": [{"question": "What?", "evidence": [1], **(question or {})}]}]


def test_custom_fills_in_what_is_left_out(write):
    [case] = read_cases("custom", write(custom()))
    first, second = case.messages["session"]
    assert second["content"] == "Hello."
    assert first["created_at"] == second["created_at"] == case.questions[0].now
    assert first["created_at"].isoformat() == "2026-03-01T00:30:00+09:00"


@pytest.mark.parametrize(
    ("format", "data", "expected"),
    [
        ("locomo", {"data": []}, "at the top level: input should be a valid list"),
        ("locomo", locomo("yesterday"), r"at \[0\].conversation.session_2.date_time: expected a date such as"),
        ("custom", [1], r"at \[0\]: expected an object"),
        ("custom", custom({"role": None}), r"at \[0\].messages\[1\].role: input should be a valid string"),
        ("custom", custom({"created_at": "01/02/2026"}), r"messages\[1\].created_at: .* ISO 8601"),
        ("custom", custom({"id": "1"}), r"messages\[1\].id: expected an id that no earlier message has"),
        ("custom", custom(question={"evidence": ["2"]}), r"questions\[0\].evidence: no message has the id '2'"),
        ("custom", custom(question={"evidence": []}), "expected evidence, an answer, or both"),
        ("custom", custom(question={"evidance": [1]}), r"questions\[0\].evidance"),
        ("custom", [], "no question that can be scored"),
    ],
)
def test_an_error_names_the_file_the_place_and_what_was_expected(write, format, data, expected):
    with pytest.raises(InputError, match=rf"data\.json.*{expected}"):
        read_cases(format, write(data))


@pytest.mark.parametrize("format", READERS)
@pytest.mark.parametrize(
    "content", [None, b"", b"a,b\n1,2", b"\xff\xd8\xff\xe0", b"[" * 100_000, b'[{"a": 1}]'], ids=range(6)
)
def test_every_reader_refuses_a_file_of_another_kind(tmp_path, format, content):
    path = tmp_path / "wrong.json"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(InputError, match=r"wrong\.json"):
        read_cases(format, path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_gzip_and_encodings_change_nothing(write, tmp_path, encoding):
    path = tmp_path / "saved.json.gz"
    path.write_bytes(gzip.compress(json.dumps(custom(), ensure_ascii=False, indent=1).encode(encoding)))
    assert read_cases("custom", path) == read_cases("custom", write(custom()))
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match="not a whole gzip file"):
        read_cases("custom", path)


def test_a_file_past_the_limit_is_refused(write, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 100)
    with pytest.raises(InputError, match="Split it"):
        read_cases("custom", write(custom()))


def test_a_sample_is_seeded_and_drops_histories_that_it_does_not_ask_about(write):
    cases = read_cases("custom", write(custom() * 20))
    assert len(sample(cases, 5)) == 5
    assert sample(cases, 5) == sample(cases, 5) != sample(cases, 5, seed=1)
    assert sample(cases, None) == sample(cases, 99) == cases
