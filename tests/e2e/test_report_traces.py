"""Budgets and `report` on a run of traces."""

import csv
import io
import json

import pytest
from made_up_traces import chat, request, span, tool, trace


def answer(ms=900, attributes=None, **call):
    return span(
        "answer", 0, ms, tool("search", 0, ms - 600), chat(ms - 600, 600, **call),
        attributes=attributes,
    )  # fmt: skip


def unfinished(number, ms=200, name="elsewhere"):
    """Its root has not come."""
    return trace(number, span("answer", 0, ms + 1, span(name, 0, ms)))[:-1]


@pytest.fixture
def traces(tmp_path):
    def write(*groups, name="traces.jsonl"):
        """Each group is a list of traces, or that and the attributes of their resource."""
        lines = []
        for group in groups:
            batches, resource = group if isinstance(group, tuple) else (group, None)
            lines += [json.dumps(request(spans, resource)) + "\n" for spans in batches]
        (tmp_path / name).write_text("".join(lines))
        return str(tmp_path / name)

    return write


def answers(count, first=0, **how):
    return [trace(first + 2 * n, answer(**how)) for n in range(count)]


def verdicts(done):
    return {each["conditions"]["target"]: each["verdict"] for each in done.json["results"]}


def words(text):
    return " ".join(text.split())


def test_task_clauses_judge_tasks_and_the_others_judge_calls(tokenpace, traces):
    file = traces(answers(150))
    assert verdicts(tokenpace(f"report {file} --budget task=1s --json")) == {
        "answer": "pass",
        "m": None,
    }
    done = tokenpace(f"report {file} --budget task=1s,total=500ms --json", status=1)
    assert verdicts(done) == {"answer": "pass", "m": "fail"}
    assert [each["conditions"]["budget"] for each in done.json["results"]] == [
        "task=1s",
        "total=500ms",
    ]
    assert done.json["results"][1]["output_tokens"]["p50"] == 20


def test_a_clause_that_nothing_answers_never_passes(tokenpace, traces):
    failing = [trace(200 * n + 1, answer(failed=True)) for n in range(3)]
    file = traces(answers(400), failing)
    for clause, said in (
        ("ttft=1s", "the spans do not give the figure"),
        ("ttfo=1s", "the spans do not give the figure"),
        ("tps=10", "No span has the figure"),
    ):
        done = tokenpace(f"report {file} --budget task=1s,{clause}", status=3)
        assert said in words(done.out)
        assert "--" not in done.err
    assert "only model calls" in words(tokenpace(f"report {file}:m --budget task=1s", status=3).out)
    bare = traces([trace(n, span("answer", 0, 10)) for n in range(150)], name="bare.jsonl")
    done = tokenpace(f"report {bare} --budget task=1s,total=1s --json", status=3)
    assert [warning["code"] for warning in done.json["warnings"]] == ["no_calls"]


def test_calls_that_were_retried_do_not_hold_back_tasks_that_met_the_budget(tokenpace, traces):
    retried = span("answer", 0, 900, chat(0, 100, failed=True), chat(200, 700))
    tokenpace(f"report {traces([trace(n, retried) for n in range(150)])} --budget task=1s")


@pytest.mark.parametrize("name", ["search", "elsewhere"])
@pytest.mark.parametrize(
    ("count", "ms", "status"), [(3, 200, 0), (3, 5000, 0), (40, 200, 3), (80, 5000, 1)]
)
def test_unfinished_tasks_stand_against_a_pass(tokenpace, traces, name, count, ms, status):
    file = traces(answers(400), [unfinished(10 * n + 1, ms, name) for n in range(count)])
    done = tokenpace(f"report {file} --budget task=1s --json", status=status)
    main = done.json["results"][0]
    assert (main["task_ms"]["n"], main["task_ms"]["min"], main["cancelled"]) == (400, 900, 0)
    assert main["stages_ms"] == {"search": 300, "chat m": 600}
    assert sum(each["unfinished"] for each in done.json["results"]) == count


def test_a_filter_does_not_hide_tasks_that_are_too_unfinished_to_test(tokenpace, traces):
    lost = [unfinished(1000 + n) for n in range(40)]
    file = traces(answers(200, attributes={"tier": "pro"}), lost)
    for condition in ("kind=answer", "tier=pro"):
        done = tokenpace(f"report {file} --where {condition} --budget task=1s", status=3)
        assert "left out 40 unfinished tasks" in words(done.err)


def test_a_rare_kind_is_named_and_does_not_bury_the_verdict(tokenpace, traces):
    rare = [trace(900 + n, span("admin", 0, ms)) for n, ms in enumerate((10, 20, 4000))]
    said = words(tokenpace(f"report {traces(rare, answers(300))} --budget task=1s").out)
    assert 'PASS "answer" meets every clause' in said
    assert '"admin" (3 tasks, of which 1 missed)' in said
    assert "302 of 303 tasks" in said
    assert said.index("answer, by stage") < said.index("Model calls")


def test_groups_keep_tasks_and_calls_apart(tokenpace, traces):
    file = traces(
        (answers(150), {"service.version": "1"}),
        (answers(150, first=400, ms=1500), {"service.version": "2"}),
        ([trace(900, span("admin", 0, 700, chat(0, 600)))], {"service.version": "1"}),
    )

    def groups(flags, status=0):
        results = tokenpace(f"report {file} {flags} --json", status=status).json["results"]
        return [
            (*each["slice"].values(), each["conditions"]["api"], each["requests"], each["verdict"])
            for each in results
        ]

    assert groups("--by release --budget task=1s", status=1) == [
        ("1", "task", 151, "pass"),
        ("2", "task", 150, "fail"),
        ("1", "openai-chat", 151, None),
        ("2", "openai-chat", 150, None),
    ]
    assert groups("--by service --where kind=admin") == [
        ("app", "task", 1, None),
        ("app", "openai-chat", 1, None),
    ]


def test_every_format_shows_tasks_with_their_stages(tokenpace, traces):
    file = traces(answers(20), [unfinished(100, name="search")])
    markdown = tokenpace(f"report {file} --markdown").out
    assert "| search | 300 ms | 33% |" in markdown
    assert "A dash is a figure that the spans do not give" in markdown
    task, call = csv.DictReader(io.StringIO(tokenpace(f"report {file} --csv").out))
    assert (task["api"], task["unfinished"], call["ttft_ms_p50"]) == ("task", "1", "")
    assert json.loads(task["stages_ms"]) == {"search": 300, "chat m": 600}


def test_an_export_keeps_a_run_of_traces_whole(tokenpace, traces, tmp_path):
    file = traces(
        (answers(20), {"service.version": "1"}), [unfinished(1), unfinished(3, 9, "search")]
    )

    def results(name):
        found = tokenpace(f"report {name} --by kind,release --budget task=1s --json", status=3)
        return found.json["results"]

    for export in (tmp_path / "out.jsonl", tmp_path / "out.csv"):
        tokenpace(f"runs export {file} --records {export}")
        assert results(export) == results(file)
    tokenpace(f"runs import {tmp_path / 'out.jsonl'}")
    assert results("last") == results(file)
    [run] = tokenpace("runs --json").json["runs"]
    assert (run["requests"], run["tasks"]) == (20, 22)
    assert "22 tasks" in tokenpace("runs").out
