"""Under default settings, nothing passes on figures that are too good, and no key strays."""

import contextlib
import json
import time

import pytest
from gateways import Upstream, closing, route, saying, until
from made_up import record, write
from servers import STREAM_HEAD, event

from scripts.harness import simulator

TWO_KEYS = '[keys.one]\nkey_env = "ONE"\n[keys.two]\nkey_env = "TWO"\n'
KEYS = {"ONE": "the-first-key", "TWO": "the-second-key"}
ONE, TWO = ({"Authorization": f"Bearer {key}"} for key in KEYS.values())
QUICK = ("--base-delay", "0", "--tpot", "0", "--prefill", "0", "--no-prefix-cache")


@pytest.mark.parametrize(
    ("budget", "silence_s", "status"),
    [
        ("total=50ms", 0.1, "timeout"),
        ("gap=50ms", 0.1, "timeout"),
        ("ttft=1m", 2.1, "timeout"),
        ("total=1m", 0, "cancelled"),
    ],
)
def test_a_client_that_gives_up_on_a_stalled_stream_is_a_miss(
    serve, upstream, budget, silence_s, status
):
    server = upstream([STREAM_HEAD + event(content="hi"), Upstream.HANG])
    gateway = serve(config=route([server], f'budget = "{budget}"'))
    with contextlib.closing(gateway.begin()) as link, link.getresponse() as reply:
        reply.readline()
        time.sleep(silence_s)
    until(lambda: server.left)
    assert [each["status"] for each in gateway.stop()] == [status]


@pytest.mark.parametrize(
    ("budget", "stayed_ms", "status"),
    [
        ("total=2s", 9_000, 1),
        ("gap=1s", 9_000, 1),
        ("total=20s", 9_000, 3),
        ("total=20s", 300, 0),
        ("ttft=200ms", 9_000, 0),
    ],
)
def test_clients_that_left_count_by_how_long_they_stayed(tokenpace, budget, stayed_ms, status):
    rows = steady(source="serve", conditions={"route": "chat"}, max_gap_ms=20)
    left = {"status": "cancelled", "duration_ms": stayed_ms, "max_gap_ms": 1_500}
    rows = [{**each, **left} if each["id"] % 4 == 0 else each for each in rows]
    path = write(tokenpace.folder / "left.jsonl", rows)
    result = tokenpace("report --json --budget", budget, path, status=status).json["results"][0]
    assert (result["verdict"], result["cancelled"]) == (
        {0: "pass", 1: "fail", 3: "undecided"}[status],
        75,
    )


def test_a_client_that_gives_up_on_a_hung_target_is_a_failure_with_no_budget(serve, upstream):
    server = upstream(saying("hi"))
    gateway = serve(config=route([server]))
    for _ in range(60):
        gateway.chat()
    server.script = [Upstream.HANG]
    with contextlib.closing(gateway.begin()):
        until(lambda: "WAITING" in json.dumps(gateway.send(path="/data.json").json))
    until(lambda: server.left)
    assert gateway.stop()[-1]["status"] == "timeout"


def compared(tokenpace, before, after, status):
    files = [
        write(
            tokenpace.folder / f"{number}.jsonl",
            [{**each, "run": f"{number:010}"} for each in rows],
        )
        for number, rows in enumerate((before, after), 1)
    ]
    return tokenpace("compare --json --drift 0", *files, status=status).json


def steady(ttft=100.0, **more):
    return [record(number, ttft + number % 5, **more) for number in range(300)]


def test_compare_does_not_credit_a_side_whose_prompts_were_cached(tokenpace):
    cached = steady(40, cache="hit", cached_tokens=496)
    assert compared(tokenpace, steady(), steady(40), 0)["verdict"] == "faster"
    assert "easier" in compared(tokenpace, steady(), cached, 3)["sentence"]
    assert "easier" in compared(tokenpace, cached, steady(), 3)["sentence"]


def test_compare_does_not_pass_two_sides_whose_repeats_were_cached(tokenpace):
    cached = steady(40, cache="hit", cached_tokens=496, repeated=True)
    assert "easier" in compared(tokenpace, cached, cached, 3)["sentence"]
    heading = tokenpace("compare 1.jsonl 2.jsonl --markdown", status=3).out.splitlines()[0]
    assert heading.endswith("cannot be compared")


@pytest.mark.parametrize(("requests", "cache"), [(2, "natural"), (4, "cold")])
def test_compare_keeps_prompts_that_would_repeat_out_of_the_cache(tokenpace, requests, cache):
    (tokenpace.folder / "p.txt").write_text("One?\nTwo?\nThree?\n")
    with simulator(*QUICK) as before, simulator(*QUICK) as after:
        flags = f"--prompts p.txt --requests {requests} --warmup 0 --output-tokens 2"
        tokenpace(f"compare {before} {after} {flags}", status=3)
    results = tokenpace("report last --json").json["results"]
    assert [each["conditions"]["cache_mode"] for each in results] == [cache, cache]


def test_compare_does_not_pass_a_sweep_that_lacks_a_load(tokenpace):
    heavy = steady(result=1, conditions={"concurrency": 64})
    assert "lacks some" in compared(tokenpace, steady() + heavy, steady(), 3)["sentence"]


def test_compare_does_not_credit_a_side_that_had_a_lighter_load(tokenpace):
    heavy = steady(conditions={"concurrency": 64})
    assert "lighter load" in compared(tokenpace, heavy, steady(40), 3)["sentence"]
    assert compared(tokenpace, steady(40), heavy, 1)["verdict"] == "slower"
    assert compared(tokenpace, steady(), heavy, 0)["verdict"] == "same"


def test_compare_counts_the_429s_that_a_gateways_clients_met(tokenpace):
    routed = steady(source="serve", conditions={"route": "chat"})
    refused = {"status": "rate_limited", "http_status": 429, "quota": "rate"}
    refusing = [{**each, **(refused if each["id"] % 3 == 0 else {})} for each in routed]
    assert compared(tokenpace, routed, refusing, 1)["verdict"] == "slower"


def test_a_cost_that_leaves_out_many_replies_is_not_called_the_total(tokenpace):
    rows = [
        record(n, cost_usd=0.5) if n < 2 else record(n, tokens_estimated=True) for n in range(20)
    ]
    found = tokenpace("report --json", write(tokenpace.folder / "run.jsonl", rows)).json
    for part in (found, found["results"][0]):
        assert (part["cost_usd"], part["known_cost_usd"]) == (None, 1)


@pytest.mark.parametrize(("flags", "status"), [("", 3), ("--output-tokens 200", 0)])
def test_replies_that_the_default_cap_cut_cannot_pass_a_total(tokenpace, flags, status):
    (tokenpace.folder / "p.txt").write_text("Question?\n")
    with simulator(*QUICK) as url:
        measured = tokenpace(f"bench {url} --prompts p.txt --requests 1 --json {flags}")
    assert "capped_outputs" in measured.warnings
    # The verdict is on made-up times, which a busy machine cannot spoil.
    conditions = {**measured.json["results"][0]["conditions"], "max_requests": 300}
    rows = steady(conditions=conditions, finish_reason="length", output_tokens=200)
    tokenpace("report --budget total=1m", write(tokenpace.folder / "r.jsonl", rows), status=status)


def test_a_file_whose_content_would_not_be_sent_is_refused(tokenpace):
    (tokenpace.folder / "p.csv").write_text("question,history\nWhy?,A long talk\n")
    words = "bench sim/fast --prompts p.csv --dry-run"
    assert "history of p.csv would not be sent" in tokenpace(words, status=2).err
    tokenpace(f"{words} --prompt-column question")


def test_each_run_of_a_file_has_its_own_cache_at_vllm(tokenpace, upstream):
    listing = closing(200, {"data": [{"id": "m", "owned_by": "vllm"}]})
    server = upstream(lambda head, body: saying("hi")(head, body) if body else listing)
    (tokenpace.folder / "p.txt").write_text("Why?\nHow?\n")
    for _ in range(2):
        tokenpace(f"bench {server.address} --prompts p.txt --requests 2")
    salts = [
        json.loads(body)["cache_salt"]
        for _, body in server.seen
        if b"Why?" in body or b"How?" in body
    ]
    assert salts[0] == salts[1] != salts[2] == salts[3]


def test_no_tenant_can_use_anothers_cache(serve, upstream):
    server = upstream()
    gateway = serve(config=route([server]) + TWO_KEYS, env=KEYS)

    def salt(headers, **fields):
        assert gateway.chat(headers=headers, **fields).status == 200
        return json.loads(server.seen[-1][1])["cache_salt"]

    first = salt(ONE)
    assert salt(ONE) == first
    assert len({first, salt(TWO), salt(TWO, cache_salt=first), salt(ONE, cache_salt="mine")}) == 4


def test_a_server_that_refuses_a_cache_salt_goes_without(serve, upstream):
    refusal = closing(400, {"error": {"message": "Request contains unknown fields"}})
    server = upstream(lambda _, body: refusal if b"cache_salt" in body else None)
    gateway = serve(config=route([server]) + TWO_KEYS, env=KEYS)
    for _ in range(2):
        reply = gateway.chat(headers=ONE)
        assert (reply.status, reply.headers["x-tokenpace-applied"]) == (200, "drop_cache_salt")
    assert len(server.seen) == 3


def test_the_default_key_does_not_go_to_two_domains(tokenpace):
    env = {"TOKENPACE_API_KEY": "a-made-up-key"}
    mine, other = "https://east.mine.invalid", "https://api.vendor.invalid"
    for command in ("bench --model m", "serve --check"):
        refused = tokenpace(f"{command} {mine} {other}", env=env, status=2)
        assert "both east.mine.invalid and api.vendor.invalid" in refused.err
    tokenpace(f"serve --check {mine} https://west.mine.invalid", env=env)
    tokenpace(f"serve --check {mine} {other} --api-key-env TOKENPACE_API_KEY", env=env)
