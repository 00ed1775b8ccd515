"""Where requests go, and what happens when a target stalls, fails or is full."""

import threading

import pytest
from gateways import DONE, PREAMBLE, Upstream, closing, read, route, until
from servers import STREAM_HEAD, event

from scripts import engine
from scripts.harness import simulator

STALL = [STREAM_HEAD + PREAMBLE, Upstream.HANG]
GOOD = PREAMBLE + event(content="b") + DONE
OVERLOADED = b'event: error\ndata: {"error":{"type":"overloaded_error","message":"Overloaded"}}\n\n'


def first_to_a(gateway, **named):
    """An untried target gets a trial now and then; this is the first request that did not."""
    return until(lambda: (reply := gateway.chat(**named)).headers["x-tokenpace-applied"] and reply)


@pytest.mark.parametrize(
    ("script", "outcome"),
    [
        (closing(500, {}), "HTTP 500"),
        (closing(429, {}), "HTTP 429"),
        (closing(401, {}), "HTTP 401"),
        (STREAM_HEAD + PREAMBLE, "empty"),
        ([STREAM_HEAD + PREAMBLE + OVERLOADED, Upstream.HANG], "stream_error"),
        (b"nonsense", "protocol_error"),
        (STALL, "timeout"),
    ],
)
def test_a_failure_before_the_first_token_is_not_seen(tokenpace, serve, upstream, script, outcome):
    servers = [upstream(script), upstream(STREAM_HEAD + GOOD)]
    gateway = serve(config=route(servers, 'first_token_timeout = "2s"'))
    reply = first_to_a(gateway)
    assert (reply.status, reply.target, reply.body) == (200, "b", GOOD)
    assert gateway.metric("tokenpace_other_attempts_total", target="a", outcome=outcome) == 1
    record = gateway.stop()[-1]
    assert f"(most often a: {outcome})" in " ".join(tokenpace("report").err.split())
    assert (record["status"], record["attempts"], record["tried"]) == ("ok", 2, f"a: {outcome}")
    assert record["ttft_ms"] >= record["attempt_began_ms"] > 0


def test_a_400_goes_back_untouched_and_is_not_retried(serve, upstream):
    refusal = b'{"error":  "too long"}'
    servers = [upstream(closing(400, refusal)) for _ in range(2)]
    reply = serve(config=route(servers)).chat()
    assert (reply.status, reply.body) == (400, refusal)
    assert sum(len(server.seen) for server in servers) == 1


def test_after_the_first_token_nothing_is_retried(serve, upstream):
    gate = threading.Event()
    servers = [upstream([STREAM_HEAD + event(content="a"), gate, OVERLOADED]) for _ in range(2)]
    link = serve(config=route(servers)).begin()
    reply = link.getresponse()
    gate.set()
    assert reply.read() == event(content="a") + OVERLOADED
    assert sum(len(server.seen) for server in servers) == 1
    link.close()


def test_when_all_fail_the_client_gets_a_status_that_it_retries_on(serve, upstream):
    gateway = serve(config=route([upstream(STREAM_HEAD + OVERLOADED) for _ in range(2)]))
    reply = gateway.chat()
    assert (reply.status, reply.headers["retry-after"]) == (503, "1")
    assert "Overloaded" in reply.json["error"]["message"]


def test_timeouts_apply_where_they_are_set(serve, upstream):
    server = upstream(STALL)
    limits = 'first_token_timeout = "1s"\nstall_timeout = "100ms"\ntimeout = "2s"'
    gateway = serve(config=route([server], limits))
    assert gateway.chat().status == 504
    server.script = [Upstream.HANG]
    assert gateway.chat(stream=False).status == 504
    server.script = [STREAM_HEAD + event(content="a"), Upstream.HANG]
    assert gateway.chat().events[-1]["error"]["code"] == "upstream_timeout"
    until(lambda: server.left == 3)
    assert [record["error"] for record in gateway.stop()] == [
        "no token within 1 s",
        "no end to the reply within 2 s",
        "no further token for 100 ms",
    ]


def test_a_hedge_wins_and_the_stalled_leg_is_closed(serve, upstream):
    stalls, backup = upstream(STALL), upstream(STREAM_HEAD + GOOD)
    config = route([stalls, backup], 'budget = "ttft=200ms"\nhedge = { max_spend = 0.1 }')
    gateway = serve(config=config)
    reply = first_to_a(gateway)
    assert (reply.target, reply.body, reply.headers["x-tokenpace-applied"]) == ("b", GOOD, "hedge")
    until(lambda: stalls.left == len(stalls.seen))
    assert gateway.metric("tokenpace_in_flight") == 0
    record = gateway.stop()[-1]
    assert (record["hedged"], record["tried"]) == (True, "a: outrun")
    assert record["effects"].endswith(";won")


@pytest.mark.parametrize(
    "named",
    [
        {"tools": [{"type": "web_search"}]},
        {"store": True},
        {"headers": {"x-tokenpace-priority": "batch", "x-tokenpace-budget": "ttft=10ms"}},
    ],
)
def test_what_must_not_run_twice_is_never_hedged(serve, upstream, named):
    never = threading.Event()

    class Slowly:
        def wait(self, _):
            never.wait(0.3)

    servers = [upstream([Slowly(), STREAM_HEAD + GOOD]) for _ in range(2)]
    gateway = serve(config=route(servers, 'budget = "ttft=10ms"\nhedge = { max_spend = 1 }'))
    assert gateway.chat(**named).status == 200
    assert sum(len(server.seen) for server in servers) == 1


def test_a_dead_target_is_ejected_and_taken_back(serve, upstream):
    address = f"127.0.0.1:{engine.free_port()}"
    gateway = serve(config=route([address, upstream()]))
    assert {gateway.chat().status for _ in range(30)} == {200}
    assert gateway.metric("tokenpace_target_ejected", target="a") == 1
    assert gateway.send({"model": "m"}, "/tokenize").target == "b"
    assert until(lambda: gateway.logged("target_ejected"))[0]["target"] == "a"
    assert gateway.logged("target_ejected")[0]["cause"] == "no_connection"
    with simulator("--base-delay", "1ms", "--tpot", "0", "--model", "m", listen=address):
        until(lambda: gateway.chat().target == "a")
    assert gateway.metric("tokenpace_target_ejected", target="a") == 0


def test_a_target_that_asks_for_a_pause_gets_one(serve, upstream):
    limited, other = upstream(closing(429, {}, "Retry-After: 100\r\n")), upstream()
    gateway = serve(config=route([limited, other]))
    assert {gateway.chat().status for _ in range(20)} == {200}
    assert len(limited.seen) == 1
    other.script = limited.script
    assert gateway.chat().headers["retry-after"] == "100"
    refused = gateway.chat()
    assert (refused.status, refused.json["error"]["code"]) == (429, "targets_rate_limited")


def test_engines_with_different_models_each_get_their_own(serve, upstream):
    def only(name):
        return upstream(lambda _, body: None if name in body else closing(404, {}))

    one, two = only(b'"x"'), only(b'"y"')
    gateway = serve(f"{one.address} {two.address}")
    assert {gateway.chat("x").status for _ in range(150)} == {200}
    assert len(two.seen) <= 2


def test_what_may_have_acted_or_was_an_answer_is_not_sent_again(serve, upstream):
    audio = {"message": {"audio": {"data": "AA"}}, "finish_reason": "stop"}
    spoken = closing(200, {"choices": [audio], "usage": {"completion_tokens": 40}})
    servers = [
        upstream(lambda _, body: STREAM_HEAD + PREAMBLE if b"tools" in body else spoken)
        for _ in range(2)
    ]
    gateway = serve(config=route(servers))
    assert "error" in gateway.chat(tools=[{"type": "mcp"}]).events[-1]
    assert gateway.chat(stream=False).status == 200
    assert [(r["status"], r["attempts"]) for r in gateway.stop()] == [("empty", 1), ("ok", 1)]


def test_a_targets_tpm_counts_output_that_it_did_not_report(serve, upstream):
    server = upstream(STREAM_HEAD + event(content="word " * 3_000) + DONE)
    gateway = serve(config=route([server], "max_queue = 0", a="tpm = 1000"))
    assert [gateway.chat().status for _ in range(2)] == [200, 503]


def test_regions_bind_fallbacks_too(serve, upstream):
    near, far = upstream(closing(500, {})), upstream()
    config = route([near, far], 'regions = ["eu"]', a='region = "eu"', b='region = "us"')
    gateway = serve(config=config)
    assert {gateway.chat().status for _ in range(6)} == {500}
    assert far.seen == []


def test_stored_runs_steer_the_very_first_request(tokenpace, serve):
    model = ["--prefill", "0", "--tpot", "1ms", "--model", "m"]
    with (
        simulator("--base-delay", "2s", *model) as best,
        simulator("--base-delay", "1ms", *model) as quick,
    ):
        config = route([best, quick], 'budget = "ttft=1.5s"')
        (tokenpace.folder / "tokenpace.toml").write_text(config)
        tokenpace("bench a b --requests 20 --concurrency 20 --output-tokens 3")
        gateway = serve(config=config)
        assert until(lambda: gateway.logged("started"))[0]["seeded_from"] == 40
        # One request in sixty goes to see whether the other has changed.
        for headers, wanted in (({}, "b"), ({"x-tokenpace-budget": "ttft=60s"}, "a")):
            links = [gateway.begin(headers=headers, max_tokens=2) for _ in range(5)]
            assert [read(link).target for link in links].count(wanted) >= 4
    assert all(record["predicted_p95_ms"] for record in gateway.stop())


@pytest.fixture
def held(upstream):
    """An upstream that answers one request for each release()."""
    slots = threading.Semaphore(0)

    class Turn:
        def wait(self, timeout):
            slots.acquire(timeout=timeout)

    server = upstream([Turn(), STREAM_HEAD + GOOD])
    server.release = slots.release
    return server


def queue_up(gateway, name, **headers):
    before = gateway.metric("tokenpace_queued")
    link = gateway.begin(headers=headers, user=name)
    until(lambda: gateway.metric("tokenpace_queued") > before)
    return link


def test_the_queue_goes_by_class_then_by_tenant(serve, held):
    gateway = serve(config=route([held], a="max_concurrency = 1"))
    links = [gateway.begin(user="first")]
    until(lambda: held.seen)
    links.append(queue_up(gateway, "batch", **{"x-tokenpace-priority": "batch"}))
    links += [
        queue_up(gateway, name, authorization=f"Bearer {name[0]}")
        for name in ("x1", "x2", "x3", "y1")
    ]
    links.append(queue_up(gateway, "urgent", **{"x-tokenpace-priority": "interactive"}))
    queue_up(gateway, "leaves").close()
    until(lambda: gateway.metric("tokenpace_queued") == 6)
    held.release(len(links))
    assert {read(link).status for link in links} == {200}
    order = [body.split(b'"user": "')[1].split(b'"')[0].decode() for _, body in held.seen]
    assert order == ["first", "urgent", "x1", "y1", "x2", "x3", "batch"]
    left, first, *rest = gateway.stop()
    assert (left["status"], left["target"], first["gateway_queue_ms"]) == (
        "cancelled",
        "(gateway)",
        0,
    )
    assert all(0 < record["gateway_queue_ms"] <= record["ttft_ms"] for record in rest)


def test_overload_is_refused_with_a_time_to_come_back(serve, held):
    gateway = serve(config=route([held], "max_queue = 1", a="max_concurrency = 1"))
    links = [gateway.begin()]
    until(lambda: held.seen)
    late = gateway.chat(headers={"x-tokenpace-budget": "ttft=50ms"})
    links.append(queue_up(gateway, "waits"))
    full = gateway.chat()
    for reply, code in ((late, "budget_unreachable"), (full, "queue_full")):
        assert (reply.status, reply.json["error"]["code"], reply.headers["retry-after"]) == (
            503,
            code,
            "1",
        )
    held.release(2)
    assert {read(link).status for link in links} == {200}
