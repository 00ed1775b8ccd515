"""Running a gateway: its configuration, signals and disk, and what its records are good for."""

import contextlib
import json
import resource
import signal
import socket
import sqlite3
import subprocess
import threading
from pathlib import Path

import pytest
from gateways import DONE, HI, Upstream, closing, read, route, said, saying, until
from google.protobuf.json_format import Parse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from servers import STREAM_HEAD, event

from scripts import engine
from scripts.harness import simulator

TRACE = "0af7651916cd43dd8448eb211c80319c"
PARENT = {"traceparent": f"00-{TRACE}-b7ad6b7169203331-01"}


@pytest.mark.parametrize(
    ("config", "said"),
    [
        ("", "serve needs a target"),
        (route(["h:1"], "hedge = { max_spent = 0.1 }"), 'toml:8: there is no setting "max_spent"'),
        (route(["h:1"], "hedge = { max_spend = 10 }"), "a share from 0 to 1"),
        (route(["h:1"], 'stall_timeout = "30"'), "toml:8: stall_timeout"),
        (route(["h:1"], 'budget = "vioce"'), "toml:8: "),
        (route(["h:1"], 'budget = "task=1s"'), "not for a task"),
        (route(["h:1"], 'regions = ["eu"]'), "no target of the route m is in eu"),
        (route(["h:1"]).replace('["a"]', '["aa"]'), 'toml:7: there is no target "aa"'),
        (route(["h:1"], a="reserve = 2"), "max_concurrency"),
        (route(["127.0.0.1:4000"]), "the gateway's own address"),
        (route(["h:1"]) + '[keys.web]\nkey_env = "WEB_KEY"', "WEB_KEY, that is not set"),
        ('[routes.m]\ntargets = ["h:1", "groq/x"]', "Export GROQ_API_KEY"),
    ],
    ids=range(12),
)
def test_check_names_what_is_wrong(tokenpace, config, said):
    (tokenpace.folder / "tokenpace.toml").write_text(config)
    assert said in tokenpace("serve --check", status=2).err


def test_check_describes_the_routes_and_touches_nothing(tokenpace, upstream):
    server = upstream()
    (tokenpace.folder / "tokenpace.toml").write_text(route([server], 'budget = "voice"'))
    assert "m → a; budget voice" in tokenpace("serve --check").out
    assert (server.seen, tokenpace.db.exists()) == ([], False)


def test_a_reload_keeps_streams_and_survives_a_bad_file(serve, upstream):
    gate = threading.Event()
    old, new = upstream([STREAM_HEAD + event(content="a"), gate, DONE]), upstream()
    gateway = serve("--threads 2", config=route([old]))
    link = gateway.begin()
    until(lambda: old.seen)
    gateway.reload(route([new]))
    assert "tokenpace.toml:1" in gateway.reload("[nonsense", "reload_failed")["message"]
    assert [gateway.chat().status for _ in range(4)] == [200] * len(new.seen)
    gate.set()
    assert read(link).body.endswith(DONE)
    assert [record["status"] for record in gateway.stop()] == ["ok"] * 5


def refuses(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) != 0


def test_sigterm_lets_open_and_queued_requests_finish(serve, upstream):
    gate = threading.Event()
    server = upstream([STREAM_HEAD + event(content="a"), gate, DONE])
    gateway = serve(config=route([server], a="max_concurrency = 1"))
    links = [gateway.begin(), gateway.begin()]
    until(lambda: gateway.metric("tokenpace_queued") == 1)
    gateway.process.terminate()
    until(lambda: refuses(gateway.port))
    gate.set()
    assert all(read(link).body.endswith(DONE) for link in links)
    assert [record["status"] for record in gateway.stop()] == ["ok", "ok"]


@pytest.mark.parametrize(("sign", "status"), [(signal.SIGTERM, 0), (signal.SIGINT, 130)])
def test_a_stream_that_outlasts_the_drain_ends_in_an_error(
    tokenpace, serve, upstream, sign, status
):
    server = upstream([STREAM_HEAD + event(content="a"), Upstream.HANG])
    gateway = serve(f"{server.address} --drain-timeout 100ms")
    link = gateway.begin()
    reply = link.getresponse()
    gateway.process.send_signal(sign)
    assert b"shutting_down" in reply.read()
    link.close()
    assert gateway.process.wait(120) == status
    assert [record["status"] for record in tokenpace.records()] == ["cancelled"]


def test_a_full_disk_fails_no_request_and_the_loss_is_counted(tokenpace, serve, upstream):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (150_000, 150_000))

    gateway = serve(upstream().address, preexec_fn=small_disk)
    sent = 0
    while not gateway.metric("tokenpace_records_dropped_total"):
        assert {gateway.chat().status for _ in range(50)} == {200}
        sent += 50
        assert sent < 50_000
    assert gateway.metric("tokenpace_requests_total", status="ok") == sent
    assert (
        "cannot use the database" in until(lambda: gateway.logged("records_dropped"))[0]["message"]
    )
    stored = len(gateway.stop())
    assert stored + gateway.logged("stopped")[0]["dropped_records"] == sent


def test_a_locked_store_and_an_unread_log_hold_nothing_up(tokenpace, serve, upstream):
    gateway = serve(f"{upstream().address} --log requests", stderr=subprocess.PIPE)
    with contextlib.closing(sqlite3.connect(tokenpace.db)) as store:
        store.execute("BEGIN IMMEDIATE")
        assert {gateway.chat().status for _ in range(400)} == {200}
        assert gateway.metric("tokenpace_requests_total") == 400
    assert len(gateway.stop()) == 400


@pytest.mark.slow
def test_only_a_gateways_own_old_records_are_pruned(tokenpace, serve, upstream, fast):
    tokenpace(f"bench {fast} --requests 2 --output-tokens 3")
    for words in ("--retention forever", "--retention 3s"):
        gateway = serve(f"{upstream().address} {words}")
        gateway.chat()
        assert len(gateway.stop()) == 1
    serve(fast)
    until(lambda: [run["requests"] for run in tokenpace("runs --json").json["runs"]] == [1, 2])


def test_live_traffic_feeds_report_explain_pick_and_a_replay(tokenpace, serve):
    model = ["--prefill", "0.02ms", "--tpot", "2ms", "--base-delay", "5ms", "--model", "m"]
    with simulator(*model) as one, simulator(*model) as two:
        gateway = serve(f"{one} {two} --budget ttft=30s --tag env=test")
        load = "--model m --requests 200 --concurrency 4 --output-tokens 4 --input-tokens 100,900"
        tokenpace(f"bench {gateway.url} {load} --db client.db --header x-tokenpace-tags:team=a")
        gateway.chat(headers={"x-tokenpace-tags": "team=b, env=mine, route=x"}, max_tokens=2)
        gateway.send(b"{")
        records = gateway.stop()
        assert records[-2]["tags"] == {"env": "test", "team": "b", "route": "x"}
        assert {record["target"] for record in records} == {one, two, "(gateway)"}
        assert all(record["predicted_ms"] > 0 for record in records[-100:-1])

        routed = tokenpace("report last --json --by route --where route=default").result
        assert (routed["requests"], routed["verdict"]) == (len(records) - 1, "pass")
        assert routed["conditions"]["simulated"]
        teams = tokenpace("report last --json --by team").json["results"]
        assert [team["slice"]["team"] for team in teams] == ["a", "b", None]
        assert tokenpace("explain --run last --json").json["parts_ms"]["prefill"] > 0
        assert tokenpace("pick --run last --json").json["winner"] in (one, two)

        tokenpace("runs import exported.jsonl --db copy.db")
        tokenpace("runs export last --db copy.db --records again.jsonl")
        files = [
            (tokenpace.folder / name).read_text() for name in ("exported.jsonl", "again.jsonl")
        ]
        assert files[0] == files[1]
        replay = tokenpace(f"bench {one} --trace exported.jsonl --json").result
        assert replay["requests"] == len(records) - 1


def test_a_trace_or_a_conversation_makes_a_task(tokenpace, serve, upstream):
    gateway = serve(upstream().address)
    gateway.chat(headers=PARENT | {"x-tokenpace-spans": "embed;dur=10, search;dur=80"})
    gateway.chat(headers=PARENT, messages=[{"role": "user", "content": "unrelated"}])
    asked = [{"role": "user", "content": "weather?"}]
    gateway.chat(messages=asked)
    gateway.chat(messages=HI * 2)
    marked = [
        {"role": "user", "content": [{"type": "text", "text": "weather?", "cache_control": {}}]}
    ]
    turn = [{"role": "assistant", "content": "hm"}, {"role": "tool", "content": "rain"}]
    gateway.chat(messages=marked + turn)
    gateway.chat(messages=asked + turn, headers={"Authorization": "Bearer someone-else"})
    links = [(record["task"], record["step"]) for record in gateway.stop()]
    assert links == [(0, 0), (0, 1), (2, 0), (3, 0), (2, 1), (5, 0)]
    conversation, traced = tokenpace("report --json").json["tasks"]
    assert [stage["kind"] for stage in conversation["stages"]] == ["model", "tool", "model"]
    assert (traced["trace_id"], traced["span_ms"]) == (TRACE, 90)
    assert [(s["name"], s["start_ms"]) for s in traced["stages"][:2]] == [
        ("embed", 0),
        ("search", 10),
    ]
    assert "search" in tokenpace("report").out


def test_tasks_are_judged_and_compared_by_their_whole_time(tokenpace, serve, upstream):
    model, runs = upstream().address, []
    for search_ms in (60_000, 120_000):
        gateway = serve(model)
        for task in range(1, 61):
            trace = {"traceparent": f"00-{task:032x}-0123456789abcdef-01"}
            gateway.chat(headers=trace | {"x-tokenpace-spans": f"search;dur={search_ms}"})
            gateway.chat(headers=trace)
        gateway.chat(messages=[{"role": "user", "content": "no task"}])
        runs.append(gateway.stop()[0]["run"])

    def printed(words):  # whatever the verdict, which a starved machine withholds
        return json.loads(tokenpace.start(words + " --json").communicate()[0])

    for run, misses in zip(runs, (0, 60), strict=True):
        clause = printed(f"report {run} --budget task=100s")["results"][0]["clauses"][0]
        assert (clause["requests"], clause["misses"]) == (60, misses)
    done = printed(f"compare {runs[0]} {runs[1]} --metric task.p50")
    assert done["changes"]["task_ms"]["p50"]["ratio"] == pytest.approx(2, abs=0.1)


def test_spans_reach_a_collector_under_the_genai_conventions(serve, upstream, fast):
    collector = upstream(closing(200, {}))
    gateway = serve(f"{fast} --otlp http://{collector.address}")
    gateway.chat(headers={"traceparent": PARENT["traceparent"][:-1] + "0"}, max_tokens=1)
    usage = {"stream_options": {"include_usage": True}, "max_tokens": 3}
    gateway.chat("sim/fast", headers=PARENT | {"x-tokenpace-spans": "search=80ms"}, **usage)
    gateway.stop()
    ((head, body),) = collector.seen
    assert head.split()[1] == "/v1/traces"
    assert len(Parse(body, ExportTraceServiceRequest()).resource_spans[0].scope_spans[0].spans) == 2
    call, search = json.loads(body)["resourceSpans"][0]["scopeSpans"][0]["spans"]
    assert (call["name"], call["kind"], call["traceId"]) == ("chat sim/fast", 3, TRACE)
    assert call["parentSpanId"] == search["parentSpanId"] == "b7ad6b7169203331"
    assert int(call["startTimeUnixNano"]) - int(search["startTimeUnixNano"]) == 80_000_000
    attributes = {each["key"]: each["value"] for each in call["attributes"]}
    assert attributes["gen_ai.usage.output_tokens"] == {"intValue": "3"}
    assert attributes["gen_ai.operation.name"] == {"stringValue": "chat"}


def test_promtool_accepts_the_metrics_and_clients_cannot_flood_them(serve, upstream, required):
    promtool = required(engine.find_program("promtool", "prometheus"), "promtool")
    gateway = serve(f"{upstream().address} --budget ttft=60s")
    for index in range(260):
        gateway.chat(f'a"\\\n{index}')
    gateway.send(b"{")
    text = gateway.send(path="/metrics").body
    subprocess.run([promtool, "check", "metrics"], input=text, check=True)
    assert text.count(b"gen_ai_server_time_to_first_token_seconds_count") == 201
    assert gateway.metric("tokenpace_budget_requests_total", route="default", outcome="met") == 260


def test_long_prompts_reuse_the_memory_of_those_before(serve, upstream):
    server = upstream(saying("hi", threading.Barrier(4)))
    gateway = serve(f"{server.address} --threads 1")
    process = Path(f"/proc/{gateway.process.pid}")
    if not process.exists() or b"san_init" in (process / "exe").read_bytes():
        pytest.skip("this needs Linux and its own allocator")

    def page_faults_after(waves):
        for _ in range(waves):
            links = [gateway.begin(messages=[said("user", "word " * 160_000)]) for _ in range(4)]
            assert [read(link).text for link in links] == ["hi"] * 4
        return int((process / "stat").read_text().rpartition(")")[2].split()[7])

    warm = page_faults_after(5)
    # Each of the 80 prompts fills 200 pages.
    assert page_faults_after(20) - warm < 80 * 25
