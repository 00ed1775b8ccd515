"""The gateway as a drop-in: what passes through it, and how it ends what breaks."""

import gzip
import json
import threading

import pytest
from gateways import DONE, HI, PREAMBLE, WHOLE, Upstream, closing, read, route, until
from servers import STREAM_HEAD, event

ODD = b'{ "z":1.0,"model" : "m","seed":18446744073709551617,"s":"\\ud83d\\u00e9",\n"messages":[] }'
PATHS = ["chat/completions", "completions", "responses", "messages", "embeddings"]


@pytest.mark.parametrize("path", PATHS)
def test_bytes_pass_both_ways_unchanged(serve, upstream, path):
    answer = b'{"id" : "x",  "n":1.50, "choices":[{"text":"a","finish_reason":"stop"}]}'
    server = upstream(closing(200, answer, "X-Request-Id: 7\r\n"))
    headers = {"anthropic-beta": "b1", "X-Mine": "1", "Accept-Encoding": "gzip"}
    reply = serve(server.address).send(ODD, f"/v1/{path}?beta=true", headers)
    assert (reply.status, reply.body, reply.headers["x-request-id"]) == (200, answer, "7")
    assert server.seen[0][0].startswith(f"POST /v1/{path}?beta=true HTTP/1.1")
    assert server.seen[0][1] == ODD
    assert [server.header(name.lower()) for name in headers] == ["b1", "1", "identity"]
    assert (reply.target, reply.headers["x-tokenpace-cache"]) == (server.address, "off")
    assert reply.headers["x-tokenpace-applied"] == ""
    assert reply.headers["server-timing"].startswith("queue;dur=0.000, upstream;dur=")


def test_a_routes_model_is_spliced_in_and_nothing_else_moves(serve, upstream):
    server = upstream()
    gateway = serve(config=route([server]).replace('model = "m"', 'model = "real"'))
    assert gateway.send(ODD).status == 200
    assert server.seen[0][1] == ODD.replace(b'"m"', b'"real"')
    assert [model["id"] for model in gateway.send(path="/v1/models").json["data"]] == ["m"]
    unknown = gateway.chat("other")
    assert (unknown.status, unknown.json["error"]["code"]) == (404, "model_not_found")


def test_a_targets_own_settings_are_applied_and_named(serve, upstream):
    server = upstream()
    own = 'reasoning = "low"\nextra_body = { options = { b = 2 } }\nheaders = { X-Team = "t" }'
    reply = serve(config=route([server], a=own)).chat(options={"a": 1}, headers={"X-Team": "u"})
    assert reply.headers["x-tokenpace-applied"] == "reasoning, extra_body"
    assert (server.body["options"], server.body["reasoning_effort"]) == ({"a": 1, "b": 2}, "low")
    assert server.header("x-team") == "t"


def test_an_engine_that_refuses_a_routes_name_is_asked_with_none(serve, upstream):
    server = upstream(lambda _, body: closing(404, {}) if b'"model"' in body else None)
    gateway = serve(config=route([server]).replace('model = "m"', ""))
    assert [gateway.chat().status for _ in range(2)] == [200, 200]
    assert [b'"model"' in body for _, body in server.seen] == [True, False, False]


def test_other_paths_pass_through_and_leave_no_record(serve, upstream):
    file = bytes(range(256)) * 12_000
    server = upstream(lambda head, body: closing(201, body or b"list"))
    gateway = serve(f"{server.address}/openai/v1")
    assert gateway.send(file, "/v1/files").body == file
    assert gateway.send(path="/v1/models?limit=1").body == b"list"
    assert gateway.send(path="/v1/files/f", method="DELETE").status == 201
    assert gateway.send(path="/props", method="HEAD").headers["content-length"] == "4"
    assert [head.split(" HTTP")[0] for head, _ in server.seen] == [
        "POST /openai/v1/files",
        "GET /openai/v1/models?limit=1",
        "DELETE /openai/v1/files/f",
        "HEAD /openai/props",
    ]
    assert gateway.metric("tokenpace_passed_through_total") == 4
    assert gateway.stop() == []


@pytest.mark.parametrize("count", [1, 2])
def test_the_client_has_each_event_before_the_next_is_sent(serve, upstream, count):
    gate = threading.Event()
    first = event(content="a")
    servers = [upstream([STREAM_HEAD + first + first[:9], gate, first[9:] + DONE])] * count
    link = serve(config=route(servers, "hedge = {}\ninclude_usage = true")).begin()
    reply = link.getresponse()
    assert reply.read(len(first)) == first
    gate.set()
    assert reply.read() == first + DONE
    link.close()


def test_a_broken_stream_ends_in_an_error_and_not_in_half_an_event(serve, upstream):
    gateway = serve(upstream(STREAM_HEAD + event(content="a") * 40 + b'data: {"cho').address)
    *tokens, last = gateway.chat().events
    assert (len(tokens), last["error"]["code"]) == (40, "upstream_truncated")
    assert [record["status"] for record in gateway.stop()] == ["truncated"]


def test_a_broken_download_is_not_made_to_look_whole(serve, upstream):
    gateway = serve(upstream(closing(200, b"0123456789")[:-3]).address)
    with pytest.raises(Exception, match="IncompleteRead"):
        gateway.send(path="/v1/files/f/content")
    assert gateway.chat(stream=False).status == 502


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("sent", [b"", STREAM_HEAD + PREAMBLE + event(content="a")])
def test_a_client_that_leaves_closes_its_leg(serve, upstream, path, sent):
    server = upstream([sent, Upstream.HANG])
    gateway = serve(server.address)
    link = gateway.open({"model": "m", "stream": bool(sent)}, f"/v1/{path}")
    until(lambda: server.seen)
    link.close()
    until(lambda: server.left == 1)
    assert gateway.metric("tokenpace_in_flight") == 0
    assert [record["status"] for record in gateway.stop()] == ["cancelled"]


def test_a_client_that_does_not_read_holds_the_target_back(serve, upstream):
    piece, count = event(content="a" * 60_000), 600
    sent = threading.Semaphore(0)

    class Sent:
        def wait(self, _):
            sent.release()

    server = upstream([STREAM_HEAD, *[piece, Sent()] * count, DONE])
    gateway = serve(server.address)
    link = gateway.begin()
    assert sent.acquire(timeout=120)
    before_it_stopped = sum(1 for _ in iter(lambda: sent.acquire(timeout=4), False))
    assert before_it_stopped < count - 1
    assert read(link).body == piece * count + DONE
    (record,) = gateway.stop()
    assert (record["status"], record["tps"]) == ("ok", None)


def test_usage_is_asked_for_only_where_the_route_says_and_then_kept_from_the_client(
    serve, upstream
):
    usage = b'data: {"choices":[],"usage":{"prompt_tokens":77,"completion_tokens":1}}\n\n'
    start, end = event(content="hi"), b"data: [DONE]\n\n"
    server = upstream(
        lambda _, body: STREAM_HEAD + start + usage * (b"include_usage" in body) + end
    )
    gateway = serve(config=route([server]))
    assert gateway.chat().body == start + end
    gateway.reload(route([server], "include_usage = true"))
    assert gateway.chat().body == start + end
    assert gateway.chat(stream_options={"include_usage": True}).body == start + usage + end
    counts = [(r["tokens_estimated"], r["input_tokens"] == 77) for r in gateway.stop()]
    assert counts == [(True, False), (False, True), (False, True)]


def test_a_stored_conversation_stays_on_its_target(serve, upstream):
    def stores(name):
        output = [{"type": "message", "content": [{"text": "a"}]}]
        return closing(200, {"id": f"resp_{name}", "status": "completed", "output": output})

    first, second = upstream(closing(500, {})), upstream(stores("b"))
    gateway = serve(config=route([first, second]))
    assert gateway.send({"model": "m", "input": "hi"}, "/v1/responses").target == "b"
    first.script = stores("a")
    again = {"model": "m", "input": "more", "previous_response_id": "resp_b"}
    assert gateway.send(again, "/v1/responses").target == "b"
    assert gateway.send(path="/v1/responses/resp_b").target == "b"
    second.script = closing(500, {})
    assert gateway.send(again, "/v1/responses").status == 500
    assert len(first.seen) == 1
    assert [record["step"] for record in gateway.stop()] == [0, 1, 2]


def test_large_and_compressed_replies_pass(serve, upstream):
    vectors = json.dumps({"data": [0.123456789] * 900_000}).encode()
    packed = gzip.compress(json.dumps(WHOLE).encode())
    server = upstream(closing(200, vectors))
    gateway = serve(server.address)
    assert gateway.send({"model": "e", "input": "a"}, "/v1/embeddings").body == vectors
    server.script = closing(200, packed, "Content-Encoding: gzip\r\n")
    picture = [
        {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 3_000_000}}
    ]
    assert gateway.send({"messages": [*HI, {"role": "user", "content": picture}]}).body == packed
    records = gateway.stop()
    assert [(r["status"], r["api"]) for r in records] == [
        ("ok", "openai-embeddings"),
        ("ok", "openai-chat"),
    ]
    assert records[1]["request_bytes"] < 5_000


def test_a_target_that_closes_idle_connections_fails_no_client(serve, upstream):
    unannounced = closing(200, WHOLE).replace(b"Connection: close\r\n", b"")
    gateway = serve(upstream(unannounced).address)
    assert {gateway.chat(stream=False).status for _ in range(50)} == {200}
