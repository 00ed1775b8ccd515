"""`tokenpace collect`, as an app's exporter and its operator meet it."""

import concurrent.futures
import gzip
import http.client
import json
import re
import signal
import socket
import sqlite3
import ssl
import zlib

import pytest
from gateways import Gateway, closing, read, until
from made_up_traces import chat, request, span, trace
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as otlp
from servers import serving

from scripts.harness import self_signed

JSON = {"Content-Type": "application/json"}
PROTOBUF = {"Content-Type": "application/x-protobuf"}
# 127.0.0.1 in a spelling that is not taken for loopback, so that no test opens a port to others.
ELSEWHERE = "0x7f000001:0"
KEYS = """
[keys.a]
key_env = "A"
[keys.b]
key_env = "B"
[keys.boss]
key_env = "BOSS"
admin = true
"""
SECRETS = {"A": "made-up-a", "B": "made-up-b", "BOSS": "made-up-boss"}


class Collector(Gateway):
    def __init__(self, tokenpace, words="", env=None):
        self.tokenpace = tokenpace
        self.log = tokenpace.folder / "collect.log"
        listen = "" if "--listen" in words else "--listen :0"
        with self.log.open("w") as log:
            self.process = tokenpace.start(f"collect {listen} {words}", env=env, stderr=log)
        self.url = self.process.stdout.readline().strip()
        assert self.url, self.log.read_text()
        self.port = int(self.url.rpartition(":")[2])

    def export(self, spans, **headers):
        return self.send(request(spans), "/v1/traces", JSON | headers)

    def page(self, headers=None):
        return self.send(path="/data.json", headers=headers).json

    def interrupt(self):
        self.process.send_signal(signal.SIGINT)
        return self.tokenpace.finish(self.process, 130).out


def tasks(numbers, ms=900, kind="answer", **more):
    root = span(kind, 0, ms, span("search", 0, 300), chat(300, ms - 300, **more))
    return [each for number in numbers for each in trace(number, root)]


def protobuf_of(count):
    """That many traces of one span."""
    message = otlp.ExportTraceServiceRequest()
    spans = message.resource_spans.add().scope_spans.add().spans
    for number in range(1, count + 1):
        spans.add(
            trace_id=number.to_bytes(16, "big"),
            span_id=b"12345678",
            name="answer",
            start_time_unix_nano=1_767_225_600 * 10**9,
            end_time_unix_nano=1_767_225_601 * 10**9,
        )
    return message


def times_of(records):
    return [each["task_ms"] for each in records if each["api"] == "task"]


def test_from_the_first_trace_to_the_summary_and_the_next_command(tokenpace):
    elsewhere = {"OTEL_EXPORTER_OTLP_ENDPOINT": "not even a URL"}
    collect = Collector(tokenpace, "--budget task=3s --tag team=x --attribute app.plan", elsewhere)
    assert collect.url == f"http://localhost:{collect.port}"
    until(lambda: f"OTEL_EXPORTER_OTLP_ENDPOINT={collect.url}\n" in collect.log.read_text())
    assert collect.send(path="/healthz").body == b"ok\n"
    assert collect.page()["headline"]["word"] == "READY"

    kept = {"app.plan": "free", "gen_ai.input.messages": "a private question"}
    spans = tasks(range(200), attributes=kept)
    assert collect.export([each for each in spans if each["parentSpanId"]]).status == 200
    assert collect.metric("tokenpace_open_traces") == 200
    for _ in range(2):
        assert collect.export([each for each in spans if not each["parentSpanId"]]).json == {}
    assert collect.metric("tokenpace_open_traces") == 0
    until(lambda: collect.page()["headline"]["word"] == "PASS")
    assert [each["target"] for each in collect.page()["live"]["stations"]] == ["answer"]

    assert "PASS" in collect.interrupt()
    run = tokenpace("runs --json").json["runs"][0]
    assert (run["source"], run["tags"]) == ("collect", {"team": "x"})
    assert "The first traces have come." in collect.log.read_text()
    assert f"tokenpace explain --run {run['run']}\n" in collect.log.read_text()
    records = tokenpace.records()
    assert (times_of(records), len(records)) == ([900] * 200, 400)
    assert all(each["tags"]["app.plan"] == "free" for each in records)
    assert not any(b"private" in path.read_bytes() for path in tokenpace.folder.iterdir())


@pytest.mark.parametrize(
    ("encoding", "compress"),
    [
        ("identity", bytes),
        ("deflate", zlib.compress),
        ("gzip", lambda data: gzip.compress(data[:9]) + gzip.compress(data[9:])),
    ],
)
def test_what_got_200_outlives_kill_9(tokenpace, encoding, compress):
    collect = Collector(tokenpace)
    message = protobuf_of(4)
    message.resource_spans[0].scope_spans[0].spans[0].trace_id = b""
    body = compress(message.SerializeToString())
    reply = collect.send(body, "/v1/traces", PROTOBUF | {"Content-Encoding": encoding})
    collect.process.kill()
    assert (reply.status, reply.headers["Content-Type"]) == (200, "application/x-protobuf")
    rejected = otlp.ExportTraceServiceResponse.FromString(reply.body).partial_success
    assert (rejected.rejected_spans, "no ids" in rejected.error_message) == (1, True)
    assert times_of(tokenpace.records()) == [1000] * 3


def test_a_store_that_fails_gets_503_and_loses_nothing(tokenpace):
    collect = Collector(tokenpace)
    spans = tasks([0])
    assert collect.export(spans[:-1]).status == 200
    store = sqlite3.connect(tokenpace.db, isolation_level=None)
    store.execute("CREATE TRIGGER t BEFORE INSERT ON records BEGIN SELECT raise(FAIL, 'no'); END")
    reply = collect.export(spans[-1:])
    assert (reply.status, reply.headers["Retry-After"]) == (503, "1")
    until(lambda: "cannot be stored" in collect.log.read_text())
    store.execute("DROP TRIGGER t")
    store.close()
    assert collect.export(spans[-1:]).status == 200
    assert collect.metric("tokenpace_exports_refused_total", code="503") == 1
    assert collect.metric("tokenpace_spans_accepted_total") == 3
    assert times_of(collect.stop()) == [900]


def test_exporters_that_send_at_once_are_each_answered(tokenpace):
    collect = Collector(tokenpace)
    spans = tasks(range(40))
    with concurrent.futures.ThreadPoolExecutor(12) as pool:
        replies = pool.map(collect.export, [spans[first::24] for first in range(24)])
        assert {reply.status for reply in replies} == {200}
    assert times_of(collect.stop()) == [900] * 40


def test_what_is_too_large_is_refused_for_good(tokenpace):
    collect = Collector(tokenpace)
    packed = PROTOBUF | {"Content-Encoding": "gzip"}
    reply = collect.send(gzip.compress(bytes(21 << 20), 1), "/v1/traces", packed)
    assert (reply.status, b"20 MiB" in reply.body) == (413, True)
    reply = collect.send(protobuf_of(50_001).SerializeToString(), "/v1/traces", PROTOBUF)
    assert (reply.status, b"50,000 spans" in reply.body) == (413, True)
    head = b"POST /v1/traces HTTP/1.1\r\nHost: localhost\r\nContent-Length: 30000000\r\n\r\n"
    assert collect.raw(head).startswith(b"HTTP/1.1 413")
    assert collect.metric("tokenpace_exports_refused_total", code="413") == 3
    assert collect.stop() == []


def test_an_sdks_other_signals_are_taken_and_its_mistakes_are_named_once(tokenpace):
    collect = Collector(tokenpace)
    for path in ("/v1/metrics", "/v1/logs"):
        reply = collect.send(b"\n\0", path, PROTOBUF)
        assert (reply.status, reply.body) == (200, b"")
    for _ in range(3):
        collect.raw(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0")
        assert collect.send(b"", "/", PROTOBUF).status == 404
    collect.interrupt()
    grpc, path = re.findall("warning: (.*)", collect.log.read_text())
    assert "gRPC" in grpc
    assert "OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf" in grpc
    assert "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT needs that path" in path
    assert "No trace came" in collect.log.read_text()


def test_each_address_of_localhost_reaches_it(tokenpace):
    collect = Collector(tokenpace)
    for *_, address in socket.getaddrinfo("localhost", collect.port, type=socket.SOCK_STREAM):
        link = http.client.HTTPConnection(*address[:2], timeout=120)
        link.request("GET", "/healthz")
        assert read(link).status == 200


def test_a_kind_of_task_alerts_once_when_it_breaks_the_budget_and_once_on_recovery(tokenpace):
    posted = []

    def hook(_head, body, link):
        posted.append(json.loads(body))
        link.sendall(closing(200, {}))

    with serving(hook) as address:
        collect = Collector(tokenpace, f"--budget task=3s --webhook http://{address}/alerts")
        spans = tasks(range(30), 4000) + tasks(range(30, 150)) + tasks(range(200, 230), kind="ok")
        assert collect.export(spans).status == 200
        until(lambda: len(posted) >= 2)
        assert collect.metric("tokenpace_tasks_total", target="answer", status="ok") == 150
        assert collect.metric("tokenpace_task_duration_seconds_sum", target="ok") == pytest.approx(
            27
        )
        missed = {"outcome": "missed", "clause": "task.p95<=3000ms"}
        assert collect.metric("tokenpace_clause_requests_total", **missed) == 30
        assert collect.metric("tokenpace_requests_total", target="m", status="ok") == 180
        assert collect.metric("tokenpace_budget_broken") == 0
        assert len(collect.page()["live"]["alerts"]) == 2
        out = collect.interrupt()
    assert [(each["target"], each["event"]) for each in posted] == [
        ("answer", "budget_broken"),
        ("answer", "recovered"),
    ]
    assert re.search(r"ALERT  answer has broken the budget task=3s: \d+ of the last \d+ tasks", out)


def test_without_keys_only_this_machine_and_no_web_page_may_send(tokenpace):
    assert "--no-keys" in tokenpace(f"collect --listen {ELSEWHERE}", status=2).err
    collect = Collector(tokenpace, f"--listen {ELSEWHERE} --no-keys --allow-host traces.example")
    assert collect.export(tasks([0]), Host="other.example").status == 403
    assert collect.export(tasks([1]), Origin="https://other.example").status == 403
    assert collect.send(path="/data.json", headers={"Host": "other.example"}).status == 403
    assert collect.export(tasks([2], 700), Host="traces.example").status == 200
    assert times_of(collect.stop()) == [700]


def test_a_key_sees_only_its_own_traces(tokenpace):
    (tokenpace.folder / "keys.toml").write_text(KEYS)
    collect = Collector(tokenpace, "--config keys.toml --tag owner=operator", SECRETS)
    a, b, boss = ({"x-api-key": secret} for secret in SECRETS.values())
    assert collect.export(tasks([0])).status == 401
    assert collect.send(path="/metrics").status == 401
    assert collect.export(tasks(range(5), kind="of-a", model="model-a"), **a).status == 200
    assert collect.export(tasks([0], 700, kind="of-b"), **b).status == 200

    assert collect.metric("tokenpace_spans_accepted_total", b) == 3
    assert collect.metric("tokenpace_spans_accepted_total", boss) == 18
    seen = json.dumps(collect.page(b))
    assert "of-b" in seen
    assert not re.search("of-a|model-a|operator", seen)
    assert set(re.findall(r'"(?:id|request)": (\d+)', seen)) == {"0"}
    assert {each["target"] for each in collect.page(boss)["live"]["stations"]} == {"of-a", "of-b"}
    stored = [(each["tenant"], each["task_ms"]) for each in collect.stop() if each["api"] == "task"]
    assert stored == [("a", 900)] * 5 + [("b", 700)]


def test_tls_and_a_store_of_ones_own_with_no_environment(tokenpace):
    del tokenpace.env["HOME"], tokenpace.env["TOKENPACE_DB"]
    certificate, key = self_signed(tokenpace.folder, "DNS:localhost")
    words = f"--db own.db --retention 1s --tls-cert {certificate} --tls-key {key}"
    collect = Collector(tokenpace, words)
    trust = ssl.create_default_context(cafile=certificate)
    link = http.client.HTTPSConnection("localhost", collect.port, context=trust, timeout=120)
    link.request("POST", "/v1/traces", json.dumps(request(tasks([0]))), JSON)
    assert read(link).status == 200
    until(lambda: tokenpace("runs --json --db own.db").json["runs"][0]["requests"] == 0)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("--attribute gen_ai.input.messages", "never stored"),
        ("--attribute a,b", "repeat the flag"),
        ("--budget task=3", "unit"),
        ("--webhook ftp://localhost", "http or https"),
        ("--tls-key key.pem", "go together"),
    ],
)
def test_a_bad_flag_is_refused_before_it_listens(tokenpace, words, said):
    assert said in tokenpace(f"collect --listen :0 {words}", status=2).err
