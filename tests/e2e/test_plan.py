"""`plan`, and replays, on traffic that the gateway recorded."""

import json
import random

import pytest
from gateways import route, said
from made_up import write
from playwright.sync_api import expect
from test_page import drawn, opened

from scripts.harness import simulator

PRICE = "price = { input = 1, output = 2 }"
WORDS = ["river", "stone", "market", "winter", "engine", "letter", "garden", "signal"]


def prose(seed, words):
    return " ".join(random.Random(seed).choices(WORDS, k=words))


def made_up_traffic(requests=1200):
    """Two slots, 100 ms to a first token and 400 ms in all. Every other request is a repeat."""
    draw, at, free, rows = random.Random(1), 0.0, [0.0, 0.0], []
    for number in range(requests):
        at += draw.expovariate(1.5 / 1e3)
        slot = free.index(min(free))
        first = max(at, free[slot]) + 100 * draw.lognormvariate(0, 0.05)
        free[slot] = first + 300
        minutes, ms = divmod(at, 60_000)
        rows.append(
            {
                "id": number,
                "position": number,
                "started_at": f"2026-03-01T10:{minutes:02.0f}:{ms / 1e3:06.3f}Z",
                "ttft_ms": first - at,
                "ttfo_ms": first - at,
                "total_ms": free[slot] - at,
                "duration_ms": free[slot] - at,
                "input_tokens": 500,
                "output_tokens": 31,
                "cost_usd": 0.001,
                "request_hash": f"{number // 2:012x}",
            }
        )
    return rows


@pytest.fixture
def recorded(tokenpace, serve, upstream):
    gateway = serve(config=route([upstream()], 'budget = "ttft=500ms"', a=PRICE))
    gateway.chat()
    gateway.stop()
    *head, record = map(json.loads, tokenpace("runs export last").out.splitlines())
    rows = head + [
        {**record, "prefix_hashes": None, "attempt_began_ms": 0, **row} for row in made_up_traffic()
    ]
    (tokenpace.folder / "traffic.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return "traffic.jsonl"


def test_it_finds_the_replicas_and_what_a_cache_would_save(tokenpace, recorded):
    found = tokenpace(f"plan --run {recorded} --scale 4 --with cache --json").json
    assert found["targets"][0]["model"]["slots"] == 2
    assert found["replicas_needed"] == 2
    assert 1.2 < found["headroom"] < 2
    today, cached, doubled, *_ = found["scenarios"]
    assert (today["scale"], today["replicas"], today["with"]) == (4, 1, [])
    assert (today["verdict"], today["overloaded"], today["ttft_ms"]["p95"]) == ("fail", True, None)
    assert today["cost_usd"] == pytest.approx(4 * 1200 * 0.001, rel=0.01)
    assert cached["with"] == ["cache"]
    assert cached["cost_usd"] == pytest.approx(today["cost_usd"] / 2, rel=0.01)
    low, high = doubled["ttft_ms"]["intervals"]["p95"]
    assert 100 < low < doubled["ttft_ms"]["p95"] < high
    assert (
        "4 times this traffic needs 2 replicas" in tokenpace(f"plan --run {recorded} --scale 4").out
    )


def test_another_route_on_the_same_servers_takes_up_room(tokenpace, recorded):
    path = tokenpace.folder / recorded
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    other = {"result": 9, "conditions": {**rows[0]["conditions"], "route": "other"}}
    write(path, [{**row, **(other if row["id"] % 2 else {})} for row in rows])
    done = tokenpace(f"plan --run {recorded} --route m --scale 4 --json")
    assert done.json["replicas_needed"] == 2
    assert done.json["scenarios"][1]["failed_share"] == 0
    assert "600 requests of other routes" in done.out


@pytest.mark.parametrize("width", [1280, 390])
def test_its_page_shows_the_forecasts_and_the_check(tokenpace, browser, recorded, width):
    tokenpace(f"plan --run {recorded} --scale 4 --replicas 2,3 --with cache --html plan.html")
    address = (tokenpace.folder / "plan.html").as_uri()
    with opened(browser, address, viewport={"width": width, "height": 800}) as page:
        expect(page.locator(".verdict.bad h1")).to_contain_text("needs 2 replicas")
        expect(page.locator("#forecasts")).to_contain_text("grows without end")
        expect(page.locator("#model-0")).to_contain_text("measured / modelled")
        expect(page.locator("#forecast-chart [aria-label=budget]")).to_have_count(1)
        assert drawn(page) == {"forecast"}


def test_a_probe_finds_the_slots_that_light_traffic_never_filled(tokenpace):
    timing = ["--base-delay", "150ms", "--tpot", "8ms", "--prefill", "0", "--jitter", "0"]
    with simulator("--slots", "3", "--batch-slowdown", "0", *timing) as url:
        tokenpace(f"bench {url} --requests 12 --output-tokens 16 --input-tokens 50..200")
        words = "plan --run last --scale 12 --budget ttft=400ms --json"
        unprobed = tokenpace(words, status=3).json
        assert unprobed["replicas_needed"] is None
        assert "--probe" in unprobed["limits"][0]
        probed = tokenpace(f"{words} --probe {url}").json
    assert probed["targets"][0]["model"]["slots"] == 3
    # Four, unless a busy machine slowed the run or the probe.
    assert probed["replicas_needed"] in (3, 4, 5)
    assert tokenpace("runs --json").json["runs"][0]["source"] == "plan"
    assert tokenpace(words, status=3).json["run"] == unprobed["run"]


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("", "plan needs the run"),
        ("--run traffic.jsonl --scale 0", "--scale"),
        ("--run traffic.jsonl --with magic", "cache"),
        ("--run traffic.jsonl --replicas 0", "--replicas"),
        ("--run traffic.jsonl --route other", "no text generation on route other"),
        ("--run traffic.jsonl --duration 5s", "without --probe"),
        ("--run traffic.jsonl --html traffic.jsonl", "traffic.jsonl"),
    ],
)
def test_bad_input_is_named(tokenpace, recorded, words, complaint):
    assert recorded
    assert complaint in tokenpace(f"plan {words}", status=2).err


def cached_share(records):
    return sum(each["cached_tokens"] or 0 for each in records) / sum(
        each["input_tokens"] for each in records
    )


@pytest.mark.parametrize("source", ["run", "export"])
def test_a_replay_keeps_repeats_and_shared_prefixes_but_no_content(tokenpace, serve, source):
    with simulator("--base-delay", "0", "--tpot", "0", "--prefill", "0") as url:
        gateway = serve(url)
        for number in range(40):
            question = f"{prose(number % 5, 600)}\n{prose(100 + number % 30, 300)}"
            gateway.chat(
                "sim/fast",
                messages=[said("system", prose(9, 400)), said("user", question)],
                stream=False,
                max_tokens=2,
            )
        original = gateway.stop()
        (tokenpace.folder / "t.jsonl").write_text(tokenpace("runs export last").out)
        assert "river" not in (tokenpace.folder / "t.jsonl").read_text()
        assert len({each["request_hash"] for each in original}) == 30
        tokenpace(f"bench {url} --speed 0.2 --trace", "last" if source == "run" else "t.jsonl")
    assert 0.6 < cached_share(original) < 0.9
    assert cached_share(tokenpace.records()) == pytest.approx(cached_share(original), abs=0.05)
