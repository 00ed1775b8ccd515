"""The gateway's console: its history, its filters and its search."""

import json
from datetime import UTC, datetime, timedelta
from urllib.parse import quote

import pytest
from gateways import closing, route, saying, until
from made_up import HOSTILE, record, write
from test_serve_alerts import headline
from test_serve_cluster import in_touch
from test_serve_views import ALICE, BOB, ENV, KEYS, OPS

PRICE = "price = { input = 100, output = 0 }"
A, B = "client-0000000a", "client-0000000b"
BUDGET = 'budget = "ttft=60s"'


@pytest.fixture(params=["sqlite", "postgres"])
def any_store(request):
    if request.param == "postgres":
        request.getfixturevalue("url")


def selection(gateway, query="", key=None):
    return gateway.send(path=f"/data.json?{query}", headers=key).json["live"]["selection"]


def counted(gateway, requests, query="", key=None):
    return until(
        lambda: (found := selection(gateway, query, key))["all"]["requests"] == requests and found
    )


def search(gateway, wanted, key=None):
    return gateway.send(path=f"/requests.json?id={quote(wanted)}", headers=key).json


def by_name(rows, field="requests"):
    return {row["name"]: row[field] for row in rows}


def import_a_day(tokenpace):
    """A request a minute, up to two hours ago. For ten minutes, client B's are queued for 3 s."""
    start = datetime.now(UTC).replace(second=0, microsecond=0) - timedelta(hours=22)
    spike = start + timedelta(hours=10)

    def request(number):
        at = start + timedelta(seconds=20 * number)
        slow = spike <= at < spike + timedelta(minutes=10) and number % 2 == 1
        return record(
            number,
            100.0 + number % 7 + 3000 * slow,
            at,
            conditions={"route": "m", "model": "big", "budget": "ttft=1s"},
            source="serve",
            api="openai-chat",
            tenant=(A, B)[number % 2],
            request_id=f"r{number}",
            gateway_queue_ms=3000.0 * slow,
            attempt_began_ms=3000.0 * slow,
            request_tags=f"note={HOSTILE}" if number == 0 else None,
        )

    tokenpace("runs import", write(tokenpace.folder / "day.jsonl", map(request, range(3600))))
    return spike


@pytest.mark.usefixtures("any_store")
def test_each_replica_shows_them_all_and_a_restart_keeps_the_history(serve, upstream):
    config = route([upstream(saying("hi"))], BUDGET, a=PRICE) + KEYS
    pair = [serve(f"--tag zone={zone}", config, ENV) for zone in "xy"]
    ids = [
        gateway.chat(headers={**key, "x-tokenpace-tags": tags}, stream=False).headers[
            "x-request-id"
        ]
        for gateway, key, tags in [
            (pair[0], ALICE, "plan=paid"),
            (pair[1], ALICE, "plan=free"),
            (pair[1], BOB, "plan=paid"),
        ]
    ]
    counted(pair[0], 3, key=OPS)
    for gateway in pair:
        gateway.stop()

    gateway = serve(config=config, env=ENV)
    shown = counted(gateway, 3, key=OPS)
    assert by_name(shown["tenants"], "cost_usd") == pytest.approx({"alice": 0.2, "bob": 0.1})
    assert shown["tags"] == ["plan=free", "plan=paid", "zone=x", "zone=y"]
    assert "last 5 minutes" in headline(gateway, "UNDECIDED", OPS)
    for query, admins, alices in [
        ("route=m&target=a&model=m", 3, 2),
        ("route=other", 0, 0),
        ("tenant=bob", 1, 0),
        ("tag=plan%3Dpaid", 2, 1),
        ("tag=plan=paid&tag=zone=y", 1, 0),
        ("until=1h", 0, 0),
    ]:
        found = [selection(gateway, query, key)["all"]["requests"] for key in (OPS, ALICE)]
        assert found == [admins, alices], query
    own = gateway.send(path="/data.json", headers=ALICE).body
    assert not any(word in own for word in (b"bob", b"zone", ids[2].encode()))
    assert [search(gateway, each, ALICE)["found"] for each in ids] == [1, 1, 0]
    assert [search(gateway, each, OPS)["found"] for each in ids] == [1, 1, 1]


@pytest.mark.usefixtures("any_store")
def test_a_gateway_without_keys_shows_nothing_of_one_with_keys(serve, upstream):
    server = upstream(saying("hi"))
    walled = serve("--tag deal=merger", route([server], BUDGET) + KEYS, ENV)
    hidden = walled.chat(headers={**ALICE, "x-tokenpace-tags": "plan=paid"}, stream=False)
    counted(walled, 1, key=OPS)
    gateway = serve(config=route([server], BUDGET))
    own = gateway.chat(headers={"Authorization": "Bearer made-up"}, stream=False)
    counted(walled, 2, key=OPS)
    until(lambda: search(gateway, own.headers["x-request-id"])["found"])

    counted(gateway, 1)
    assert selection(gateway, "tenant=alice")["all"]["requests"] == 0
    assert search(gateway, hidden.headers["x-request-id"])["found"] == 0
    page = json.dumps(gateway.send(path="/data.json").json)
    assert not [word for word in ("alice", "merger", "plan=paid") if word in page]


def test_old_traffic_is_shown_explained_and_found(tokenpace, serve, upstream):
    spike = import_a_day(tokenpace)
    gateway = serve(config=route([upstream()]))
    assert "No request has ended since" in headline(gateway, "IDLE")
    day = counted(gateway, 3600)
    assert (day["since"], day["all"]["missed"]) == ("24h", 15)
    assert by_name(day["tenants"], "missed") == {A: 0, B: 15}
    assert day["all"]["wait_ms"]["p50"] == pytest.approx(103, rel=0.01)
    assert day["why"]["sampled"] < day["why"]["requests"] == 3600
    assert "cold_start" not in json.dumps(day["why"]["explanation"]["advice"])
    assert {each["tenant"] for each in day["slowest"]} == {B}

    times = (quote(at.isoformat()) for at in (spike, spike + timedelta(minutes=10)))
    narrow = selection(gateway, "since={}&until={}&tenant={}".format(*times, B))
    assert narrow["all"]["requests"] == narrow["all"]["missed"] == 15
    assert narrow["why"]["explanation"]["parts_ms"]["queue"] == pytest.approx(3000, rel=0.02)
    assert selection(gateway, f"tag={quote(f'note={HOSTILE}')}")["all"]["requests"] == 1

    [found] = search(gateway, day["slowest"][0]["id"])["requests"]
    assert [(stage["name"], stage["start_ms"]) for stage in found["stages"]] == [
        ("queue", 0),
        ("t", 3000),
    ]
    assert search(gateway, HOSTILE)["found"] == 0


def test_an_outage_at_one_replica_is_in_the_headline_of_the_other(serve, upstream):
    server = upstream()
    busy, quiet = (serve(config=route([server], BUDGET)) for _ in range(2))
    for _ in range(300):
        busy.chat()
    headline(quiet, "PASS")
    server.script = closing(500, {})
    for _ in range(6):
        busy.chat()
    assert "6 of the last 6 requests failed" in until(
        lambda: "6 of" in (text := headline(quiet, "BROKEN")) and text
    )

    server.script = None
    for _ in range(40):
        quiet.chat()
    headline(busy, "RECOVERING")


def test_a_slow_spell_is_put_down_to_its_tenant_and_not_to_a_queue(tokenpace, serve, upstream):
    start = datetime.now(UTC) - timedelta(minutes=30)

    def request(number):
        slow = 200 <= number < 400 and number % 8 == 0
        return record(
            number,
            100.0 + number % 7 + 1400 * slow,
            start + timedelta(milliseconds=125 * number),
            conditions={"route": "m"},
            source="serve",
            api="openai-chat",
            tenant=B if number % 8 == 0 else A,
            in_flight=number % 3 + (200 < number < 400),
        )

    tokenpace("runs import", write(tokenpace.folder / "r.jsonl", map(request, range(800))))
    why = counted(serve(config=route([upstream()])), 800)["why"]["explanation"]
    assert why["tail_parts_ms"]["queue"] < 10
    assert why["tail_drivers"][0]["description"] == f"the tenant {B}"


def test_a_hang_at_one_replica_is_in_the_headline_of_the_other(serve, upstream, redis):
    server = upstream()
    config = route([server], 'budget = "ttft=1s"')
    busy, quiet = (serve(f"--cluster {redis.url}", config) for _ in range(2))
    in_touch(busy, quiet)
    server.script = [server.HANG]
    waiting = [busy.begin() for _ in range(3)]
    assert "On another replica: The route m has gone silent" in headline(quiet, "STALLED")
    for link in waiting:
        link.close()


def test_a_search_shows_the_attempts_and_a_trace_its_task(serve, upstream):
    gateway = serve(config=route([upstream(closing(500, {})), upstream()]))
    trace = "1" * 32
    sent = {"traceparent": f"00-{trace}-{'2' * 16}-01", "x-tokenpace-spans": "search=80"}
    replies = []
    until(lambda: replies.append(gateway.chat(headers=sent)) or "failover" in replies[-1].applied)
    failed_over = replies[-1]
    shown = counted(gateway, len(replies))
    assert by_name(shown["targets"]) == {"a": 0, "b": len(replies)}
    assert by_name(shown["targets"], "failed_attempts")["a"] == shown["all"]["failed_over"] > 0

    found = search(gateway, failed_over.headers["x-request-id"])
    [request] = found["requests"]
    assert dict(request["facts"])["Tried"] == "a: HTTP 500"
    stages = [
        (each["name"], each["status"]) for each in request["stages"] if each["name"] != "queue"
    ]
    assert stages == [("search", None), ("a", "http_error"), ("b", "ok")]
    assert (found["tasks"], request["trace_id"]) == ([], trace)
    assert [task["calls"] for task in search(gateway, trace)["tasks"]] == [len(replies)]


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("since=yesterday", "neither a time ago nor a date"),
        ("since=1h&until=2h", "does not end after it begins"),
        ("tag=paid", "is not a tag"),
        ("route=a&route=b", "route twice"),
        ("model=" + "x" * 5000, "too long"),
    ],
    ids=["time", "range", "tag", "twice", "long"],
)
def test_a_wrong_address_says_what_is_wrong_and_keeps_the_headline(serve, upstream, query, words):
    reply = serve(config=route([upstream()])).send(path=f"/data.json?{query}")
    assert (reply.status, reply.json["headline"]["word"]) == (400, "READY")
    assert words in reply.json["live"]["error"]
    assert reply.json["live"]["selection"] is None
