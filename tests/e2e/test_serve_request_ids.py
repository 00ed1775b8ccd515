"""Request ids, and finding requests again: `runs show` and `runs export --where`."""

import json

from gateways import HI, WHOLE, closing, route, saying
from test_serve_views import ALICE, BOB, ENV, KEYS, OPS

PRICE = "price = { input = 100, output = 0 }"  # 10 cents for each of the scripted replies


def id_of(reply):
    (only,) = reply.headers.get_all("x-request-id")
    return only


def test_the_id_is_the_clients_or_else_the_targets_or_else_a_new_one(serve, upstream):
    server = upstream(closing(200, WHOLE, "X-Request-Id: req_target\r\n"))
    gateway = serve(config=route([server]))
    replies = [
        gateway.chat(headers=headers, stream=False)
        for headers in ({"X-Request-ID": "order-17"}, {}, {"x-request-id": "Where is my order?"})
    ]
    assert [id_of(reply) for reply in replies] == ["order-17", "req_target", "req_target"]
    assert replies[0].headers["x-tokenpace-target-request-id"] == "req_target"
    server.script = None
    replies += [gateway.chat(), gateway.chat(), gateway.chat("no-such-route")]
    ids = [id_of(reply) for reply in replies]
    assert len(set(ids)) == 5
    assert [record["request_id"] for record in gateway.stop()] == ids


def test_anthropics_clients_get_it_under_their_own_name(serve, upstream):
    gateway = serve(config=route([upstream(saying("hi"))]))
    for model in ("m", "no-such-route"):
        reply = gateway.send({"model": model, "max_tokens": 5, "messages": HI}, "/v1/messages")
        assert reply.headers.get_all("request-id") == [id_of(reply)]


def test_a_report_says_how_to_mend_what_the_gateway_refused(tokenpace, serve, upstream):
    keys = KEYS.replace('"ALICE"', '"ALICE"\nroutes = ["other"]')
    gateway = serve(
        config=route([upstream()]) + '[routes.other]\ntargets = ["a"]\n' + keys, env=ENV
    )
    assert gateway.chat(headers=ALICE).status == 403
    gateway.stop()
    done = tokenpace("report last")
    assert "that key's routes" in " ".join((done.out + done.err).split())
    assert "--api-key-env" not in done.out + done.err


def test_every_reply_has_one(serve, upstream):
    gateway = serve(config=route([upstream()], "cache = {}") + KEYS, env=ENV)
    replies = [
        gateway.chat(headers=ALICE),
        gateway.chat(headers=ALICE),
        gateway.chat(),
        gateway.send(path="/healthz"),
        gateway.send(path="/v1/models", headers=ALICE),
        gateway.send({"model": "m"}, "/v1/moderations", ALICE),
    ]
    assert [replies[1].cache, replies[2].status] == ["hit", 401]
    assert len({id_of(reply) for reply in replies}) == len(replies)
    assert b"\r\nx-request-id: req_" in gateway.raw(b"nonsense\r\n\r\n")


def test_a_request_or_a_task_is_found_by_any_of_its_ids(tokenpace, serve, upstream):
    gateway = serve(config=route([upstream(closing(500, {})), upstream(saying("hi"))], b=PRICE))
    trace = "ab" * 16
    for name in ("first", "second"):
        headers = {"x-request-id": name, "traceparent": f"00-{trace}-{'2' * 16}-01"}
        gateway.chat(headers=headers, stream=False)
    gateway.stop()
    serve().stop()

    shown = tokenpace("runs show first").out
    for words in ("b: ok", "a: HTTP 500", "failover", "in 1,000", "$0.10", f"trace {trace}"):
        assert words in shown
    assert "second" not in shown
    assert "in 2 model calls" in tokenpace(f"runs show {trace}").out
    found = tokenpace("runs show c1 --json").json["records"]
    assert [(each["request_id"], each["route"]) for each in found] == [
        ("first", "m"),
        ("second", "m"),
    ]
    assert "has the id third" in tokenpace("runs show third", status=2).err


def test_spend_and_requests_are_counted_and_exported_by_key(tokenpace, serve, upstream):
    server = upstream(saying("hi"))
    gateway = serve(config=route([server], 'budget = "ttft=60s"', a=PRICE) + KEYS, env=ENV)
    for key in [ALICE] * 100 + [BOB]:
        gateway.chat(headers=key, stream=False)
    server.script = closing(500, {})
    for _ in range(50):
        gateway.chat(headers=ALICE, stream=False)

    def figures(viewer, tenant):
        return [
            round(gateway.metric("tokenpace_tenant_cost_usd_total", viewer, tenant=tenant), 6),
            gateway.metric("tokenpace_tenant_requests_total", viewer, tenant=tenant),
        ]

    assert [figures(OPS, "alice"), figures(OPS, "bob")] == [[10, 150], [0.1, 1]]
    assert [figures(BOB, "alice"), figures(BOB, "bob")] == [[0, 0], [0.1, 1]]
    gateway.stop()

    lines = tokenpace("runs export last --where tenant=bob").out.splitlines()
    assert [json.loads(line)["tenant"] for line in lines] == ["bob"]
    tokenpace("runs export last --where tenant=alice --records alice.jsonl")
    assert tokenpace("report alice.jsonl --json").result["failed"] == 50
    tokenpace("runs export last --where tenant=alice --where status=ok --records good.jsonl")
    assert tokenpace("report good.jsonl --json").json["verdict"] == "undecided"
    assert "No record matches" in tokenpace("runs export last --where tenant=carol").err
    tokenpace("runs export last --where nonsense=1 --records good.jsonl", status=2)
    assert len((tokenpace.folder / "good.jsonl").read_text().splitlines()) == 100
