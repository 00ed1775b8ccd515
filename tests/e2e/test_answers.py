"""explain, compare and tokens, from the command line."""

import json
import os
import subprocess

import pytest
from servers import response, serving

from scripts.harness import BINARY, ROOT, simulator

QUICK = "--output-tokens 4 --duration 2s --json"
STEADY = ("--jitter", "0", "--tpot", "2ms")


def test_explain_finds_our_own_queue_and_a_stored_run_gives_the_same(tokenpace):
    with simulator(*STEADY, "--base-delay", "40ms", "--slots", "1") as url:
        found = tokenpace(f"explain {url} --concurrency 8 {QUICK}").json
    parts = found["parts_ms"]
    assert list(parts) == ["network", "queue", "prefill", "cold_start", "thinking", "other"]
    assert sum(filter(None, parts.values())) == pytest.approx(found["mean_ttfo_ms"])
    [loaded] = (found["results"][index] for index in found["explained_results"])
    assert found["mean_ttfo_ms"] == pytest.approx(loaded["ttfo_ms"]["mean"])
    assert (found["advice"][0]["code"], found["basis"]["queue"]) == ("more_replicas", "inferred")
    assert tokenpace("explain --run last --json").json == found
    assert "▓▓▓▓" in tokenpace("explain --run last").out


def test_with_no_load_given_explain_steps_it_up(tokenpace):
    with simulator(*STEADY, "--base-delay", "100ms", "--slots", "1") as url:
        found = tokenpace(f"explain {url} {QUICK}").json
    assert found["load_steps"][-1]["strained"]
    assert "at concurrency 2" in [advice["when"] for advice in found["advice"]]


def test_explain_sees_a_buffered_stream_for_what_it_is(tokenpace):
    with simulator("--jitter", "0", "--base-delay", "10ms", "--fault", "buffer") as url:
        found = tokenpace(f"explain {url} --output-tokens 100 --concurrency 1 --duration 2s --json")
    assert found.json["mean_ttfo_ms"] > 400
    assert found.json["advice"][0]["code"] == "stop_buffering"


def test_explain_does_not_explain_cache_hits_of_its_own_making(tokenpace, fast):
    (tokenpace.folder / "p.txt").write_text("word " * 300)
    tokenpace(f"explain {fast} --prompts p.txt --concurrency 2 {QUICK}")
    assert {r["cache"] for r in tokenpace.records() if r["prompt"] is not None} == {"miss"}


def test_explain_uses_the_servers_timings_and_shows_a_proxys_share(tokenpace):
    with (
        simulator(*STEADY, "--report-timings", "--round-trip", "300ms") as far,
        simulator(*STEADY) as near,
    ):
        found = tokenpace(
            f"explain {far} --direct {near} --concurrency 1 --requests 12 {QUICK}"
        ).json
    assert found["basis"]["queue"] == found["basis"]["prefill"] == "server-reported"
    assert found["proxy_ms"] > 100


def test_explain_reads_an_engines_metrics(tokenpace, fast):
    readings = iter(range(1, 99))

    def metrics(_head, _body, link):
        count = next(readings)
        name = "sglang:queue_time_seconds"
        link.sendall(response(200, f"{name}_sum {count * 0.002}\n{name}_count {count}\n".encode()))

    with serving(metrics) as address:
        found = tokenpace(f"explain {fast} --metrics-url {address} --concurrency 1 {QUICK}").json
    assert found["results"][0]["probes"]["metrics_queue_ms"] == pytest.approx(2)
    assert (found["basis"]["queue"], found["conditions"]["engine"]) == ("server-reported", "sglang")
    assert "no metrics" in tokenpace(f"explain {fast} --metrics-url {fast}", status=2).err


@pytest.mark.parametrize("command", ["explain {0}", "pick {0} {0}/v1", "compare {0} {0}"])
def test_an_endpoint_that_refuses_everything_gets_no_answer(tokenpace, command):
    with serving(lambda _head, _body, link: link.sendall(response(401, b""))) as address:
        assert "401" in tokenpace(command.format(address), status=4).err


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("explain", "one target"),
        ("explain sim/fast --concurrency 1,2", "not a list"),
        ("explain --run last --rate 5", "nothing is measured"),
        ("compare last sim/fast", "neither a run"),
        ("compare missing.jsonl missing.jsonl", "missing.jsonl"),
        ("compare a.jsonl b.jsonl --metric speed", "--metric cannot be"),
        ("pick", "either targets or runs"),
        ("pick sim/fast --judge sim/mid", "without --eval"),
        ("pick --published --rank cost", "only the latency"),
    ],
)
def test_bad_usage(tokenpace, words, cause):
    assert cause in tokenpace(words, status=2).err


def test_compare_measures_in_turns_and_reads_the_store_and_files_alike(tokenpace, quick):
    with simulator("--base-delay", "600ms") as slow:
        flags = "--requests 40 --concurrency 4 --output-tokens 1 --json --records r.csv"
        live = tokenpace(f"compare {quick} {slow} {flags}", status=1).json
    change = live["changes"]["ttft_ms"]["p50"]
    assert (live["verdict"], change["verdict"]) == ("slower", "slower")
    assert 1 < change["interval"][0] <= change["ratio"] <= change["interval"][1]
    assert live["before"]["conditions"]["interleaved"]

    before, after = (live[side]["conditions"]["target"] for side in ("before", "after"))
    tokenpace(f"runs export last:{after} --records after.jsonl")
    for names in (f"last:{before} last:{after}", f"r.csv:{before} after.jsonl"):
        assert tokenpace(f"compare {names} --json", status=1).json == live
    assert tokenpace(f"compare after.jsonl last:{before} --json").json["verdict"] == "faster"
    comment = tokenpace(f"compare last:{before} after.jsonl --markdown", status=1).out
    assert comment.startswith("### Latency: regression\n")
    assert "| **slower** |" in comment


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [('"ok"', '"fine"', "status cannot be"), ('"position":1', '"position":0', "twice")],
)
def test_a_damaged_record_is_named_with_its_line(tokenpace, fast, old, new, cause):
    tokenpace(f"bench {fast} --requests 2 --output-tokens 1 --records r.jsonl")
    first, second = (tokenpace.folder / "r.jsonl").read_text().splitlines()
    (tokenpace.folder / "r.jsonl").write_text(f"{first}\n{second.replace(old, new)}\n")
    error = tokenpace("compare r.jsonl last", status=2).err
    assert ("r.jsonl:2: " in error, cause in error) == (True, True)


def test_records_that_another_tool_has_retyped_read_the_same(tokenpace, fast):
    tokenpace(f"bench {fast} --requests 2 --output-tokens 1 --records r.jsonl")
    lines = (tokenpace.folder / "r.jsonl").read_text().splitlines()
    retyped = (json.dumps(json.loads(line, parse_int=float)) for line in lines)
    (tokenpace.folder / "other.jsonl").write_text("\n".join(retyped).replace('Z"', '+00:00"'))
    assert tokenpace("report other.jsonl --json").json == tokenpace("report r.jsonl --json").json


def test_the_example_gate_fails_a_regression_and_passes_a_gain(tokenpace, quick):
    def gate(*targets):
        env = tokenpace.env | {"TOKENPACE": str(BINARY), "PATH": os.defpath}
        flags = ["--requests=30", "--concurrency=5", "--output-tokens=1", "--metric=ttft.p50"]
        command = [ROOT / "examples" / "latency-gate.sh", *targets, *flags]
        return subprocess.run(command, cwd=tokenpace.folder, env=env, check=False).returncode

    with simulator("--base-delay", "600ms") as slow:
        assert (gate(slow, quick), gate(quick, slow)) == (0, 1)
    assert "regression" in (tokenpace.folder / "latency.md").read_text()


@pytest.mark.parametrize("api", ["openai-chat", "openai-responses", "anthropic", "gemini"])
def test_tokens_counts_as_the_server_does(tokenpace, fast, api):
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Why?"}]
    (tokenpace.folder / "p.json").write_text(json.dumps({"messages": messages}))
    counted = tokenpace(f"tokens p.json --target {fast} --api {api} --json").json
    tokenpace(f"bench {fast} --api {api} --prompts p.json --output-tokens 1")
    assert counted["input_tokens"] == tokenpace.records()[0]["input_tokens"]
    assert (counted["tokens_estimated"], counted["ttft_ms"], counted["cost_usd"]) == (
        False,
        None,
        None,
    )


def test_tokens_predicts_from_stored_runs_and_labels_an_estimate(tokenpace, fast):
    (tokenpace.folder / "p.txt").write_text("word " * 496)
    done = tokenpace(f"bench {fast} --requests 3 --output-tokens 20 --price 1,10 --json")
    found = tokenpace(f"tokens p.txt --target {fast} --output-tokens 20 --json").json
    assert found["ttft_ms"] == pytest.approx(done.result["ttft_ms"]["p50"], abs=2)
    assert found["total_ms"] == pytest.approx(found["ttft_ms"] + 19 * done.result["tpot_ms"]["p50"])
    assert found["cost_usd"] == pytest.approx(700e-6)
    assert "an estimate" in tokenpace("tokens p.txt").out
    assert "no counting endpoint" in tokenpace(f"tokens p.txt --target {fast} --api ollama").out
