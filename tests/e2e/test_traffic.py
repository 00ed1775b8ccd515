"""The user's own prompts, traces, conversations and agent tasks, as they reach the server."""

import json
from datetime import datetime

import pytest
from servers import relay

from scripts.harness import simulator


@pytest.fixture
def watched(fast):
    """An address, and the bodies of the measured requests that were sent to it."""
    seen = []
    with relay(fast, seen) as address:
        yield address, lambda: [body for _, body in seen if body["max_tokens"] > 1]


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def test_prompts_go_unchanged_and_each_before_any_repeats(tokenpace, watched):
    address, sent = watched
    prompts = ["Où est la gare?", 'Two\nlines; and "quotes"', "Third"]
    rows = (
        'sep=;\r\nID; Prompt \r\n1;Où est la gare?\r\n\r\n2;"Two\nlines; and ""quotes"""\r\n3;Third'
    )
    (tokenpace.folder / "p.txt").write_bytes(rows.encode("utf-16"))
    done = tokenpace(f"bench {address} --prompts p.txt --requests 5 --output-tokens 2 --json")
    assert [body["messages"] for body in sent()] == [
        [{"role": "user", "content": prompt}] for prompt in prompts + prompts[:2]
    ]
    assert "prompts_reused" in done.warnings
    assert b"la gare" not in b"".join(p.read_bytes() for p in tokenpace.folder.glob("runs.db*"))


def test_prompts_that_an_earlier_run_left_in_the_cache_are_warned_of(tokenpace, fast):
    (tokenpace.folder / "p.txt").write_text("".join(f"{n} {'word ' * 200}\n" for n in range(5)))
    bench = f"bench {fast} --prompts p.txt --output-tokens 2 --json"
    assert ["already_cached" in tokenpace(bench).warnings for _ in range(2)] == [False, True]


@pytest.mark.parametrize(
    ("text", "contents"),
    [
        ("system_prompt,prompt\nBe brief.,Hi\n", ["Be brief.", "Hi"]),
        ("Prompts\nHi\n", ["Hi"]),
        ("| id | prompt |\n|---|:--|\n| 1 | Hi |\n", ["Hi"]),
        ('{"instruction": "Who?", "context": "Ann."}', ["Who?\n\nAnn."]),
        ('{"question": "Which?", "choices": ["x", "y"]}', ["Which?\nA. x\nB. y"]),
    ],
)
def test_no_part_of_a_prompt_is_lost_and_no_heading_is_sent(tokenpace, watched, text, contents):
    address, sent = watched
    (tokenpace.folder / "p.csv").write_text(text)
    tokenpace(f"bench {address} --prompts p.csv --output-tokens 2")
    assert [[message["content"] for message in body["messages"]] for body in sent()] == [contents]


@pytest.mark.parametrize(
    ("flag", "text", "cause"),
    [
        ("--prompts", '"What, now?"\n"one\ntwo"\n', "f.csv:1: no column"),
        ("--trace", "timestamp,input_length,output_length\n1700000000,9,9\n", "f.csv:2: the time"),
    ],
)
def test_what_could_be_misread_is_refused(tokenpace, flag, text, cause):
    (tokenpace.folder / "f.csv").write_text(text)
    assert cause in tokenpace(f"bench sim/fast {flag} f.csv", status=2).err


def test_prompts_may_come_down_a_pipe(tokenpace, watched):
    address, sent = watched
    process = tokenpace.start(f"bench {address} --prompts /dev/stdin --output-tokens 2", stdin=-1)
    process.communicate("one\ntwo\n", timeout=300)
    assert [body["messages"][0]["content"] for body in sent()] == ["one", "two"]


@pytest.mark.parametrize(
    ("flag", "good", "bad"),
    [
        ("--prompts", {"prompt": "Hello"}, '{"prompt": "cut'),
        ("--trace", {"timestamp": 0, "input_length": 9, "output_length": 2}, '{"timestamp": 1}'),
    ],
)
def test_a_fault_in_the_last_row_is_found_before_anything_is_sent(tokenpace, fast, flag, good, bad):
    (tokenpace.folder / "rows.jsonl").write_text((json.dumps(good) + "\n") * 30_000 + bad)
    seen = []
    with relay(fast, seen) as address:
        done = tokenpace(f"bench {address} {flag} rows.jsonl", status=2)
    assert ("rows.jsonl:30001:" in done.err, seen) == (True, [])


def test_a_trace_keeps_its_times_lengths_and_shared_prefixes(tokenpace, fast):
    names = ("timestamp", "input_length", "output_length", "hash_ids")
    rows = [
        (0, 700, 9, [8, 9]),
        (10_000, 1500, 2, [0, 1, 2]),
        (14_000, 1200, 3, [0, 1, 3]),
        (18_000, 600, 4, [4, 5]),
        (60_000, 700, 9, [8, 9]),
    ]
    write_lines(tokenpace.folder / "t.jsonl", [dict(zip(names, row, strict=True)) for row in rows])
    for _ in range(2):
        tokenpace(f"bench {fast} --trace t.jsonl --window 5s..30s --speed 8")
        records = tokenpace.records()
        times = [datetime.fromisoformat(record["scheduled_at"]).timestamp() for record in records]
        assert [time - times[0] for time in times] == pytest.approx([0, 0.5, 1], abs=1e-4)
        assert [r["input_tokens"] for r in records] == pytest.approx([1500, 1200, 600], rel=0.02)
        assert [r["output_tokens"] for r in records] == [2, 3, 4]
        assert [r["cached_tokens"] for r in records] == pytest.approx([0, 1024, 0], abs=32)


def test_a_length_with_an_exponent_is_not_taken_for_grouped_digits(tokenpace, fast):
    (tokenpace.folder / "t.csv").write_text(
        "timestamp_s,input_tokens,output_tokens\n0,1.374E+03,2\n"
    )
    tokenpace(f"bench {fast} --trace t.csv")
    assert tokenpace.records()[0]["asked_input_tokens"] == 1374


def test_a_runs_own_records_replay_as_a_trace(tokenpace, fast):
    lengths = "--input-tokens 100..400 --output-tokens 2..5"
    tokenpace(f"bench {fast} --rate 100 --requests 10 {lengths} --records r.csv")
    before = [record["output_tokens"] for record in tokenpace.records()]
    tokenpace(f"bench {fast} --trace r.csv")
    assert [record["output_tokens"] for record in tokenpace.records()] == before


def test_a_conversation_carries_the_real_replies_and_pauses_to_think(tokenpace, watched):
    address, sent = watched
    turns = [("human", "First"), ("gpt", "Recorded"), ("human", "Second"), ("gpt", "Recorded")]
    talk = [{"id": "a", "conversations": [{"from": who, "value": said} for who, said in turns]}]
    (tokenpace.folder / "talk.json").write_text(json.dumps(talk))
    tokenpace(f"bench {address} --prompts talk.json --think-time 300ms --output-tokens 3")
    first, reply, second = (message["content"] for message in sent()[1]["messages"])
    assert (first, len(reply.split()), second) == ("First", 3, "Second")
    starts = [datetime.fromisoformat(record["started_at"]) for record in tokenpace.records()]
    assert (starts[1] - starts[0]).total_seconds() > 0.3


def test_a_task_is_measured_whole_as_its_context_grows(tokenpace):
    with simulator("--base-delay", "300ms", "--tpot", "1ms") as url:
        flags = "--steps 4 --tool-time 50ms --tasks 6 --concurrency 2 --output-tokens 3 --json"
        done = tokenpace(f"bench {url} {flags} --budget task=100ms", status=1)
    assert (done.result["requests"], done.result["task_ms"]["n"]) == (24, 6)
    records = tokenpace.records()
    for task in {record["task"] for record in records}:
        steps = [record for record in records if record["task"] == task]
        inputs = [step["input_tokens"] for step in steps]
        assert inputs == sorted(set(inputs))
        assert [step["cache"] for step in steps] == ["miss", "hit", "hit", "hit"]
        assert steps[-1]["task_ms"] >= sum(step["total_ms"] for step in steps) + 3 * 50 - 0.1
