"""Real SDKs and instrumentations send to `collect`, and it must agree with what the agent saw."""

import json
import statistics
import subprocess
import sys
from pathlib import Path

import pytest
from test_collect import Collector

from scripts import engine
from scripts.harness import simulator

HERE = Path(__file__).parent
TASKS = 3
# What each calls the tool and a model call, and whether it times the start of a stream.
TRACINGS = {
    "openinference": ("look_up", "ChatCompletion", True),
    "openllmetry": ("look_up", "openai.chat", True),
    "opentelemetry": ("look_up", "chat sim/fast", False),
    "langfuse": ("look_up", "OpenAI-generation", True),
    "vercel": ("execute_tool look_up", "chat sim/fast", True),
    "vercel_legacy": ("ai.toolCall look_up", "ai.streamText.doStream", True),
}
# Of the question, the passages, the tool's result and the answer.
CONTENT = ["quokkas", "hibernate", "Passage", "wombats", "naïve", "few words"]


@pytest.fixture
def traced(tokenpace, bare_environment):
    """Runs an agent against a simulator with these flags, and gives what the agent printed."""

    def run(command, *flags):
        collector = Collector(tokenpace)
        with simulator("--jitter", "0", *flags) as url:
            env = bare_environment() | {
                "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url,
                "OPENAI_BASE_URL": url.removesuffix("/v1") + "/v1",
                "OPENAI_API_KEY": "made-up",
                "NODE_PATH": str(engine.CACHE / "node-agents" / "node_modules"),
            }
            done = subprocess.run(
                command, env=env, capture_output=True, text=True, timeout=180, check=False
            )
        assert done.returncode == 0, done.stderr
        stored = b"".join(path.read_bytes() for path in tokenpace.folder.glob("runs.db*"))
        assert [word for word in CONTENT if word.encode() in stored] == []
        collector.interrupt()
        return json.loads(done.stdout)

    return run


def agent(tracing, tool_seconds):
    program = [sys.executable, HERE / "traced_agent.py"]
    if tracing.startswith("vercel"):
        program = [engine.CACHE / "nodejs" / "bin" / "node", HERE / "traced_agent.cjs"]
    return [*program, tracing, str(TASKS), str(tool_seconds)]


def slowest_stage(tokenpace):
    stages = tokenpace("explain --run last --json").json["stages_ms"]
    return max(stages.items(), key=lambda stage: stage[1])


def assert_close(what, ours, truth):
    print(f"{what}: {ours:.1f} ms for {truth:.1f} ms, {ours / truth - 1:+.2%}")
    assert ours == pytest.approx(truth, rel=0.05)


@pytest.mark.parametrize("tracing", TRACINGS)
def test_a_slow_tool_is_named_and_each_call_is_counted_once(tokenpace, traced, tracing):
    tool, _, times_streams = TRACINGS[tracing]
    seen = traced(agent(tracing, 1), "--base-delay", "40ms")
    assert "naïve" in seen["answer"]
    records = tokenpace.records()
    tasks = [record for record in records if record["api"] == "task"]
    assert [(task["target"], task["status"]) for task in tasks] == [
        ("answer_question", "ok")
    ] * TASKS

    calls = sorted((r for r in records if r["api"] != "task"), key=lambda r: (r["task"], r["step"]))
    assert [[c["target"], c["input_tokens"], c["output_tokens"]] for c in calls] == seen["calls"]
    assert [call["api"] for call in calls[:3]] == ["openai-embeddings", *["openai-chat"] * 2]
    for whole, streamed in zip(calls[1::3], calls[2::3], strict=True):
        assert whole["ttft_ms"] is None
        assert whole["total_ms"] < 1000, "the tool's time is not the model's"
        assert (streamed["ttft_ms"] is not None) == times_streams
        assert [streamed[name] for name in ("ttfo_ms", "cost_usd", "rtt_ms")] == [None] * 3

    name, ms = slowest_stage(tokenpace)
    assert name == tool
    assert_close(f"{tracing}, the tool", ms, statistics.mean(seen["tool_ms"]))


@pytest.mark.parametrize("tracing", TRACINGS)
def test_a_slow_model_is_named_with_the_time_that_the_simulator_took(tokenpace, traced, tracing):
    """Only the streamed answer is long enough to stall."""
    log = tokenpace.folder / "sent.jsonl"
    stall = ["--stall-share", "1", "--stall", "2s", "--stall-after", "15"]
    traced(agent(tracing, 0), "--base-delay", "40ms", "--send-log", log, *stall)
    replies = [json.loads(line)["tokens_ns"] for line in log.read_text().splitlines()]
    # The legacy spans of a whole call and of a stream have different names.
    least_tokens = 20 if tracing == "vercel_legacy" else 12
    took_ms = [tokens[-1] / 1e6 for tokens in replies if len(tokens) >= least_tokens]
    traced_ms = took_ms[len(took_ms) // (TASKS + 1) :]
    name, ms = slowest_stage(tokenpace)
    assert name == TRACINGS[tracing][1]
    assert_close(f"{tracing}, the model", ms, sum(traced_ms) / TASKS)


@pytest.mark.parametrize(
    ("framework", "stages"),
    [
        ("pipecat", {"stt", "llm", "tts"}),
        ("livekit", {"transcription", "llm_request", "tts_request"}),
    ],
)
def test_each_voice_turn_has_the_callers_wait(tokenpace, traced, framework, stages):
    python = engine.CACHE / "python-voice-agents" / "bin" / "python"
    waits_ms = traced([python, HERE / "traced_voice.py", framework, str(TASKS)])
    records = tokenpace.records()
    turns = [record for record in records if record["api"] == "pipeline"]
    for turn, wait_ms in zip(turns, waits_ms, strict=True):
        assert_close(f"{framework}, the wait", turn["ttfo_ms"], wait_ms)
    apis = [record["api"] for record in records]
    assert (apis.count("task"), apis.count("openai-chat")) == (0, TASKS)
    assert stages <= tokenpace("explain --run last --json").json["stages_ms"].keys()
