"""Providers, named targets, money and quotas. Each "provider" here is a local stand-in."""

import json
import os
import pty

import pytest
from servers import relay

from scripts.harness import simulator

PRICE = "--price input=1000,output=2000"
SMALL = "--input-tokens 100 --output-tokens 3"


@pytest.fixture
def hosted(tokenpace, fast):
    """Points openai/… at the simulator, and gives the requests that reach it."""
    seen = []
    with relay(fast, seen) as address:
        tokenpace.env |= {"OPENAI_BASE_URL": f"http://{address}", "OPENAI_API_KEY": "sk-right"}
        yield seen


def test_a_provider_gets_its_own_key_and_no_other(tokenpace, hosted):
    others = {"ANTHROPIC_API_KEY": "sk-wrong", "TOKENPACE_API_KEY": "sk-wrong"}
    done = tokenpace(f"bench openai/sim/fast@low {SMALL} --requests 1 --json", env=others)
    head, body = hosted[-1]
    assert ("Bearer sk-right" in head, "sk-wrong" in head) == (True, False)
    assert (body["reasoning_effort"], "ignore_eos" in body) == ("low", False)
    assert done.result["conditions"]["provider"] == "openai"
    assert "GROQ_API_KEY" in tokenpace("bench groq/m", env=others, status=2).err


def test_a_named_target_comes_from_the_file_in_the_folder(tokenpace, fast):
    seen = []
    with relay(fast, seen) as address:
        (tokenpace.folder / "tokenpace.toml").write_text(
            f'[targets.small]\nurl = "http://{address}"\napi = "anthropic"\napi_key_env = "K"\n'
            'headers = { x-team = "search" }\nprice = { input = 1, output = 10 }\n'
        )
        done = tokenpace(f"bench small {SMALL} --requests 2 --json", env={"K": "secret"})
    assert {"x-api-key: secret", "x-team: search"} <= set(seen[-1][0].splitlines())
    assert done.result["conditions"]["target"] == "small"
    for record in tokenpace.records():
        assert record["cost_usd"] == pytest.approx((record["input_tokens"] + 10 * 3) / 1e6)


def test_a_dry_run_sends_nothing_and_foretells_the_cost(tokenpace, hosted):
    entry = {"input_cost_per_token": 1e-6, "output_cost_per_token": 1e-5}
    prices = {"sim/fast": entry | {"litellm_provider": "openai"}}
    (tokenpace.folder / "prices.json").write_text(json.dumps(prices))
    bench = "bench openai/sim/fast --prices prices.json --output-tokens 3 --requests 50 --json"
    [estimate] = tokenpace(f"{bench} --dry-run").json["estimates"]
    assert (hosted, tokenpace.db.exists()) == ([], False)
    done = tokenpace(bench)
    assert "$0.0" in done.err
    assert done.json["cost_usd"] == pytest.approx(estimate["cost_usd"], rel=0.05)


@pytest.mark.parametrize("costly", [f"{PRICE} --requests 20", "--requests 3 --input-tokens 400k"])
def test_a_costly_hosted_run_is_not_started_unasked(tokenpace, hosted, costly):
    done = tokenpace(f"bench openai/sim/fast --output-tokens 3 {costly}", status=2)
    assert ("--yes" in done.err, hosted) == (True, [])
    tokenpace(f"bench openai/sim/fast --output-tokens 3 {costly} --yes")
    assert hosted


def test_what_the_extra_body_adds_to_each_prompt_is_estimated(tokenpace, hosted):
    bench = f"bench openai/sim/fast {SMALL} --price 3,15 --requests 200 --extra-body"
    done = tokenpace(bench, json.dumps({"system": "word " * 5000}), status=2)
    assert ("--yes" in done.err, hosted) == (True, [])


def test_a_quota_too_small_for_one_request_is_refused(tokenpace, fast):
    assert "does not cover one request" in tokenpace(f"bench {fast} --tpm 300", status=2).err


@pytest.mark.parametrize(("answer", "status"), [(b"y\n", 0), (b"\n", 2)])
def test_a_terminal_is_asked(tokenpace, hosted, answer, status):
    ours, theirs = pty.openpty()
    os.write(ours, answer)
    bench = f"bench openai/sim/fast {PRICE} --output-tokens 3 --requests 3"
    tokenpace(bench, stdin=theirs, stderr=theirs, status=status)
    assert b"Go on?" in os.read(ours, 65536)
    assert bool(hosted) == (status == 0)
    os.close(ours)
    os.close(theirs)


@pytest.mark.parametrize(
    "load",
    [
        "--concurrency 1",
        "--concurrency 50",
        "--rate 500",
        "--steps 5 --no-tools",
        "--steps 5 --step-tokens 50",
        "--cache cold,warm",
    ],
)
def test_max_cost_is_never_passed(tokenpace, hosted, load):
    done = tokenpace(
        f"bench openai/sim/fast {SMALL} {PRICE} {load} --requests 500 --max-cost 3 --json"
    )
    assert "max_cost" in done.warnings
    assert 2 < done.json["cost_usd"] <= 3
    # Counted apart from the program: the simulator takes a word for a token.
    words = sum(len(m["content"].split()) for _, body in hosted for m in body["messages"])
    assert words * 1e-3 < done.json["cost_usd"]


def test_max_cost_refuses_an_unknown_price(tokenpace, hosted):
    done = tokenpace("bench openai/sim/fast --max-cost 1", status=2)
    assert ("price of openai/sim/fast is unknown" in done.err, hosted) == (True, [])


@pytest.mark.parametrize("api", ["openai-chat", "anthropic"])
def test_a_quota_is_learned_from_headers_and_its_wait_is_off_the_clock(tokenpace, api):
    with simulator("--base-delay", "5ms", "--rpm", "10", "--quota-window", "2s") as url:
        done = tokenpace(f"bench {url} --api {api} {SMALL} --requests 20 --concurrency 2 --json")
    assert (done.result["failed"], "paced" in done.warnings) == (0, True)
    paced = max(tokenpace.records(), key=lambda record: record["paced_ms"] or 0)
    assert paced["ttft_ms"] < paced["paced_ms"]


def test_a_stated_quota_spaces_the_requests(tokenpace, fast):
    done = tokenpace(f"bench {fast} {SMALL} --rpm 600 --requests 11 --concurrency 4 --json")
    assert done.result["duration_s"] > 0.9


@pytest.mark.parametrize(
    ("fault", "status", "verdict"), [("rate-limit", 3, "undecided"), ("busy", 1, "fail")]
)
def test_a_429_is_recorded_and_counts_against_the_server_only_if_its_own(
    tokenpace, fault, status, verdict
):
    seen = []
    flaky = simulator("--base-delay", "700ms", "--fault", f"{fault}=30%")
    with flaky as url, relay(url, seen) as address:
        flags = f"{SMALL} --requests 30 --concurrency 10 --budget ttft=30s --json"
        done = tokenpace(f"bench {address} {flags}", status=status)
    assert sum(body["max_tokens"] == 3 for _, body in seen) == 30
    assert [failure["status"] for failure in done.result["failures"]] == ["rate_limited"]
    assert done.json["verdict"] == verdict
    assert ("rate_limited" in done.warnings) == (fault == "rate-limit")


def test_an_exhausted_quota_stops_the_run(tokenpace):
    with simulator("--base-delay", "5ms", "--rpm", "10", "--quota-window", "1h") as url:
        done = tokenpace(f"bench {url} {SMALL} --requests 100 --budget ttft=30s --json", status=3)
    assert (done.result["ending"], "quota_exhausted" in done.warnings) == ("quota", True)
    assert done.result["requests"] < 10
    with simulator("--fault", "no-credit") as url:
        assert "credit" in tokenpace(f"bench {url}", status=4).err
