"""The gateway's headline and alerts during an outage."""

import json

import pytest
from gateways import PREAMBLE, Upstream, closing, route, saying, until
from servers import STREAM_HEAD, event
from test_serve_cluster import in_touch
from test_serve_views import ALICE, BOB, ENV, KEYS, OPS

BUDGET = 'budget = "ttft=4s"'


def headline(gateway, word, key=None):
    def shown():
        found = gateway.send(path="/data.json", headers=key).json["headline"]
        return found["word"] == word and " ".join(found["sentences"])

    return until(shown)


@pytest.fixture
def hook(upstream):
    return upstream(closing(200, {}))


def posted(hook):
    alerts = [json.loads(body) for _, body in hook.seen]
    return sorted((each["event"], each.get("route") or each["target"]) for each in alerts)


def test_an_outage_is_in_the_headline_and_is_announced_once_by_two_replicas(
    serve, upstream, redis, hook
):
    server = upstream()
    words = f"--cluster {redis.url} --webhook http://{hook.address}/alerts"
    pair = [serve(words, route([server], BUDGET)) for _ in range(2)]
    in_touch(*pair)
    for _ in range(300):
        pair[0].chat()
    assert "This is about the last 5 minutes." in headline(pair[0], "PASS")

    server.script = closing(500, {})
    for gateway in pair * 6:
        gateway.chat()
    until(lambda: len(hook.seen) >= 2)
    for gateway in pair:
        text = until(lambda own=gateway: "12 of" in (said := headline(own, "BROKEN")) and said)
        assert "The route m is failing: 12 of the last 12 requests failed" in text
        assert "The target a is out: it keeps failing. It began at 20" in text
    assert posted(hook) == [("budget_broken", "m"), ("target_ejected", "a")]
    assert sum(len(gateway.logged("alert")) for gateway in pair) == 2


@pytest.mark.parametrize(
    "before", [b"", STREAM_HEAD + PREAMBLE + event(content="hi")], ids=["at-once", "mid-stream"]
)
def test_a_hang_is_shown_to_those_who_wait_before_any_request_has_ended(
    serve, upstream, hook, before
):
    server = upstream(saying("hi"))
    gateway = serve(f"--webhook http://{hook.address}", route([server], BUDGET) + KEYS, ENV)
    for key in (ALICE, BOB) * 80:
        gateway.chat(headers=key)
    server.script = [before, Upstream.HANG]
    waiting = [gateway.begin(headers=ALICE) for _ in range(3)]
    for key in (OPS, ALICE):
        assert "3 open requests have had nothing" in headline(gateway, "STALLED", key)
    assert headline(gateway, "PASS", BOB)
    until(lambda: hook.seen)
    for link in waiting:
        link.close()
    gateway.stop()
    assert [json.loads(body)["status"] for _, body in hook.seen] == ["firing", "resolved"]
    assert json.loads(hook.seen[0][1])["event"] == "stalled"
