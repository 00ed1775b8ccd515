"""An app's spans at the gateway: joined to its records, and never sent on to a target."""

import contextlib
import json
import os
import time

import openai
import pytest
from gateways import until
from google.protobuf.json_format import ParseDict
from made_up_traces import attributes_of, chat, request, span, trace
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as otlp

JSON = {"Content-Type": "application/json"}
PROTOBUF = {"Content-Type": "application/x-protobuf"}
KEYS = """
[keys.a]
key_env = "A"
[keys.b]
key_env = "B"
"""
SECRETS = {"A": "made-up-key-of-a", "B": "made-up-key-of-b"}


class App:
    """Traces its calls as an instrumentation does. `sign` is what can tie a span to its call."""

    def __init__(self, gateway, sign="id", key="made-up"):
        self.gateway, self.sign, self.key = gateway, sign, key
        self.message = otlp.ExportTraceServiceRequest()
        self.spans = self.message.resource_spans.add().scope_spans.add().spans
        self.open = []

    @contextlib.contextmanager
    def span(self, name, attributes=None):
        own = self.spans.add(name=name, span_id=os.urandom(8), start_time_unix_nano=time.time_ns())
        own.trace_id = self.open[0].trace_id if self.open else os.urandom(16)
        own.parent_span_id = self.open[-1].span_id if self.open else b""
        self.open.append(own)
        yield own
        self.open.pop().end_time_unix_nano = time.time_ns()
        ParseDict({"attributes": attributes_of(attributes or {})}, own)

    def chat(self, messages, url=None, tokens=3):
        known = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "sim/fast"}
        known["gen_ai.input.messages"] = "a private question"
        client = openai.OpenAI(base_url=f"{url or self.gateway.url}/v1", api_key=self.key)
        with client, self.span("chat", known), self.span("POST") as http:
            parent = f"00-{http.trace_id.hex()}-{http.span_id.hex()}-01"
            chunks = list(
                client.chat.completions.create(
                    model="sim/fast",
                    messages=messages,
                    max_tokens=tokens,
                    stream=True,
                    stream_options={"include_usage": True},
                    extra_headers={"traceparent": parent} if self.sign == "traceparent" else {},
                )
            )
            if self.sign == "id":
                known["gen_ai.response.id"] = chunks[0].id
            if self.sign != "traceparent":
                known["gen_ai.usage.input_tokens"] = chunks[-1].usage.prompt_tokens
                known["gen_ai.usage.output_tokens"] = chunks[-1].usage.completion_tokens

    def task(self, question="Hello", direct=None):
        """The second call continues the first, so the gateway links them by itself."""
        asked = [{"role": "user", "content": question}]
        with self.span("answer", {"app.plan": "free"}):
            self.chat(asked)
            with self.span("search"):
                time.sleep(0.01)
            self.chat([*asked, {"role": "assistant", "content": "Hi"}, *asked])
            if direct:
                self.chat(asked, direct, tokens=5)

    def export(self, key=None):
        headers = PROTOBUF | {"x-api-key": key or self.key}
        reply = self.gateway.send(self.message.SerializeToString(), "/v1/traces", headers)
        assert (reply.status, reply.body) == (200, b"")
        del self.spans[:]


def sorts_of(records):
    """Those that it relayed, those of tasks, and those of calls that only a span tells of."""
    tasks = [each for each in records if each["api"] == "task"]
    relayed = [each for each in records if each["attempts"]]
    return relayed, tasks, [each for each in records if each not in relayed + tasks]


def output(tokenpace, words):
    """Whatever the verdict is."""
    return json.loads(tokenpace.start(f"{words} --json").communicate()[0])


@pytest.mark.parametrize("sign", ["traceparent", "id", "counts"])
def test_each_call_and_each_task_counts_once(tokenpace, serve, fast, sign):
    gateway = serve(f"{fast} --attribute app.plan")
    app = App(gateway, sign)
    # The first task's calls are in the store when its spans come, and the second's in memory.
    app.task("One")
    app.export()
    app.task("Two", direct=fast)
    app.export()
    assert gateway.metric("tokenpace_requests_total") == 4
    assert gateway.metric("tokenpace_spans_accepted_total") == 14
    page = gateway.send(path="/data.json").json
    assert [task["calls"] for task in page["summary"]["tasks"]] == [3, 2]
    assert [route["requests"] for route in page["live"]["selection"]["routes"]] == [4]

    records = gateway.stop()
    relayed, tasks, direct = sorts_of(records)
    assert (len(relayed), len(tasks), len(direct)) == (4, 2, 1)
    assert len({each["id"] for each in records}) == 7
    assert len({each["result"] for each in records}) == 3
    assert [(task["target"], task["tags"]["app.plan"]) for task in tasks] == [
        ("answer", "free")
    ] * 2
    calls = [s for task in tasks for s in json.loads(task["stages"]) if s["kind"] == "model"]
    assert [stage["request"] for stage in calls] == [each["id"] for each in relayed + direct]
    for stage, record in zip(calls[:4], relayed, strict=True):
        assert min(record["ttft_ms"] - 0.01, stage["ms"]) <= stage["ttft_ms"] <= stage["ms"]
        assert stage["gateway_queue_ms"] == pytest.approx(record["gateway_queue_ms"], abs=0.01)
    assert not any(b"private" in path.read_bytes() for path in tokenpace.folder.iterdir())

    judged = output(tokenpace, "report --budget task=60s")["results"]
    assert sorted(each["requests"] for each in judged) == [1, 2, 4]
    assert [task["calls"] for task in output(tokenpace, "report")["tasks"]] == [3, 2]


def test_other_readers_of_the_run_take_each_task_and_call_once(tokenpace, serve, fast):
    gateway = serve(fast)
    app = App(gateway, "traceparent")
    for question in ("One", "Two", "Three"):
        app.task(question)
    app.export()
    gateway.stop()
    compared = output(tokenpace, "compare last last --metric task")["pairs"]
    assert [(each["before"]["requests"], each["after"]["requests"]) for each in compared] == [
        (3, 3)
    ]
    tokenpace("runs export last --records live.jsonl")
    [replayed] = output(tokenpace, f"bench {fast} --trace live.jsonl --speed 100")["results"]
    assert (replayed["requests"], replayed["task_ms"]["n"]) == (6, 3)


def test_spans_seed_no_forecast_and_rank_no_target(tokenpace, serve, upstream):
    config = f'[targets.m]\nurl = "{upstream().address}"'
    gateway = serve(config=config)
    gateway.chat()
    root = span("answer", 0, 900, chat(0, 900, first=800))
    spans = [each for n in range(30) for each in trace(n, root, time.time() * 1000 - 60_000)]
    assert gateway.send(request(spans), "/v1/traces", JSON).status == 200
    assert len(gateway.stop()) == 61
    assert [each["requests"] for each in output(tokenpace, "pick --run last")["results"]] == [1]
    again = serve(config=config)
    assert until(lambda: again.logged("started"))[0]["seeded_from"] == 1


def test_no_export_reaches_a_target_in_any_spelling(serve, upstream):
    target = upstream()
    gateway = serve(target.address)
    threads = f"/proc/{gateway.process.pid}/task"
    body = request(trace(0, span("answer", 0, 900)))
    for path in ("/v1/metrics", "/v1/logs", "/v1/v1/logs/"):
        assert gateway.send(body, path, JSON).json == {}
    assert gateway.send(body, "/v1/traces", JSON, "PUT").status == 405
    assert b"spans_accepted" not in gateway.send(path="/metrics").body
    before = len(os.listdir(threads)) if os.path.isdir(threads) else None
    for path in ("/v1/traces?a=b", "/v1/v1/traces", "/V1/Traces/", "/traces", "/otel/v1/traces"):
        assert gateway.send(body, path, JSON).json == {}
    assert before is None or len(os.listdir(threads)) == before + 1
    assert gateway.send(body, "/v1/traces", {"Content-Type": "text/plain"}).status == 415
    assert "Content-Type" in until(lambda: gateway.logged("spans_refused"))[0]["message"]
    assert gateway.send(body, "/v1/traces", JSON | {"Origin": "https://a.example"}).status == 403
    assert [each["task_ms"] for each in gateway.stop()] == [900]
    assert target.seen == []


def test_a_keys_spans_are_its_own(serve, fast):
    gateway = serve(fast, config=KEYS, env=SECRETS)
    refused = gateway.send(b"", "/v1/traces", PROTOBUF)
    assert (refused.status, refused.headers["Content-Type"]) == (401, "application/x-protobuf")
    app = App(gateway, "traceparent", SECRETS["A"])
    app.task()
    app.export(SECRETS["B"])
    of_a, of_b = ({"x-api-key": SECRETS[name]} for name in "AB")
    assert gateway.metric("tokenpace_spans_accepted_total", of_a) == 0
    assert gateway.metric("tokenpace_spans_accepted_total", of_b) == 6
    assert b"search" not in gateway.send(path="/data.json", headers=of_a).body
    [task] = gateway.send(path="/data.json", headers=of_b).json["summary"]["tasks"]
    assert (task["task"], {stage.get("request") for stage in task["stages"]}) == (0, {None})
    tenants = [[each["tenant"] for each in sort] for sort in sorts_of(gateway.stop())]
    assert tenants == [["a", "a"], ["b"], ["b", "b"]]


def test_its_own_spans_that_come_back_do_not_count(serve, upstream):
    collector = upstream()
    gateway = serve(f"{upstream().address} --otlp http://{collector.address}")
    gateway.chat(headers={"x-tokenpace-spans": "search;dur=5"})
    exported = until(lambda: collector.seen)[0][1]
    assert gateway.send(exported, "/v1/traces", JSON).json == {}

    app = App(gateway)
    scope = json.loads(exported)["resourceSpans"][0]["scopeSpans"][0]["scope"]
    ParseDict(scope, app.message.resource_spans[0].scope_spans[0].scope)
    with app.span("queue"):
        pass
    app.export()
    assert (len(gateway.stop()), len(collector.seen)) == (1, 1)
