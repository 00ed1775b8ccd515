"""bench --trace on tasks: their order, overlap, lengths and pauses."""

import json
from datetime import datetime
from statistics import median

import pytest
from made_up_traces import EPOCH_MS, chat, span, tool, trace, write_traces

from scripts.harness import simulator


def steady(delay, tpot="1ms", *more):
    return simulator(
        *("--base-delay", delay, "--tpot", tpot, "--prefill", "0", "--jitter", "0"),
        *("--batch-slowdown", "0", *more),
    )


def agent(**more):
    calls = [chat(400, ms, tokens=(200, n), name=f"part {n}") for ms, n in ((100, 3), (200, 4))]
    plan = chat(50, 100, tokens=(100, 2), name="plan")
    return span("agent", 0, 630, plan, tool("search", 150, 250), *calls, **more)


def write_tasks(tokenpace, roots, every_ms=10):
    traces = [trace(n, root, at=EPOCH_MS + n * every_ms) for n, root in enumerate(roots)]
    write_traces(tokenpace.folder / "t.jsonl", traces)


def seconds(record):
    return datetime.fromisoformat(record["scheduled_at"]).timestamp()


def test_a_replay_keeps_a_tasks_time_and_a_slower_model_moves_only_its_part(tokenpace):
    def times():
        return median(r["task_ms"] for r in tokenpace.records() if r["task_ms"])

    with steady("300ms", "10ms") as same, steady("600ms", "20ms") as slow:
        words = "--steps 2 --tool-time 500ms --tasks 5 --concurrency 5 --output-tokens 5"
        tokenpace(f"bench {same} {words} --no-tools")
        original, run = times(), tokenpace.records()[0]["run"]
        tokenpace(f"bench {same} --trace {run}")
        assert times() == pytest.approx(original, rel=0.05)
        tokenpace(f"bench {slow} --trace {run}")
        assert times() == pytest.approx(2 * (original - 500) + 500, rel=0.05)


def test_calls_keep_their_order_overlap_lengths_and_pauses_at_any_speed(tokenpace, fast):
    write_tasks(tokenpace, [agent(), agent()], every_ms=2000)
    result = tokenpace(f"bench {fast} --trace t.jsonl --speed 4 --json").result
    assert (result["requests"], result["task_ms"]["n"]) == (6, 2)
    records = sorted(tokenpace.records(), key=lambda r: (r["task"], r["step"]))
    assert [r["output_tokens"] for r in records] == [2, 3, 4] * 2
    assert [r["input_tokens"] for r in records] == pytest.approx([100, 200, 200] * 2, rel=0.05)
    assert seconds(records[3]) - seconds(records[0]) == pytest.approx(0.5, abs=1e-4)
    assert seconds(records[1]) == seconds(records[2]) > seconds(records[0]) + 0.25

    (last,) = [r for r in records[:3] if r["task_ms"]]
    plan, search, short, long = json.loads(last["stages"])
    assert (plan["name"], plan["start_ms"], plan["ms"]) == ("plan", 50, records[0]["total_ms"])
    assert (search["start_ms"], search["ms"]) == pytest.approx((50 + plan["ms"], 250))
    assert short["start_ms"] == long["start_ms"] == pytest.approx(300 + plan["ms"])
    assert last["task_ms"] == pytest.approx(330 + plan["ms"] + max(short["ms"], long["ms"]))


def test_tasks_are_judged_on_task_clauses_and_calls_on_the_others(tokenpace, quick):
    write_tasks(tokenpace, [agent()] * 12)
    words = f"bench {quick} --trace t.jsonl --json --budget task=500ms,ttft=60s"
    clauses = tokenpace(words, status=1).result["clauses"]
    counts = {clause["metric"]: (clause["requests"], clause["misses"]) for clause in clauses}
    assert (counts["task"], counts["ttft"]) == ((12, 12), (36, 0))


def test_a_task_that_was_cut_short_is_a_load_and_has_no_time(tokenpace, fast):
    traces = [trace(n, agent(failed=n == 1), at=EPOCH_MS + n) for n in range(3)]
    write_traces(tokenpace.folder / "t.jsonl", [traces[0], traces[1], traces[2][:-1]])
    result = tokenpace(f"bench {fast} --trace t.jsonl --json").result
    assert (result["requests"], result["task_ms"]["n"]) == (9, 1)
    assert sum(bool(record["untimed"]) for record in tokenpace.records()) == 2


def test_a_root_that_is_the_call_is_replayed_and_an_embedding_is_a_pause(tokenpace, fast):
    embed = chat(0, 200, name="embed", attributes={"gen_ai.operation.name": "embeddings"})
    write_tasks(
        tokenpace, [chat(0, 900, tokens=(80, 3)), span("rag", 0, 300, embed, chat(200, 100))]
    )
    tokenpace(f"bench {fast} --trace t.jsonl")
    alone, rag = tokenpace.records()
    assert alone["task_ms"] == pytest.approx(alone["total_ms"])
    assert rag["task_ms"] == pytest.approx(200 + rag["total_ms"])


def test_unknown_lengths_must_be_given(tokenpace, fast):
    write_tasks(tokenpace, [span("a", 0, 100, chat(0, 100, tokens=(None, None)))])
    assert "lacks the token counts" in tokenpace(f"bench {fast} --trace t.jsonl", status=2).err
    tokenpace(f"bench {fast} --trace t.jsonl --input-tokens 90 --output-tokens 3")
    (record,) = tokenpace.records()
    assert (record["asked_input_tokens"], record["output_tokens"]) == (90, 3)


def test_a_failed_call_ends_what_waits_for_it(tokenpace):
    write_tasks(tokenpace, [agent()] * 20)
    with steady("10ms", "1ms", "--fault", "truncate=30%") as url:
        tokenpace(f"bench {url} --trace t.jsonl --concurrency 10")
    tasks = {}
    for record in tokenpace.records():
        tasks.setdefault(record["task"], []).append(record)
    assert len(tasks) == 20
    for first, *later in tasks.values():
        assert len(later) == (2 if first["status"] == "ok" else 0)
        whole = all(record["status"] == "ok" for record in (first, *later))
        assert any(record["task_ms"] for record in later) == whole


def test_the_estimate_and_the_limit_on_cost_cover_every_call(tokenpace, fast):
    write_tasks(tokenpace, [agent()] * 20)
    words = f"bench {fast} --trace t.jsonl --price 1000,1000"
    (estimate,) = tokenpace(f"{words} --dry-run --json").json["estimates"]
    assert estimate["requests"] == 60
    assert estimate["cost_usd"] == pytest.approx(20 * 0.509, rel=0.05)
    result = tokenpace(f"{words} --max-cost 5 --yes --json").result
    assert 0 < result["cost_usd"] <= 5
    assert result["requests"] < 60


def test_a_gateways_tasks_replay_with_its_lone_calls(tokenpace, serve, fast):
    gateway = serve(fast)
    for number in (1, 1, 2):
        gateway.chat("sim/fast", headers={"traceparent": f"00-{number:032x}-{1:016x}-01"})
    tokenpace.wait_for_records(3)
    result = tokenpace(f"bench {fast} --trace last --json").result
    assert (result["requests"], result["task_ms"]["n"]) == (3, 1)


@pytest.mark.parametrize("of_tasks", [True, False])
def test_capacity_finds_the_highest_speed_that_passes(tokenpace, of_tasks):
    if of_tasks:
        write_tasks(tokenpace, [chat(0, 9, tokens=(50, 2))] * 60, every_ms=10)
    else:
        rows = [{"timestamp_ms": 10 * n, "input_tokens": 50, "output_tokens": 2} for n in range(60)]
        (tokenpace.folder / "t.jsonl").write_text("\n".join(map(json.dumps, rows)))
    budget = "task=30s" if of_tasks else "total=30s"
    with steady("300ms", "1ms", "--slots", "64") as url:
        words = f"bench {url} --trace t.jsonl --capacity --up-to 2 --budget {budget} --json"
        found = tokenpace(words).json
    assert [result["conditions"]["speed"] for result in found["results"]] == [1, 2, 2]
    capacity = found["capacity"]
    assert (capacity["mode"], capacity["passed"], capacity["confirmed"]) == ("speed", 2, True)
