"""`compare` on runs of traces, and on slices of one."""

import json
import random

import pytest
from made_up_traces import chat, request, span, tool, trace, write_traces


def tasks(count, seed, search=300, tail=0, step="search", first=0, every=1):
    """One search in ten takes `tail` longer."""
    noise = random.Random(seed)
    made = []
    for n in range(count):
        found = search + noise.uniform(0, 20) + (tail if n % 10 == 3 else 0)
        reply = 600 + noise.uniform(0, 20)
        root = span("answer", 0, found + reply, tool(step, 0, found), chat(found, reply))
        made.append(trace(first + n * every, root))
    return made


@pytest.fixture
def compare(tokenpace, tmp_path):
    def run(before, after, status, flags=""):
        files = [
            write_traces(tmp_path / f"{n}.jsonl", own) for n, own in enumerate((before, after))
        ]
        return tokenpace(f"compare {' '.join(files)} {flags} --json", status=status).json

    return run


def test_it_names_the_stage_that_got_slower(compare):
    found = compare(tasks(120, 1), tasks(120, 2, search=800), 1)
    assert (found["slower_stage"], found["tail_slower_stage"]) == ("search", "search")
    assert [pair["after"]["conditions"]["api"] for pair in found["pairs"]] == ["task"]
    assert [stage["stage"] for stage in found["stages"] if stage["mean"]["slower"]] == ["search"]
    assert '"search" rose from 31' in found["sentence"]


def test_it_names_the_stage_that_slowed_the_tail(compare):
    found = compare(tasks(200, 1), tasks(200, 2, tail=3000), 1)
    assert found["tail_slower_stage"] == "search"


def test_it_blames_no_stage_for_noise_and_a_rare_kind_decides_nothing(compare):
    rare = [[trace(900 + n, span("admin", 0, ms + n)) for n in range(3)] for ms in (10, 30)]
    found = compare(tasks(150, 1) + rare[0], tasks(150, 2) + rare[1], 0)
    assert (found["verdict"], found["slower_stage"]) == ("same", None)
    assert {pair["label"]: pair["too_few"] for pair in found["pairs"]} == {
        "answer": False,
        "admin": True,
    }


def test_it_names_stages_that_are_new_and_gone(compare):
    found = compare(tasks(150, 1), tasks(150, 2, step="lookup"), 0)
    assert 'New stages: "lookup". Stages that are gone: "search".' in found["sentence"]
    assert found["slower_stage"] is None


@pytest.mark.parametrize("name", ["search", "elsewhere"])
def test_unfinished_tasks_do_not_make_a_side_look_faster(compare, name):
    before = tasks(200, 1, tail=3000)
    quick = tasks(180, 2)
    lost = [trace(500 + n, span("answer", 0, 6000, span(name, 0, 5000)))[:-1] for n in range(20)]
    assert not compare(before, quick, 0)["regression"]
    found = compare(before, quick + lost, 3)
    assert found["after"]["unfinished"] == 20
    assert "had not finished" in found["sentence"]


def test_a_metric_of_calls_compares_the_models(compare):
    found = compare(tasks(150, 1), tasks(150, 2, search=800), 0, "--metric total.p50")
    assert found["after"]["conditions"]["target"] == "m"


@pytest.mark.parametrize(("second_from", "status"), [(1, 1), (1000, 3)])
def test_two_releases_are_allowed_drift_unless_they_ran_together(
    tokenpace, tmp_path, second_from, status
):
    releases = {"1": tasks(150, 1, every=2), "2": tasks(150, 2, 400, first=second_from, every=2)}
    file = tmp_path / "both.jsonl"
    file.write_text(
        "".join(
            json.dumps(request(spans, {"service.version": release})) + "\n"
            for release, batches in releases.items()
            for spans in batches
        )
    )
    found = tokenpace(f"compare {file}:release=1 {file}:release=2 --json", status=status).json
    assert (found["before"]["requests"], found["after"]["where"]) == (150, "release=2")
    assert found["slower_stage"] == ("search" if status == 1 else None)
    assert (
        "nothing to compare"
        in tokenpace(f"compare {file}:release=1 {file}:release=3", status=2).err
    )
    assert "cannot be chosen by" in tokenpace(f"compare {file}:status=ok {file}", status=2).err


def test_a_renamed_kind_is_not_passed_over(compare):
    def of_kind(name, ms):
        return [trace(n, span(name, 0, ms, chat(0, ms))) for n in range(500, 560)]

    before = tasks(120, 1) + of_kind("summarise", 1000)
    found = compare(before, tasks(120, 2) + of_kind("summarize", 6000), 3, "--drift 0")
    assert "each side has a kind that the other lacks" in found["sentence"]
    assert compare(before, tasks(120, 2), 0, "--drift 0")["verdict"] == "same"
