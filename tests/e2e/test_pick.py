"""pick, on simulated models and on stand-ins that know some sums."""

import contextlib
import json
import re
import tomllib

import pytest
from servers import STREAM_HEAD, answering, event

from scripts.harness import simulator

SMALL = "--input-tokens 50 --output-tokens 2"


def saying(speak, heard):
    def chat(_, request):
        text = request["messages"][-1]["content"]
        heard.append(text)
        usage = json.dumps({"usage": {"prompt_tokens": 50, "completion_tokens": 2}}).encode()
        return STREAM_HEAD + event(content=speak(text)) + b"data: %b\n\ndata: [DONE]\n\n" % usage

    return answering(chat)


@pytest.fixture
def pupils(tokenpace):
    """What each target heard: `dear` and `cheap` add well, and `free` does not."""
    heard = {"dear": [], "cheap": [], "free": []}

    def add(text):
        return f"It is {sum(map(int, re.findall('[0-9]+', text)))}."

    with contextlib.ExitStack() as stack:
        config = ""
        for name, speak, price in (("dear", add, 9), ("cheap", add, 1), ("free", lambda _: "0", 0)):
            address = stack.enter_context(saying(speak, heard[name]))
            config += f'[targets.{name}]\nurl = "http://{address}"\n'
            config += f"price = {{ input = {price}, output = {price} }}\n"
        (tokenpace.folder / "tokenpace.toml").write_text(config)
        rows = "".join(f"{n} plus 7?,{n + 7}\n" for n in range(40))
        (tokenpace.folder / "sums.csv").write_text(f"prompt,expected\n{rows}")
        yield heard


def names(done, group):
    return [each["target"] for each in done.json[group]]


def test_the_cheapest_that_is_good_enough_wins_and_the_store_repeats_it(tokenpace, pupils):
    rule = "--min-quality 0.8 --json"
    done = tokenpace(f"pick dear cheap free {SMALL} --requests 5 --eval sums.csv {rule}")
    assert (done.json["winner"], done.json["rank"]) == ("cheap", "cost")
    assert (names(done, "ranked"), names(done, "excluded")) == (["cheap", "dear"], ["free"])
    assert done.json["ranked"][0]["cost_usd"] == pytest.approx(52e-6)
    assert "0.80 under" in done.json["excluded"][0]["reasons"][0]
    assert tomllib.loads(done.json["routes"])["routes"]["default"]["targets"] == ["cheap"]
    assert tokenpace(f"pick --run last {rule}").json == done.json
    assert tokenpace("pick --run last --json").json["tied"] in (["dear"], ["cheap"])
    assert b"It is" not in b"".join(p.read_bytes() for p in tokenpace.folder.glob("runs.db*"))


def test_a_judge_grades_and_is_paid_for(tokenpace, pupils):
    def rule(text):
        return "CORRECT" if "It is" in text else "Incorrect."

    with saying(rule, []) as judge:
        flags = f"{SMALL} --requests 3 --eval sums.csv --judge {judge} --json"
        done = tokenpace(f"pick free dear {flags}")
        assert "price of" in tokenpace(f"pick free dear {flags} --max-cost 1", status=2).err
    assert [(each["target"], each["quality"]) for each in done.json["ranked"]] == [
        ("dear", 1),
        ("free", 0),
    ]


def test_a_judge_that_cannot_be_read_picks_no_winner(tokenpace, pupils):
    with saying(lambda _: "Hmm.", []) as judge:
        done = tokenpace(
            f"pick dear {SMALL} --requests 1 --eval sums.csv --judge {judge}", status=3
        )
    assert "could be graded" in done.out


def test_a_bad_case_is_found_before_anything_is_spent(tokenpace, pupils):
    with (tokenpace.folder / "sums.csv").open("a") as file:
        file.write("1 plus 1?,\n")
    assert "sums.csv:42: " in tokenpace("pick dear --eval sums.csv", status=2).err
    assert pupils["dear"] == []


def test_nothing_more_is_spent_on_a_candidate_that_is_out(tokenpace, pupils):
    with (tokenpace.folder / "tokenpace.toml").open("a") as file:
        file.write("quality = 0.2\n")
    done = tokenpace(f"pick free {SMALL} --min-quality 0.5 --json", status=1)
    assert (names(done, "excluded"), pupils["free"]) == (["free"], [])

    flags = "--budget ttft=0.001ms --requests 5000 --eval sums.csv --json"
    done = tokenpace(f"pick sim/fast {SMALL} {flags}", status=1)
    [result] = done.json["results"]
    assert result["requests"] < 100


def test_the_budget_drops_and_too_few_requests_leave_undecided(tokenpace, quick):
    with simulator("--base-delay", "3s") as slow:
        flags = f"{SMALL} --budget ttft=2s --concurrency 20 --json"
        done = tokenpace(f"pick {slow} {quick} {flags} --requests 60")
    assert "which misses 2.00 s by" in done.json["excluded"][0]["reasons"][0]
    (tokenpace.folder / "tokenpace.toml").write_text(done.json["routes"])
    tokenpace(f"bench winner {SMALL} --requests 1")
    few = tokenpace(f"pick winner {flags} --requests 20", status=3)
    assert (few.json["winner"], names(few, "undecided")) == (None, ["winner"])


def test_with_steps_the_budget_is_for_a_whole_task(tokenpace, fast):
    flags = "--steps 3 --tool-time 300ms --concurrency 5 --budget total=500ms --json"
    done = tokenpace(f"pick {fast} {SMALL} {flags}", status=1)
    assert done.result["deciding_clause"] == "task.p95<=500ms"


def test_published_figures_need_no_key_and_say_what_they_are(tokenpace):
    assert "UNVERIFIED" in tokenpace("pick --published --budget voice").out
    found = tokenpace("pick --published --budget voice --input-tokens 32k --json", status=1).json
    assert (found["winner"], found["verified"], tokenpace.db.exists()) == (None, False, False)
