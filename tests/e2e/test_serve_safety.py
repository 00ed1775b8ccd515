"""Who may use the gateway, where keys go, and its limits."""

import base64
import socket
import ssl
import urllib.request

import pytest
from gateways import DONE, closing, route, until
from servers import STREAM_HEAD, event

from scripts.harness import self_signed

WEB, JOBS, THEIRS = "web-0123456789", "jobs-0123456789", "sk-upstream-0123456789"
ENV = {"WEB_KEY": WEB, "JOBS_KEY": JOBS, "UP_KEY": THEIRS}
KEYS = """
[keys.web]
key_env = "WEB_KEY"
priority = "interactive"
[keys.jobs]
key_env = "JOBS_KEY"
priority = "batch"
rpm = 2
"""
OWN_KEY = 'api_key_env = "UP_KEY"'


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def test_keys_guard_everything_but_the_health_check(serve, upstream):
    server = upstream()
    gateway = serve(config=route([server]) + KEYS, env=ENV)
    for headers in ({}, bearer(WEB[:-1]), bearer(WEB + WEB), bearer("")):
        assert gateway.chat(headers=headers).status == 401
        for path in ("/", "/data.json", "/metrics", "/v1/models", "/v1/files"):
            assert gateway.send(path=path, headers=headers).status == 401
    assert gateway.send(b"x" * 3_000_000).status == 401
    assert (gateway.send(path="/healthz").status, server.seen) == (200, [])
    password = {"Authorization": "Basic " + base64.b64encode(f"me:{WEB}".encode()).decode()}
    assert gateway.send(path="/", headers=password).status == 200
    assert gateway.chat(headers=password).status == 401
    assert gateway.chat(headers={"x-api-key": WEB}).status == 200


@pytest.mark.parametrize(("settings", "sent"), [(OWN_KEY, f"Bearer {THEIRS}"), ("", None)])
def test_a_gateway_key_never_goes_upstream(serve, upstream, settings, sent):
    server = upstream(lambda head, _: closing(200, {"data": []}) if "/files" in head else None)
    gateway = serve(config=route([server], a=settings) + KEYS, env=ENV)
    headers = bearer(WEB) | {"x-api-key": WEB, "X-Other": WEB, "Cookie": "a=b"}
    assert gateway.chat(headers=headers).status == 200
    assert gateway.send(path="/v1/files", headers=headers).status == 200
    assert gateway.send(path=f"/v1/files?key={WEB}", headers=headers).status == 400
    assert not any(WEB in head or "a=b" in head for head, _ in server.seen)
    assert server.header("authorization", 0) == sent


@pytest.mark.parametrize(
    "script",
    [
        closing(401, {"error": {"message": f"bad key {THEIRS}"}}, f"X-Echo: {THEIRS}\r\n"),
        closing(200, {"choices": [{"text": THEIRS}]}, f"X-Echo: Bearer {THEIRS}\r\n"),
        STREAM_HEAD + event(content=THEIRS) + DONE,
    ],
)
def test_an_upstream_key_never_comes_back(serve, upstream, script):
    gateway = serve("--log requests", config=route([upstream(script)], a=OWN_KEY), env=ENV)
    claude = gateway.send({"model": "m", "messages": [], "max_tokens": 9}, "/v1/messages")
    for reply in (gateway.chat(), gateway.send(path="/v1/echo"), claude):
        assert b"***" in reply.body
        assert THEIRS not in reply.body.decode() + str(reply.headers)
    assert THEIRS not in str(gateway.stop()) + gateway.log.read_text()


def test_a_key_has_its_own_priority_and_rate(serve, upstream):
    gateway = serve(config=route([upstream()]) + KEYS, env=ENV)
    urgent = {"x-tokenpace-priority": "interactive"}
    replies = [gateway.chat(headers=bearer(JOBS) | urgent) for _ in range(3)]
    assert [reply.status for reply in replies] == [200, 200, 429]
    assert 1 <= int(replies[2].headers["retry-after"]) <= 30
    assert gateway.send({}, "/completion", bearer(JOBS)).status == 429
    assert "any key" in gateway.reload(route([upstream()]), "reload_failed")["message"]
    assert gateway.chat(headers=bearer(WEB)).status == 200
    assert [(r["tenant"], r["priority"], r["status"]) for r in gateway.stop()][1:] == [
        ("jobs", "batch", "ok"),
        ("jobs", "batch", "rate_limited"),
        ("web", "interactive", "ok"),
    ]


def test_a_clients_own_key_goes_to_the_first_target_alone(serve, upstream):
    first, fallback = upstream(closing(500, {"error": f"no {WEB}"})), upstream()
    gateway = serve(config=route([first, fallback]))
    for key in (WEB, JOBS) * 4:
        assert gateway.chat(headers=bearer(key)).target == "b"
    assert first.header("authorization") in (f"Bearer {WEB}", f"Bearer {JOBS}")
    assert not any("authorization" in head.lower() for head, _ in fallback.seen)
    records = gateway.stop()
    assert len({record["tenant"] for record in records}) == 2
    assert WEB not in str(records)


def test_a_provider_by_name_needs_no_key_or_model(serve, upstream):
    server = upstream()
    gateway = serve("openai", env={"OPENAI_BASE_URL": f"http://{server.address}/v1"})
    assert gateway.chat("gpt-x", headers=bearer(WEB)).target == "openai"
    assert (server.header("authorization"), server.body["model"]) == (f"Bearer {WEB}", "gpt-x")


def test_without_keys_a_web_page_cannot_use_it(serve, upstream):
    server = upstream()
    gateway = serve(f"{server.address} --allow-host gw.example")
    for headers in (
        {"Host": "rebound.example"},
        {"Origin": "https://site.example"},
        {"Origin": "null"},
        {"Origin": "http://localhost:3000"},
        {"Sec-Fetch-Site": "cross-site"},
    ):
        assert gateway.chat(headers=headers).status == 403
        assert gateway.send(path="/metrics", headers=headers).status == 403
    assert server.seen == []
    for host in ("localhost:1", "[::1]:1", "gw.example"):
        assert gateway.chat(headers={"Host": host, "Origin": f"http://{host}"}).status == 200


def test_another_address_needs_keys_or_consent(tokenpace):
    words = "serve localhost:1 --listen 0.0.0.0:0 --check"
    assert "--no-keys" in tokenpace(words, status=2).err
    assert "valid" in tokenpace(f"{words} --no-keys").out


def test_a_client_cannot_choose_where_a_request_goes(serve, upstream):
    server, other = upstream(), upstream()
    gateway = serve(f"{server.address}/app/v1")
    for path in (
        f"http://{other.address}/v1/models",
        "//x/y",
        "/v1/../../admin",
        "/v1/%2E%2e/admin",
        "/v1/chat/%63ompletions",
        "/v1//chat/completions",
        "/v1/./messages",
        "/v1/messages;a",
    ):
        assert gateway.send(path=path).status == 400
    assert gateway.chat(other.address, headers={"Host": other.address}).status == 200
    assert (other.seen, server.header("host")) == ([], server.address)


@pytest.mark.parametrize(
    ("framing", "status"),
    [
        ("Content-Length: 5\r\nTransfer-Encoding: chunked", 400),
        ("Transfer-Encoding: chunked\r\nContent-Length: 5", 400),
        ("Content-Length: 5\r\nContent-Length: 6", 400),
        ("Content-Length: 5\r\nContent-Length: 5", 400),
        ("Content-Length: 5, 5", 400),
        ("Content-Length: +5", 400),
        ("Content-Length : 5", 400),
        ("Transfer-Encoding: gzip, chunked", 400),
        ("Transfer-Encoding: identity", 400),
        ("Host: localhost\r\nContent-Length: 5", 400),
        ("Content-Length: 99999999999", 413),
        (f"X: {'x' * 70_000}", 431),
    ],
    ids=lambda value: str(value)[:60],
)
def test_ambiguous_or_oversized_requests_are_refused(serve, upstream, framing, status):
    server = upstream()
    head = f"POST /v1/files HTTP/1.1\r\nHost: localhost\r\n{framing}\r\n\r\n0\r\n\r\n"
    reply = serve(server.address).raw(head.encode())
    assert reply.startswith(f"HTTP/1.1 {status} ".encode())
    assert b'{"error":' in reply
    assert server.seen == []


def test_bad_bodies_and_headers_get_clear_errors(serve, upstream):
    gateway = serve(f"{upstream().address} --max-body 1M")
    assert "1,000,000" in gateway.send(b" " * 5_000_000).json["error"]["message"]
    assert gateway.send(iter([b" " * 600_000] * 2)).status == 413
    assert gateway.send(iter([b'{"messages"', b":[]}"])).status == 200
    for body, code in ((b"{", "invalid_json"), (b'{"a":' + b"[" * 100_000, "body_too_deep")):
        assert gateway.send(body).json["error"]["code"] == code
    for name in ("budget", "priority", "tags", "spans"):
        reply = gateway.chat(headers={f"x-tokenpace-{name}": "nonsense"})
        assert (reply.status, reply.json["error"]["code"]) == (400, f"invalid_{name}")
    assert gateway.send(b"{", "/v1/messages").json["type"] == "error"


def test_slow_senders_and_surplus_connections_are_turned_away(serve, upstream):
    gateway = serve(f"{upstream().address} --client-timeout 300ms")
    assert gateway.raw(b"POST /v1/chat/completions HTTP/1.1\r\nX").startswith(b"HTTP/1.1 408")
    assert gateway.raw(b"") == b""
    gateway = serve(f"{upstream().address} --max-connections 1")
    with socket.create_connection(("127.0.0.1", gateway.port)):
        assert gateway.chat().status == 503
    until(lambda: gateway.chat().status == 200)


def test_it_serves_tls_and_old_clients(tokenpace, serve, upstream):
    server = upstream()
    certificate, key = self_signed(tokenpace.folder)
    gateway = serve(f"{server.address} --tls-cert {certificate} --tls-key {key}")
    trust = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=certificate))
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), trust)
    with opener.open(f"{gateway.url}/v1/chat/completions", b'{"stream":true}') as reply:
        assert reply.read().endswith(DONE)
    old = b'POST /v1/chat/completions HTTP/1.0\r\nContent-Length: 15\r\n\r\n{"stream":true}'
    assert serve(server.address).raw(old).endswith(b"\r\n\r\n" + event(content="hi") + DONE)
