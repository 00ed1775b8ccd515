"""Hung targets, providers' refusals, and whose failures count for whom."""

import contextlib
import threading
import time

import pytest
from gateways import DONE, HI, PREAMBLE, Upstream, closing, read, route, until
from servers import STREAM_HEAD, event

SILENT = [STREAM_HEAD + PREAMBLE, Upstream.HANG]
ANSWER = STREAM_HEAD + event(content="hi") + DONE
VECTORS = closing(200, {"data": [{"embedding": [1.0]}]})
CALLS = {
    "streamed": ("/v1/chat/completions", {"model": "m", "messages": HI, "stream": True}),
    "whole": ("/v1/chat/completions", {"model": "m", "messages": HI, "max_tokens": 5}),
    "speech": ("/v1/audio/speech", {"model": "m", "input": "hi"}),
    "image": ("/v1/images/generations", {"model": "m", "prompt": "hi"}),
    "embedding": ("/v1/embeddings", {"model": "m", "input": "hi"}),
}
NO_CREDIT = "Your credit balance is too low to access the Anthropic API."


def error(status, headers="", **fields):
    return closing(status, {"error": fields}, headers)


def as_tenant(name):
    return {"Authorization": f"Bearer {name}"}


def keyed(servers, settings=""):
    """With keys of their own, so that a client's is only its name."""
    key = 'headers = { Authorization = "Bearer the-targets-own-key" }'
    return route(servers, settings, **dict.fromkeys("abc"[: len(servers)], key))


def target_of(gateway, kind, patience=120):
    """None where the client gave up."""
    path, body = CALLS[kind]
    link = gateway.open(body, path)
    link.sock.settimeout(patience)
    with contextlib.suppress(TimeoutError):
        return read(link).target
    return None


def warmed(serve, upstream, kind, settings=""):
    usual = VECTORS if kind in ("embedding", "speech", "image") else None
    first, second = upstream(usual), upstream(usual)
    gateway = serve(config=route([first, second], settings))
    until(lambda: target_of(gateway, kind) and len(first.seen) >= 25)
    first.seen.clear()
    return gateway, first, second


@pytest.mark.parametrize("kind", ["streamed", "whole", "embedding"])
def test_calls_leave_a_hung_target_and_come_back(serve, upstream, kind):
    gateway, first, _ = warmed(serve, upstream, kind)
    usual, first.script = first.script, [Upstream.HANG]
    for _ in range(100):
        target_of(gateway, kind, patience=1)
    assert len(first.seen) <= 10
    assert gateway.metric("tokenpace_target_ejected", target="a") == 1
    assert until(lambda: gateway.logged("target_ejected"))[0]["cause"] == "silence"
    first.script = usual
    until(lambda: target_of(gateway, kind) == "a")


@pytest.mark.parametrize("fault", [[Upstream.HANG], closing(503, {})], ids=["hung", "503"])
@pytest.mark.parametrize("kind", ["speech", "image"])
def test_calls_of_another_kind_leave_a_bad_target_and_chat_stays(serve, upstream, kind, fault):
    gateway, first, _ = warmed(serve, upstream, kind)
    first.script = lambda head, _: fault if CALLS[kind][0] in head else None
    for _ in range(30):
        target_of(gateway, kind, patience=1)
    assert len(first.seen) <= 5
    assert gateway.chat().target == "a"
    first.script = VECTORS
    until(lambda: target_of(gateway, kind) == "a")


def test_a_passed_through_call_goes_back_from_a_target_that_lacks_its_path(serve, upstream):
    first, second = upstream(closing(503, {})), upstream(closing(404, {}))
    gateway = serve(config=route([first, second]))
    path, body = CALLS["image"]
    assert {gateway.send(body, path).status for _ in range(8)} == {503}
    assert len(second.seen) == 1


def test_new_calls_leave_a_target_whose_open_streams_are_all_silent(serve, upstream):
    gateway, first, _ = warmed(serve, upstream, "streamed")
    first.script = [STREAM_HEAD + event(content="hi"), Upstream.HANG]
    replies = []
    for _ in range(20):
        replies.append(gateway.begin().getresponse())
        time.sleep(0.1)
    assert len(first.seen) <= 10


def test_white_space_before_a_whole_reply_is_passed_on(serve, upstream):
    padded, finished = threading.Event(), threading.Event()
    head = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nConnection: close\r\n\r\n"
    whole = b'{"choices":[{"message":{"content":"hi"},"finish_reason":"stop"}]}'
    server = upstream([head, padded, b" ", finished, whole])
    link = serve(server.address).begin(stream=False)
    until(lambda: server.seen)
    time.sleep(0.6)
    padded.set()
    reply = link.getresponse()
    assert (reply.status, reply.read(1)) == (200, b"\n")
    finished.set()
    assert reply.read().strip() == whole


@pytest.mark.parametrize("kind", ["streamed", "whole"])
def test_with_a_budget_a_silent_attempt_is_failed_over(serve, upstream, kind):
    gateway, first, _ = warmed(serve, upstream, kind, 'budget = "ttft=300ms"')
    first.script = SILENT if kind == "streamed" else [Upstream.HANG]
    until(lambda: target_of(gateway, kind) == "b" and first.seen)
    until(lambda: first.left == 1)
    record = gateway.stop()[-1]
    assert (record["status"], record["applied"], record["hedged"]) == ("ok", "failover", False)


@pytest.mark.parametrize(
    ("late", "backup", "status"),
    [(ANSWER, closing(500, {}), 200), (ANSWER, SILENT, 200), (closing(400, {}), SILENT, 400)],
    ids=["fails", "hangs", "refused"],
)
def test_a_backup_never_spoils_or_delays_the_first_attempt(serve, upstream, late, backup, status):
    gateway, first, second = warmed(serve, upstream, "streamed", 'budget = "ttft=300ms"')
    asked = threading.Event()

    def script(*_):
        # Now and then the second is tried first, to see whether it has changed.
        if not first.seen:
            return closing(500, {})
        asked.set()
        return backup

    first.script, second.script = [asked, late], script
    reply = until(lambda: (reply := gateway.chat()) and asked.is_set() and reply)
    assert (reply.status, reply.target) == (status, "a")
    assert gateway.metric("tokenpace_in_flight") == 0


def test_what_thinks_writes_at_length_or_must_not_run_twice_is_left_to_run(serve, upstream):
    gateway, first, second = warmed(serve, upstream, "streamed", 'budget = "ttft=300ms"')
    gate = threading.Event()
    first.script = second.script = lambda *_: [gate, closing(400, {})]
    second.seen.clear()
    links = [
        gateway.begin(**fields)
        for fields in (
            {"reasoning_effort": "high"},
            {"store": True},
            {"tools": [{"type": "web_search"}]},
            {"stream": False, "max_tokens": 4_000},
        )
    ]
    gate.wait(2)
    gate.set()
    assert [read(link).status for link in links] == [400] * 4
    assert len(first.seen) + len(second.seen) == 4


def test_comments_are_sent_only_for_a_target_that_sends_something(serve, upstream):
    pinged, failed = threading.Event(), threading.Event()
    broken = b'event: error\ndata: {"error":{"message":"Broken"}}\n\n'
    alive = [STREAM_HEAD + PREAMBLE, pinged, b": ping\n\n", failed, broken]
    server = upstream(lambda _, body: alive if b"alive" in body else SILENT)
    gateway = serve(config=route([server], 'timeout = "1h"'))
    silent, link = gateway.begin(), gateway.begin(user="alive")
    until(lambda: len(server.seen) == 2)
    time.sleep(0.6)
    pinged.set()
    reply = link.getresponse()
    assert (reply.status, reply.read(11)) == (200, b": waiting\n\n")
    failed.set()
    assert b"upstream_stream_error" in reply.read()
    link.close()
    silent.sock.settimeout(0.1)
    with pytest.raises(TimeoutError):
        read(silent)


@pytest.mark.parametrize(
    "refusal",
    [
        error(400, type="invalid_request_error", message=NO_CREDIT),
        error(400, code="model_decommissioned"),
        error(498, code="capacity_exceeded"),
        error(402),
        error(200, message="Provider returned error"),
    ],
    ids=["credit", "retired", "498", "402", "200"],
)
def test_a_target_that_cannot_serve_is_failed_over_and_ejected(serve, upstream, refusal):
    gateway = serve(config=route([upstream(refusal), upstream(VECTORS)]))
    assert [target_of(gateway, "embedding") for _ in range(5)] == ["b"] * 5
    assert gateway.metric("tokenpace_target_ejected", target="a") == 1
    assert until(lambda: gateway.logged("target_ejected"))[0]["cause"] == "errors"


def test_a_client_cannot_have_a_refusal_quoted_back(serve, upstream):
    first, second = upstream(error(400, message=f"{NO_CREDIT}: unknown field")), upstream()
    gateway = serve(config=route([first, second]))
    assert {gateway.chat(**{NO_CREDIT: 1}).status for _ in range(5)} == {400}
    assert second.seen == []
    assert {record["quota"] for record in gateway.stop()} == {None}


def test_following_up_an_expired_response_counts_against_nobody(serve, upstream):
    stored = closing(200, {"id": "resp_1", "status": "completed", "output": []})
    first = upstream(lambda _, body: error(404) if b"previous" in body else stored)
    gateway = serve(config=route([first, upstream(stored)]))
    assert gateway.send({"model": "m", "input": "hi"}, "/v1/responses").target == "a"
    follow_up = {"model": "m", "input": "more", "previous_response_id": "resp_1"}
    assert {gateway.send(follow_up, "/v1/responses").status for _ in range(5)} == {404}
    assert gateway.metric("tokenpace_target_ejected") == 0


def test_what_one_tenant_provokes_does_not_move_another(serve, upstream):
    provoked = [
        error(500),
        error(403),
        error(404),
        error(429, "Retry-After: 100\r\n"),
        STREAM_HEAD + b'data: {"error":{"message":"no"}}\n\n',
    ]
    first = upstream()
    gateway = serve(config=keyed([first, upstream()]))
    for number, script in enumerate(provoked):
        first.script = lambda _, body, script=script: script if b"poison" in body else None
        assert gateway.chat(headers=as_tenant("good")).target == "a"
        for _ in range(5):
            assert gateway.ask("poison", headers=as_tenant(f"bad-{number}")).target == "b"
        assert gateway.metric("tokenpace_target_ejected") == 0
    assert gateway.chat(headers=as_tenant("good")).target == "a"


def test_a_passing_404_on_messages_is_believed_only_for_its_tenant(serve, upstream):
    server = upstream(lambda head, _: error(404) if "/messages" in head else None)
    gateway = serve(server.address)
    body = {"model": "m", "messages": HI, "max_tokens": 5}
    for tenant in ("one", "one", "two"):
        assert "translate" in gateway.send(body, "/v1/messages", as_tenant(tenant)).applied
    assert sum("/messages" in head for head, _ in server.seen) == 2
