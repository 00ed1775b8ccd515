"""Figures, verdicts and output, as a user meets them."""

import contextlib
import os
import pty
import re
import signal
import time
from datetime import datetime

import pytest
from servers import GOOD_STREAM, answering

from scripts.harness import json_lines, simulator

RECORD_FIELDS = """run result id source conditions tags warmup scheduled_at started_at in_flight
target model region api response_id status http_status error ttft_ms ttfo_ms total_ms tpot_ms tps
max_gap_ms input_tokens cached_tokens output_tokens reasoning_tokens tokens_estimated cache
connection dns_ms connect_ms tls_ms rtt_ms send_lag_ms server_queue_ms server_prefill_ms
server_load_ms timing_uncertain cost_usd finish_reason"""
FIGURES = "ttft_ms ttfo_ms tpot_ms tps total_ms max_gap_ms input_tokens output_tokens"
SHORT = "--output-tokens 3"


def test_json_and_records_have_the_contracts_fields(tokenpace, fast):
    flags = "--requests 5 --warmup 1 --tag gpu=none --region here --json --records r.jsonl"
    done = tokenpace(f"bench {fast} {SHORT} {flags}")
    assert (done.json["schema"], done.json["verdict"]) == (1, None)
    expected = {"target": fast, "concurrency": 1, "rate": None, "input_tokens": 500}
    expected |= {"output_tokens": 3, "cache_mode": "cold", "simulated": True}
    assert expected.items() <= done.result["conditions"].items()
    assert (done.result["requests"], done.result["failed"], done.result["clauses"]) == (5, 0, [])
    for figure in FIGURES.split():
        assert {"n", "p5", "p50", "p95", "p99", "mean", "min", "max"} <= done.result[figure].keys()
        assert done.result[figure]["intervals"]["p95"][1] is None

    records = list(json_lines(tokenpace.folder / "r.jsonl"))
    assert [record["warmup"] for record in records] == [True] + [False] * 5
    for record in records:
        assert set(RECORD_FIELDS.split()) <= record.keys()
        assert (record["run"], record["tags"]) == (done.json["run"], {"gpu": "none"})
        assert (record["region"], record["cost_usd"], record["tls_ms"]) == ("here", None, None)
        assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z", record["started_at"])
    assert done.result["ttft_ms"]["p50"] == sorted(r["ttft_ms"] for r in records[1:])[2]


def test_with_no_flags_it_takes_a_first_look_and_says_how(tokenpace):
    with simulator("--base-delay", "2ms", "--prefill", "0", "--tpot", "0") as url:
        done = tokenpace(f"bench {url}")
    for words in ("(simulated)", "500 tokens in, 200 out, cold cache", "concurrency 1", "or 25 s"):
        assert words in done.out


@pytest.mark.slow
def test_a_met_budget_passes_and_stops_once_decided(tokenpace, fast):
    done = tokenpace(f"bench {fast} {SHORT} --budget ttft=30s --concurrency 4 --json")
    assert (done.json["verdict"], done.result["ending"]) == ("pass", "decided")
    assert 73 <= done.result["requests"] < 1000
    assert (
        "at a verdict (a pass takes 60 s at least), or after 1,000 requests or 10 min" in done.err
    )


def test_a_missed_budget_fails_and_names_the_clause(tokenpace, fast):
    done = tokenpace(f"bench {fast} {SHORT} --budget total=30s,ttft=1ms", status=1)
    said = r"^FAIL .* total=30s,ttft=1ms: 0 of .*first token within 1 ms, where 95% must"
    assert re.search(said, done.out, re.M)


def test_too_few_requests_are_undecided_with_an_estimate(tokenpace, fast):
    done = tokenpace(f"bench {fast} {SHORT} --budget ttft=30s --requests 5", status=3)
    assert "About 59 requests" in done.out


def test_quick_failures_fail_the_budget(tokenpace):
    with simulator("--base-delay", "300ms", "--tpot", "30ms", "--fault", "http-error=50%") as url:
        done = tokenpace(f"bench {url} {SHORT} --budget ttft=30s --requests 40 --json", status=1)
    assert done.result["deciding_clause"] == "success>=95%"


def test_a_far_endpoint_is_blamed_on_the_round_trip(tokenpace):
    with simulator("--round-trip", "120ms", "--base-delay", "300ms", "--jitter", "0") as url:
        flags = "--budget ttft=100ms --requests 4 --concurrency 4 --output-tokens 1 --json"
        assert "network_round_trip" in tokenpace(f"bench {url} {flags}", status=1).warnings


def test_a_cold_start_that_calibration_absorbed_is_mentioned(tokenpace):
    with simulator("--cold-start", "3s", "--base-delay", "1ms") as url:
        assert "cold_start" in tokenpace(f"bench {url} {SHORT} --requests 1 --json").warnings


def test_the_same_seed_twice_sends_no_prompt_again(tokenpace):
    starts = []

    def chat(_, request):
        starts.append(request["messages"][0]["content"][:16])
        return GOOD_STREAM

    with answering(chat) as address:
        for _ in range(2):
            tokenpace(f"bench {address} --requests 10 --seed 7")
    assert len(set(starts)) == len(starts) >= 20


def test_the_ramp_spreads_the_first_requests(tokenpace):
    with simulator("--base-delay", "1s", "--jitter", "0") as url:
        tokenpace(f"bench {url} {SHORT} --concurrency 4 --requests 4 --ramp 400ms --threads 2")
    due = sorted(datetime.fromisoformat(r["scheduled_at"]) for r in tokenpace.records())
    assert [round((at - due[0]).total_seconds(), 3) for at in due] == [0, 0.1, 0.2, 0.3]


def test_a_duration_lets_open_requests_finish(tokenpace):
    with simulator("--base-delay", "300ms", "--jitter", "0") as url:
        result = tokenpace(f"bench {url} {SHORT} --duration 100ms --json").result
    assert (result["requests"], result["ttft_ms"]["n"]) == (1, 1)


def true_ttfts(log):
    return {sent["id"]: sent["tokens_ns"][0] / 1e6 for sent in json_lines(log) if sent["tokens_ns"]}


def test_a_starved_client_flags_each_wrong_time_and_gives_no_verdict(tokenpace):
    log = tokenpace.folder / "sent.jsonl"
    with simulator("--base-delay", "30ms", "--tpot", "10ms", "--send-log", log) as url:
        flags = "--concurrency 8 --requests 80 --output-tokens 10 --budget ttft=30s --json"
        process = tokenpace.start(f"bench {url} {flags}")
        while process.poll() is None:
            process.send_signal(signal.SIGSTOP)
            time.sleep(0.2)
            process.send_signal(signal.SIGCONT)
            time.sleep(0.02)
    assert "client_overloaded" in tokenpace.finish(process, 3).warnings

    true = true_ttfts(log)
    errors = [(r["ttft_ms"] - true[r["response_id"]], r) for r in tokenpace.records()]
    wrong = [(error, record) for error, record in errors if error > 20]
    assert wrong
    for error, record in wrong:
        assert record["timing_uncertain"]
        assert error <= record["read_lag_ms"] + 20
    assert min(error for error, _ in errors) > -0.1


def on_a_terminal(tokenpace, words, env):
    ours, theirs = pty.openpty()
    process = tokenpace.start(words, env={"TERM": "xterm"} | env, stdout=theirs, stderr=theirs)
    os.close(theirs)
    shown = b""
    with contextlib.suppress(OSError):
        while data := os.read(ours, 65536):
            shown += data
    os.close(ours)
    assert process.wait() == 0
    return shown.decode()


@pytest.mark.parametrize(("env", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_a_terminal_gets_live_progress_and_colour_unless_declined(tokenpace, fast, env, coloured):
    shown = on_a_terminal(tokenpace, f"bench {fast} {SHORT} --requests 30", env)
    assert re.search(r"\r[^\n]*\d+ done", shown)
    assert ("\x1b" in shown) == coloured


def test_a_pipe_gets_plain_text_with_warnings_apart(tokenpace, fast):
    done = tokenpace(f"bench {fast} {SHORT} --requests 6")
    assert "\x1b" not in done.out + done.err
    assert "█" in done.out
    assert "warning:" in done.err
    assert "warning:" not in done.out


def test_several_targets_make_one_run(tokenpace, fast):
    done = tokenpace(f"bench sim/fast {fast} {SHORT} --requests 2 --json")
    assert [r["conditions"]["target"] for r in done.json["results"]] == ["sim/fast", fast]
    assert [(r["result"], r["id"]) for r in tokenpace.records()] == [(0, 0), (0, 3), (1, 1), (1, 2)]
    assert tokenpace(f"report last:{fast} --json").json["results"] == done.json["results"][1:]


@pytest.mark.parametrize("command", ["", "bench", "report", "runs", "sim"])
def test_help_has_examples(tokenpace, command):
    assert f"\n  tokenpace {command}" in tokenpace(f"{command} --help").out
