"""The tasks of a gateway's traffic: one verdict for each, and tools by name."""

import json

import pytest

from scripts.harness import simulator

TOOL = {"name": "get_weather", "description": "Weather", "parameters": {"type": "object"}}


def trace(number):
    return {"traceparent": f"00-{number:032x}-0123456789abcdef-01"}


def report(tokenpace, flags):
    """Whatever the verdict is."""
    return json.loads(tokenpace.start(f"report {flags} --json").communicate()[0])


@pytest.mark.parametrize(
    "api", ["openai-chat", "openai-responses", "anthropic", "gemini", "ollama"]
)
def test_the_time_after_a_tool_call_has_the_tools_name(tokenpace, serve, api):
    with simulator("--base-delay", "1ms", "--tpot", "1ms") as url:
        gateway = serve(
            config=f"""
            [targets.t]
            url = "{url}"
            api = "{api}"
            only_api = true
            model = "sim/fast"
            [routes.m]
            targets = ["t"]
            """
        )
        gateway.chat(
            headers=trace(1), max_tokens=20, tools=[{"type": "function", "function": TOOL}]
        )
        gateway.chat(headers=trace(1), max_tokens=20)
        records = gateway.stop()
    assert [record["tools"] for record in records] == ["get_weather", None]
    [task] = report(tokenpace, "")["tasks"]
    assert [(stage["kind"], stage["name"]) for stage in task["stages"]] == [
        ("model", "t"),
        ("tool", "get_weather"),
        ("model", "t"),
    ]


def test_a_task_over_two_routes_gets_one_verdict(tokenpace, serve, upstream):
    gateway = serve(
        config=f"""
        [routes.m]
        targets = ["{upstream().address}"]
        [routes.n]
        targets = ["{upstream().address}"]
        """
    )
    for number in range(1, 101):
        tags = {"x-tokenpace-tags": f"team={number % 2}"}
        for model in ("m", "n") if number % 3 else ("n", "m"):
            gateway.chat(model=model, headers=trace(number) | tags)
    gateway.stop()

    done = tokenpace("report --budget task=1h --json")
    [tasks] = [result for result in done.json["results"] if result["verdict"]]
    assert (tasks["conditions"]["target"], tasks["requests"]) == ("(tasks)", 100)
    assert sum(tasks["stages_ms"].values()) == pytest.approx(tasks["task_ms"]["mean"], abs=0.01)
    text = " ".join(tokenpace("report --budget task=1h").out.split())
    assert "100 of 100 tasks were done within 60 min" in text

    for flags, counts in (("--by team", [50, 50]), ("--where route=n", [100])):
        results = report(tokenpace, f"last {flags} --budget task=1h")["results"]
        assert [result["requests"] for result in results if result["verdict"]] == counts


def test_traffic_with_no_task_cannot_pass_a_budget_on_tasks(tokenpace, serve, upstream):
    gateway = serve(upstream().address)
    for number in range(100):
        gateway.ask(f"question {number}")
    gateway.stop()
    for flags in ("", "--by route"):
        done = tokenpace(f"report last {flags} --budget task=1h,total=1h", status=3)
        assert "Send one traceparent header" in done.err
