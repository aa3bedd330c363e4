import json
from dataclasses import replace

import pytest

from rawrag.evaluation.actions import scoring, year
from rawrag.evaluation.actions.tools import TOOLS
from rawrag.evaluation.cases import by_id
from rawrag.evaluation.rewriting import SUMMARISER
from rawrag.evaluation.trials import Trial, baselines, transcript
from rawrag.text.tokens import exact_counter

YEAR = year.load()
TASKS = {task.text: task for task in YEAR.questions}
REQUESTS = [task for task in YEAR.questions if task.tool]
FACTS = [task.needs[year.ANSWER] for task in YEAR.questions if not task.tool]
LUNCH = TASKS["Order my usual lunch."]


def test_the_year_has_the_published_shape():
    changed = [fact for fact in FACTS if fact.outdated]
    with_facts = {fact.evidence.id for fact in FACTS} | {fact.evidence.replaces[0].id for fact in changed}
    assert (len(by_id(YEAR.messages)), len(FACTS), len(changed), len(with_facts)) == (80, 30, 11, 41)
    assert (len(REQUESTS), sum(len(task.needs) == 2 for task in REQUESTS)) == (30, 9)
    assert {fact.evidence for task in REQUESTS for fact in task.needs.values()} == {fact.evidence for fact in FACTS}
    assert 36_000 < exact_counter("o200k_base")(transcript(YEAR.messages)) < 44_000


def test_each_value_is_in_its_sentence_and_no_task_or_tool_gives_it_away():
    arguments = {tool["function"]["name"]: tool["function"]["parameters"]["properties"] for tool in TOOLS}
    for task in YEAR.questions:
        assert not task.tool or set(task.needs) <= set(arguments[task.tool])
        for fact in task.needs.values():
            assert scoring.mentions(fact.evidence.text, fact.latest)
            assert not scoring.mentions(f"{task.text} {TOOLS}", fact.latest + fact.outdated)
            if fact.outdated:
                assert scoring.mentions(fact.evidence.replaces[0].text, fact.outdated)
                assert fact.evidence.replaces[0].id < fact.evidence.id


@pytest.mark.parametrize(
    ("text", "value", "expected"),
    [("09:40", "9:40", True), ("4:30pm", "4:30", True), ("#Red_Flag", "red-flag", True), ("125", "25", False)],
)
def test_spelling_does_not_count(text, value, expected):
    assert scoring.mentions(text, [value]) == expected


@pytest.mark.parametrize(
    ("arguments", "success", "outdated"),
    [
        ({"restaurant": "pomelo canteen", "dishes": ["Paneer wrap"]}, 1, 0),
        ({"restaurant": "Saffron Yard", "dishes": "paneer wrap"}, 0, 1),
        ({"restaurant": "Saffron Yard or Pomelo", "dishes": "paneer wrap"}, 0, 1),
        ({"restaurant": "Pomelo Canteen", "dishes": "the usual"}, 0, 0),
        ({"notes": "a paneer wrap from Pomelo Canteen"}, 0, 0),
    ],
)
def test_every_needed_value_must_be_in_its_own_argument(arguments, success, outdated):
    assert scoring.mark(LUNCH, arguments) == {"success": success, "outdated": outdated, "no_valid_call": 0}


def test_an_answer_may_say_what_the_value_used_to_be():
    question = TASKS["Where do I usually get my lunch?"]
    assert scoring.mark(question, {year.ANSWER: "Pomelo Canteen, since Saffron Yard shut"})["success"] == 1
    assert scoring.mark(question, {year.ANSWER: "Saffron Yard"})["outdated"] == 1


def test_a_context_holds_a_value_only_with_the_sentence_that_gives_it():
    place, dish = LUNCH.needs.values()
    contexts = {
        "latest": f"{place.evidence.replaces[0].text} {place.evidence.text} {dish.evidence.text}",
        "old": f"{place.evidence.replaces[0].text} {dish.evidence.text}",
        "words": "Pomelo paneer",
    }
    rows = scoring.contexts([Trial("year", LUNCH, method, context) for method, context in contexts.items()])
    assert [(row["held"], row["outdated_only"]) for row in rows] == [(100, 0), (0, 100), (0, 0)]


def test_the_whole_history_holds_everything_and_no_memory_nothing():
    rows = scoring.contexts(list(baselines([YEAR])))
    assert {(row["method"], row["held"]) for row in rows} == {("no memory", 0), ("whole history", 100)}


@pytest.fixture
def short_year(monkeypatch):
    """The lunch order and the entries around it, so that a run embeds little."""
    days = sorted(YEAR.messages)[:3] + [fact.evidence.id for fact in LUNCH.needs.values()]
    days += sorted(YEAR.messages)[-1:]
    case = replace(YEAR, messages={day: YEAR.messages[day] for day in sorted(days)}, questions=[LUNCH])
    monkeypatch.setattr(year, "load", lambda: case)


def call(arguments, name="order_meal"):
    return {"tool_calls": [{"id": "1", "type": "function", "function": {"name": name, "arguments": arguments}}]}


def orders_what_it_reads(system, prompt):
    if system == SUMMARISER:
        return "Lunch is a paneer wrap from Saffron Yard."
    restaurant = next((name for name in ("Pomelo", "Saffron Yard") if name in system), "")
    return call(json.dumps({"restaurant": restaurant, "dishes": "paneer" * ("paneer" in system)}))


def test_without_a_model_it_says_what_little_it_measured(evaluate, short_year):
    table = evaluate("actions").stdout
    assert "not a success rate" in table
    assert all(f"requests: {method}" in table for method in ("no memory", "whole history", "five excerpts", "rawrag"))


def test_five_methods_are_compared(evaluate, short_year, server, llm_options, records):
    server.script = orders_what_it_reads
    report = json.loads(evaluate("actions", *llm_options, "--max-tokens", 8000, "--price", "1,0", "--json").stdout)
    rows = {row["method"]: row for row in report["results"]}
    assert len(rows) == len(records()) == 5
    assert rows["whole history"]["success"] == rows["rawrag, 8,000 tokens"]["success"] == 100
    assert (rows["no memory"]["success"], rows["no memory"]["outdated"]) == (0, 0)
    assert (rows["rolling summary"]["success"], rows["rolling summary"]["outdated"]) == (0, 100)
    assert rows["rolling summary"]["upkeep"]["cost"] == pytest.approx(0.002)
    first, second = (r["messages"][1]["content"] for r in server.requests if "tools" not in r)
    assert "Lunch is a paneer wrap" in second
    assert "Lunch is a paneer wrap" not in first


def test_a_malformed_call_is_the_models_miss_and_is_shown_apart(evaluate, short_year, server, llm_options, records):
    replies = iter(
        [
            call('{"restaurant": "Pomelo", "dishes": "paneer'),
            call('["Pomelo", "paneer"]'),
            call('{"restaurant": "Pomelo", "dishes": "paneer"}', name="send_message"),
            {"tool_calls": [{"id": "1", "type": "function"}]},
            "I would order paneer from Pomelo.",
        ]
    )
    server.script = lambda system, prompt: "A summary." if system == SUMMARISER else next(replies)
    result = evaluate("actions", *llm_options)
    assert (result.exit_code, "no valid call" in result.stdout) == (0, True)
    assert [run["scores"] for run in records()] == [{"success": 0, "outdated": 0, "no_valid_call": 1}] * 5


def test_a_summary_that_times_out_fails_its_own_runs_alone(evaluate, short_year, server, llm_options, records):
    server.script = lambda system, prompt: None if system == SUMMARISER else orders_what_it_reads(system, prompt)
    result = evaluate("actions", *llm_options, "--timeout", 2, "--retries", 0)
    assert "timed out" in result.stderr
    assert [run["method"] for run in records() if run["error"]] == ["rolling summary"]
