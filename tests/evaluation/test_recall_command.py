import json
import subprocess
import sys

import pytest

from rawrag import Preset
from rawrag.errors import InputError


def test_one_budget_puts_evidence_recall_at_the_top(evaluate, history):
    report = json.loads(evaluate("custom", history, "--max-tokens", 300, "--json").stdout)
    assert (report["evidence_recall"], report["questions"]) == (100, 3)
    assert 0 < report["mean_tokens"] <= 300
    assert set(report["kinds"]) == {"pets", "places", "books"}
    assert {role: figures["messages"] for role, figures in report["roles"].items()} == {"user": 2, "assistant": 1}


def test_several_budgets_with_a_plot_and_the_misses(evaluate, history, tmp_path, records):
    outputs = ["--plot", tmp_path / "recall.svg", "--misses", tmp_path / "misses.jsonl"]
    report = json.loads(evaluate("custom", history, "--max-tokens", 4000, "--max-tokens", 5, "--json", *outputs).stdout)
    assert "evidence_recall" not in report
    assert [(budget["max_tokens"], budget["evidence_recall"]) for budget in report["budgets"]] == [(5, 0), (4000, 100)]
    assert [(miss["max_tokens"], miss["missed"][0]["id"]) for miss in records("misses.jsonl")] == [
        (5, "cat"),
        (5, "city"),
        (5, "book"),
    ]
    assert "evidence recall (%)" in (tmp_path / "recall.svg").read_text()


def test_each_score_stands_beside_that_of_the_wrong_query(evaluate, history):
    report = json.loads(evaluate("custom", history, "--keep", 1, "--json").stdout)
    assert (report["evidence_recall"], report["wrong_query"]["evidence_recall"]) == (100, 0)
    assert "with the wrong query" in evaluate("custom", history, "--keep", 1).stdout


def test_the_table_shows_kinds_as_plain_text(evaluate, history):
    history.write_text(history.read_text().replace('"pets"', r'"\u001b]0;x [red]$\\oops$"'))
    table = evaluate("custom", history, "--max-tokens", 4000).stdout
    assert r"?]0;x [red]$\oops$" in table
    assert "evidence by the assistant" in table
    assert "100.0 (100 to 100)" in table


def test_squad_shows_how_often_the_right_passage_came_first(evaluate, write):
    def paragraph(context, question):
        return {"context": context, "qas": [{"question": question, "answers": [{"text": "", "answer_start": 0}]}]}

    paragraphs = [
        paragraph("Bees make honey from nectar.", "What do bees make?"),
        paragraph("Volcanoes are fed by magma.", "What do bees make honey from?"),
    ]
    table = evaluate("squad", write({"data": [{"paragraphs": paragraphs}]}), "--max-tokens", 500).stdout
    assert "right passage first 50.0" in " ".join(table.split())


def test_the_paper_preset_can_be_scored_by_its_number_of_windows(evaluate, history):
    command = ["custom", history, "--preset", "paper", "--keep", 4, "--keep", 1]
    one, four = json.loads(evaluate(*command, "--json").stdout)["budgets"]
    assert (one["keep"], four["keep"], four["max_tokens"]) == (1, 4, None)
    assert one["mean_tokens"] < four["mean_tokens"] / 2
    with pytest.raises(InputError, match="either --max-tokens or --keep"):
        evaluate(*command, "--max-tokens", 100)


def test_ablations_change_one_thing_at_a_time(evaluate, history):
    report = json.loads(evaluate("ablations", "custom", history, "--limit", 2, "--json").stdout)
    rows = {row["method"]: row for row in report["ablations"]}
    assert {"paper: no reranker", "paper: windows of 128, overlap 32", "paper: windows of 256, overlap 0"} < set(rows)
    assert {f"default: without {signal}" for signal in Preset.named("default").signals} < set(rows)
    assert rows["paper: one window"]["mean_tokens"] < rows["paper"]["mean_tokens"] / 3
    for name, row in rows.items():
        base = rows[name.split(":")[0]]
        assert row["change"] == (None if row is base else row["evidence_recall"] - base["evidence_recall"])


@pytest.mark.parametrize(
    ("option", "name", "cause"),
    [
        ("--misses", "history.json", "the file being read"),
        ("--misses", "nowhere/misses.jsonl", "Cannot write"),
        ("--plot", "recall.txt", r"\.png"),
    ],
)
def test_a_bad_output_path_is_refused_before_the_run(evaluate, history, tmp_path, option, name, cause):
    before = history.read_bytes()
    with pytest.raises(InputError, match=cause):
        evaluate("custom", history, option, tmp_path / name)
    assert history.read_bytes() == before


def test_questions_without_evidence_are_counted(evaluate, history):
    history.write_text(history.read_text().replace('["cat"]', "[]"))
    result = evaluate("custom", history, "--json")
    assert json.loads(result.stdout)["questions"] == 2
    assert "no evidence: 1" in result.stderr


def test_the_commands_load_nothing_heavy_until_they_run():
    code = "import sys, rawrag.cli.evaluate; print({'numpy', 'openai', 'matplotlib', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
