"""`explain` on the tasks in traces."""

import pytest
from made_up_traces import chat, span, tool, trace, write_traces


def answer(n, retrieve_ms=600, plan="free"):
    """Every tenth has a tool that fails, and is tried again after a pause."""
    at = retrieve_ms
    tools = [tool("weather", at, 100)]
    if n % 10 == 0:
        tools = [tool("weather", at, 300, failed=True), tool("weather", at + 1000, 100)]
        at += 1000
    steps = [
        span("retrieve", 0, retrieve_ms, span("POST", 5, retrieve_ms - 10)),
        *tools,
        chat(at + 100, 400, first=150),
    ]
    agent = span("agent", 0, at + 500, *steps)
    return trace(n, span("answer", 0, at + 500, agent, attributes={"app.plan": plan}))


def mixed(folder):
    tasks = [answer(n) for n in range(100)] + [answer(n, 100, "pro") for n in range(100, 160)]
    tasks += [trace(n, span("title", 0, 200, chat(0, 200))) for n in range(200, 220)]
    # They take more time than all the rest together.
    tasks += [trace(n, span("GET /health", 0, 900, span("ping", 0, 900))) for n in range(300, 600)]
    tasks += [trace(n, span("GET /ready", 0, 1)) for n in range(600, 610)]
    return write_traces(folder / "spans.jsonl", tasks)


def test_the_kinds_that_call_models_come_first_and_the_rest_are_listed(tokenpace):
    path = mixed(tokenpace.folder)
    found = tokenpace(f"explain --run {path} --json").json
    assert [each["kind"] for each in found["groups"]] == ["answer", "title"]
    assert [each["kind"] for each in found["other_groups"]] == ["GET /health", "GET /ready"]
    assert found["stages_ms"] == pytest.approx(
        {"agent": 70, "retrieve": 412.5, "weather": 130, "chat m": 400}
    )
    assert found["stages_ms"] == found["groups"][0]["stages_ms"] == found["results"][0]["stages_ms"]
    assert sum(found["tail_stages_ms"].values()) == pytest.approx(2100)
    assert found["tail_blamed_stage"] == "agent"
    retries = next(each for each in found["advice"] if each["code"] == "retries")
    assert [retries[key] for key in ("share_of_all", "saved_ms", "tail_saved_ms")] == pytest.approx(
        [0.1, 100, 1000]
    )
    parts = found["stage_parts"][0]["parts_ms"]
    assert (parts["generation"], parts["other"]) == pytest.approx((250, 150))
    assert [parts[key] for key in ("network", "queue", "prefill", "thinking")] == [None] * 4
    assert any("first chunk" in limit for limit in found["limits"])

    chosen = tokenpace("explain --json --run", f"{path}:GET /health").json
    assert (chosen["blamed_stage"], chosen["other_groups"]) == ("ping", [])
    assert "have no stages" in tokenpace("explain --run", f"{path}:GET /ready", status=4).err
    calls = tokenpace(f"explain --run {path}:m --json").json
    assert (calls["mean_ttfo_ms"], calls["parts_ms"]["queue"]) == (pytest.approx(150), None)


def test_tasks_are_grouped_and_filtered_by_an_attribute(tokenpace):
    run = f"explain --run {mixed(tokenpace.folder)}"
    groups = tokenpace(f"{run} --by app.plan --json").json["groups"]
    assert [(each["slice"], each["blamed_stage"]) for each in groups[:2]] == [
        ({"kind": "answer", "app.plan": "free"}, "retrieve"),
        ({"kind": "answer", "app.plan": "pro"}, "chat m"),
    ]
    text = tokenpace(f"{run} --where app.plan=free").out
    assert "600 ms (50%) is in retrieve" in text
    assert "Inside retrieve" in text
    assert "title" not in text
    assert "no task matches" in tokenpace(f"{run} --where app.plan=none", status=2).err


def test_a_tail_that_leaves_out_many_unfinished_tasks_is_null(tokenpace):
    tasks = [answer(n) for n in range(100)] + [answer(n)[:-1] for n in range(100, 110)]
    path = write_traces(tokenpace.folder / "spans.jsonl", tasks)
    # The attribute is on the outermost span, which the unfinished ones lack.
    for flags in ("", "--by app.plan", "--where app.plan=free"):
        found = tokenpace(f"explain --run {path} {flags} --json").json
        assert (found["requests"], found["unfinished"]) == (100, 10)
        assert (found["bias"], found["blamed_stage"]) == ("unfinished_tail", "retrieve")
        for key in ("tail_stages_ms", "tail_ttfo_ms", "tail_blamed_stage"):
            assert found[key] is None
        assert {each["tail_saved_ms"] for each in found["advice"]} == {None}


@pytest.mark.parametrize("words", ["sim/fast --dry-run --by service", "--run last --by hour"])
def test_only_tasks_can_be_grouped(tokenpace, words):
    tokenpace("bench sim/fast --requests 1 --output-tokens 2")
    assert "are for the tasks" in tokenpace(f"explain {words}", status=2).err
