"""The tools and tool messages of `bench --steps`, and the simulator's calls of tools."""

import json

import pytest
from servers import GOOD_STREAM, answering, relay, response

from scripts.engine import post
from scripts.harness import simulator

TASK = "--steps 3 --tasks 1 --warmup 0 --output-tokens 30 --json"
INSTANT = ("--base-delay", "1ms", "--prefill", "0", "--tpot", "0.1ms")
# The list of turns, and what marks a call and a result in it.
SHAPES = {
    "openai-chat": ("messages", '"tool_calls"', '"tool_call_id"'),
    "openai-responses": ("input", '"function_call"', '"function_call_output"'),
    "anthropic": ("messages", '"tool_use"', '"tool_result"'),
    "gemini": ("contents", '"functionCall"', '"functionResponse"'),
    "ollama": ("messages", '"tool_calls"', '"tool_name"'),
}


def run_task(tokenpace, flags):
    seen = []
    with simulator(*INSTANT) as url, relay(url, seen) as address:
        done = tokenpace(f"bench {address} {TASK} {flags}")
    return done, [body for _, body in seen[-3:]]


@pytest.mark.parametrize("api", SHAPES)
def test_steps_are_tool_calls_and_results_on_a_growing_prefix(tokenpace, api):
    done, bodies = run_task(tokenpace, f"--api {api}")
    turns, call, result = SHAPES[api]
    for step, body in enumerate(bodies):
        assert "get_next_task" in json.dumps(body["tools"])
        assert body["tools"] == bodies[0]["tools"]
        assert body[turns] == bodies[-1][turns][: len(body[turns])]
        history = json.dumps(body[turns])
        assert (history.count(call), history.count(result)) == (step, step)
    assert done.result["conditions"]["tool_messages"] is True
    records = tokenpace.records()
    assert [record["output_tokens"] for record in records] == [30] * 3
    assert [record["input_tokens"] for record in records] == pytest.approx([500, 738, 976], abs=15)


@pytest.mark.parametrize("api", ["openai-chat", "anthropic"])
def test_a_warm_cache_holds_all_of_the_step_before(tokenpace, api):
    run_task(tokenpace, f"--api {api} --cache warm")
    first, second, third = tokenpace.records()
    assert second["cached_tokens"] > first["input_tokens"] - 16
    assert third["cached_tokens"] > second["input_tokens"] - 16


@pytest.mark.parametrize(("cache", "kinds"), [("cold", 2), ("warm", 1)])
def test_tasks_share_their_tool_only_when_warm(tokenpace, cache, kinds):
    seen = []
    with simulator(*INSTANT) as url, relay(url, seen) as address:
        tokenpace(f"bench {address} --steps 2 --tasks 2 --output-tokens 3 --cache {cache}")
    assert len({json.dumps(body["tools"]) for _, body in seen[-4:]}) == kinds


@pytest.mark.parametrize("flags", ["--no-tools", "--api openai-completions"])
def test_steps_without_tools(tokenpace, flags):
    done, bodies = run_task(tokenpace, flags)
    assert "get_next_task" not in json.dumps(bodies)
    assert done.result["conditions"]["tool_messages"] is False
    assert "left_out" not in done.warnings
    assert done.result["task_ms"]["n"] == 1


def test_a_prompts_own_tools_are_kept_and_called(tokenpace):
    tools = [{"type": "function", "function": {"name": "weather", "parameters": {}}}]
    row = {"messages": [{"role": "user", "content": "Rain?"}], "tools": tools}
    (tokenpace.folder / "p.jsonl").write_text(json.dumps(row) + "\n")
    _, bodies = run_task(tokenpace, "--prompts p.jsonl")
    _, asks, answers = bodies[1]["messages"]
    [call] = asks["tool_calls"]
    assert bodies[1]["tools"] == tools
    assert (call["function"]["name"], call["id"]) == ("weather", answers["tool_call_id"])


@pytest.mark.parametrize(
    ("status", "refused"), [(400, '"tools"'), (500, '"tools"'), (400, '"tool_call_id"')]
)
def test_a_server_that_refuses_tools_is_measured_without_them(tokenpace, status, refused):
    def chat(_, request):
        if refused in json.dumps(request):
            return response(
                status, {"error": {"message": "needs --jinja"}}, "Connection: close\r\n"
            )
        return GOOD_STREAM

    with answering(chat) as address:
        result = tokenpace(f"bench {address} {TASK}").result
    assert (result["requests"], result["failed"]) == (3, 0)
    assert result["conditions"]["tool_messages"] is False
    [warning] = [each["message"] for each in result["warnings"] if each["code"] == "left_out"]
    assert "needs --jinja" in warning


def test_no_tools_needs_steps(tokenpace):
    assert "--steps" in tokenpace("bench sim/fast --no-tools", status=2).err


@pytest.mark.parametrize(
    ("flags", "expected"), [((), ["a"]), (("--tool-calls", "3"), ["a", "b", "a"])]
)
def test_the_simulator_calls_each_tool_in_turn_after_each_question(flags, expected):
    tools = [{"type": "function", "function": {"name": name}} for name in "ab"]
    messages = []

    def ask(address):
        body = {"messages": messages, "tools": tools}
        messages.append(post(address, "/v1/chat/completions", body)["choices"][0]["message"])
        return messages[-1].get("tool_calls", [None])[0]

    with simulator(*INSTANT, *flags) as url:
        for question in ("First?", "Second?"):
            messages.append({"role": "user", "content": question})
            called = []
            while len(called) < 5 and (call := ask(url.removeprefix("http://"))):
                called.append(call["function"]["name"])
                messages.append({"role": "tool", "tool_call_id": call["id"], "content": "Yes"})
            assert called == expected
