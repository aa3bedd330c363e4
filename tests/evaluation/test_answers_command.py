import json

import pytest

from rawrag.errors import InputError, ModelError
from rawrag.evaluation.answers import JUDGE
from rawrag.evaluation.rewriting import EXTRACTOR

KNOWN = {"cat": "Biscuit", "city": "Porto", "novel": "Middlemarch"}


def faithful(system, prompt):
    """Answers rightly just when its context holds the answer, and judges by equality."""
    if system == JUDGE:
        paper = json.loads(prompt)
        return "CORRECT" if paper["candidate"] in paper["references"] else "WRONG"
    if system == EXTRACTOR:
        return "The user has a cat, Biscuit." if "Biscuit" in prompt else "The user buys paper clips."
    return next((answer for topic, answer in KNOWN.items() if topic in prompt and answer in system), "No idea.")


def results(result):
    return {row["method"]: row for row in json.loads(result.stdout)["results"]}


def test_rawrag_is_scored_beside_no_memory_and_the_whole_history(evaluate, history, server, llm_options):
    server.script = faithful
    result = evaluate("answers", "custom", history, *llm_options, "--price", "2,100", "--json")
    rows = results(result)
    assert result.exit_code == 0
    assert {method: (row["accuracy"], row["f1"]) for method, row in rows.items()} == {
        "no memory": (0, 0),
        "whole history": (100, 100),
        "rawrag": (100, 100),
    }
    assert (rows["rawrag"]["cost"], rows["rawrag"]["mean_input_tokens"]) == (pytest.approx(3 * 0.003), 1000)


def test_several_models_and_repeats_write_one_record_for_each_run(evaluate, history, server, llm_options, records):
    server.script = faithful
    more = ["--model", "large", "--judge", "wise", "--repeats", 2, "--price", "large=1,0", "--no-baselines"]
    table = evaluate("answers", "custom", history, *llm_options, *more).stdout
    runs = records()
    assert len(runs) == len({(run["model"], run["repeat"], run["question"]) for run in runs}) == 12
    assert {(run["model"], run["cost"]) for run in runs} == {("small", None), ("large", 0.001)}
    assert {r["model"] for r in server.requests if r["messages"][0]["content"] == JUDGE} == {"wise"}
    assert "small, answers" in table
    assert "large, answers" in table


@pytest.mark.parametrize("failure", [429, 500, b"{}"])
def test_a_failed_call_is_shown_is_not_a_wrong_answer_and_alone_is_made_again(
    evaluate, history, server, llm_options, records, failure
):
    command = ["answers", "custom", history, *llm_options, "--no-baselines", "--retries", 1, "--json"]
    server.script = lambda system, prompt: failure if "city" in prompt else faithful(system, prompt)
    broken = evaluate(*command)
    row = results(broken)["rawrag"]
    assert (broken.exit_code, row["runs"], row["failed"], row["accuracy"]) == (1, 3, 1, 100)
    assert "1 of 3 runs failed" in broken.stderr
    assert [run["scores"] for run in records() if run["error"]] == [{}]

    server.script = faithful
    server.requests.clear()
    assert evaluate(*command).exit_code == 0
    assert len(server.requests) == 2  # The one answer, and its marking.


def test_a_judge_that_gives_no_verdict_fails_the_run_and_is_asked_again(evaluate, history, server, llm_options):
    command = ["answers", "custom", history, *llm_options, "--no-baselines"]
    server.script = lambda system, prompt: "Hard to say." if system == JUDGE else faithful(system, prompt)
    assert "3 of 3 runs failed" in evaluate(*command).stderr
    server.script = faithful
    server.requests.clear()
    assert results(evaluate(*command, "--json"))["rawrag"]["accuracy"] == 100
    assert [request["messages"][0]["content"] for request in server.requests] == [JUDGE] * 3


def test_a_wrong_model_name_stops_the_run(evaluate, history, server, llm_options):
    server.script = lambda system, prompt: 404
    with pytest.raises(ModelError, match="model's name"):
        evaluate("answers", "custom", history, *llm_options, "--repeats", 50)
    assert len(server.requests) < 100


def test_extracted_facts_stand_in_for_the_raw_text(evaluate, history, server, llm_options):
    server.script = faithful
    rows = results(evaluate("ablations", "custom", history, "--preset", "default", *llm_options, "--json"))
    assert rows["default"]["accuracy"] == 100
    assert rows["default: extracted facts"]["accuracy"] == 33.33
    assert rows["default: extracted facts"]["upkeep"]["input_tokens"] == 11 * 1000  # One call for each session.


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--price", "0,15,0,60"], "--price takes"),
        (["--price", "nan,1"], "--price takes"),
        (["--price", "smal=1,2"], "neither a --model"),
        (["--params", "[]"], "JSON object"),
    ],
)
def test_bad_options_are_refused_before_any_call(evaluate, history, server, llm_options, options, cause):
    with pytest.raises(InputError, match=cause):
        evaluate("answers", "custom", history, *llm_options, *options)
    assert not server.requests


@pytest.mark.parametrize("options", [[], ["--model", "small"]])
def test_no_host_is_assumed(evaluate, history, options):
    with pytest.raises(InputError, match="--url and --model"):
        evaluate("answers", "custom", history, *options)
