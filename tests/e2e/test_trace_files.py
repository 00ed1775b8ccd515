"""Files of OTLP and Langfuse's exports, wherever a RUN goes."""

import csv
import gzip
import json
import random
import re
import struct
from datetime import UTC, datetime

import pytest
from made_up_traces import EPOCH_MS, chat, request, span, tool, trace, write_traces


def answers(count=5):
    def root(n):
        parts = tool("search", 0, 300, arguments="SECRET"), chat(300, 600, first=100)
        return span("answer", 0, 900 + n, *parts, attributes={"user.tier": "ab"[n % 2]})

    return [trace(n, root(n)) for n in range(count)]


def tasks_in(tokenpace, name):
    found = [record for record in tokenpace.records(name) if record["api"] == "task"]
    return sorted(found, key=lambda record: record["started_at"])


def times_in(tokenpace, name):
    return [task["task_ms"] for task in tasks_in(tokenpace, name)]


def warnings_in(tokenpace, name):
    results = tokenpace(f"report {name} --json").json["results"]
    return {w["code"]: w["message"] for result in results for w in result["warnings"]}


def test_a_file_is_one_run_in_any_order_and_layout(tokenpace):
    write_traces(tokenpace.folder / "a.jsonl", answers())
    spans = [each for spans in answers() for each in spans] + answers()[1]
    random.Random(1).shuffle(spans)
    write_traces(tokenpace.folder / "b.jsonl", [[each] for each in spans])
    (tokenpace.folder / "c.json").write_text(json.dumps(request(spans), indent=2))
    first = tokenpace.records("a.jsonl")
    assert tokenpace.records("b.jsonl") == tokenpace.records("c.json") == first
    assert "SECRET" not in json.dumps(first)
    assert times_in(tokenpace, "a.jsonl") == [900, 901, 902, 903, 904]

    runs = tokenpace("runs import a.jsonl b.jsonl --json").json["runs"]
    assert [(run["source"], run["added"]) for run in runs] == [("otlp", 10), ("otlp", 0)]
    tokenpace("runs export last --records own.csv")
    assert tokenpace.records("own.csv") == first


def test_an_attribute_is_kept_where_it_is_named(tokenpace):
    write_traces(tokenpace.folder / "a.jsonl", answers())
    chosen = tokenpace("report a.jsonl:answer --where user.tier=b --json").result
    assert chosen["requests"] == 2
    tokenpace("runs import a.jsonl --attribute user.tier")
    assert tokenpace("report last:answer --where user.tier=a --json").result["requests"] == 3
    assert "a prompt" in tokenpace("report a.jsonl --by gen_ai.tool.call.arguments", status=2).err


def test_a_trace_without_its_root_is_an_unfinished_task_of_its_kind(tokenpace):
    traces = answers()
    traces[0][-1]["endTimeUnixNano"] = "1000"
    write_traces(tokenpace.folder / "a.jsonl", traces)
    first = tasks_in(tokenpace, "a.jsonl")[0]
    assert (first["target"], first["task_ms"], first["untimed"]) == ("answer", None, True)
    assert "1 span of the file" in warnings_in(tokenpace, "a.jsonl")["invalid_spans"]


def test_spans_past_the_limit_of_a_trace_are_counted(tokenpace):
    steps = [span("step", n, 1) for n in range(5_004)]
    write_traces(tokenpace.folder / "a.jsonl", [trace(0, span("long", 0, 6000, *steps))])
    assert "5 spans" in warnings_in(tokenpace, "a.jsonl")["too_many_spans"]


def field(number, content):
    assert len(content) < 128
    return bytes([number << 3 | 2, len(content)]) + content


def test_protobuf_is_read_alone_or_as_a_stream(tokenpace):
    def one(n):
        times = struct.pack("<BQBQ", 57, EPOCH_MS * 10**6 + n, 65, (EPOCH_MS + 250) * 10**6 + n)
        own = field(1, bytes([n]) * 16) + field(2, bytes([n]) * 8) + field(5, b"job") + times
        return field(1, field(2, field(2, own)))

    (tokenpace.folder / "a.pb").write_bytes(one(1))
    stream = b"".join(struct.pack(">I", len(one(n))) + one(n) for n in (1, 2))
    (tokenpace.folder / "b.pb").write_bytes(stream)
    (tokenpace.folder / "c.pb").write_bytes(stream[:-3])
    assert times_in(tokenpace, "a.pb") == [250]
    assert times_in(tokenpace, "b.pb") == [250, 250]
    assert "cut short" in tokenpace("report c.pb", status=2).err


TRACE = {"id": "t1", "timestamp": "2026-01-01T00:00:00Z", "name": "a", "htmlPath": "/t1"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({"resourceMetrics": [{}]}, "OTLP metrics, and no traces"),
        ({"resourceLogs": [{}]}, "OTLP logs, and no traces"),
        ({"resourceSpans": []}, "holds no span"),
        (request([{"name": "a", "traceId": "12"}]), "none can be used"),
        ({"data": [{"traceID": "1", "spans": []}]}, "Jaeger"),
        (gzip.compress(b"{}", mtime=0), "compressed with gzip"),
        ({"data": [TRACE | {"observations": ["o1"]}], "meta": {}}, "Export observations"),
        (b"id,timestamp,name,userId,sessionId\nt1,2026-01-01,a,,\n", "Export observations"),
        ({"data": [], "meta": {}}, "holds no span"),
    ],
)
def test_a_file_without_spans_is_refused_with_its_cause(tokenpace, content, cause):
    raw = content if isinstance(content, bytes) else json.dumps(content).encode()
    (tokenpace.folder / "f.dat").write_bytes(raw)
    assert cause in tokenpace("report f.dat", status=2).err


def observation(n, name, start, ms, parent=None, **more):
    def date(offset):
        moment = datetime.fromtimestamp((EPOCH_MS + 10_000 * n + offset) / 1000, UTC)
        return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")

    own = {
        "id": f"{name}-{n}",
        "traceId": f"trace {n}",
        "parentObservationId": parent and f"{parent}-{n}",
        "type": "SPAN",
        "name": name,
        "level": "DEFAULT",
        "startTime": date(start),
        "endTime": None if ms is None else date(start + ms),
        "completionStartTime": None,
        "model": None,
        "usageDetails": {},
        "timeToFirstToken": None,
        "userId": f"u{n % 2}",
        "metadata": {"plan": "pro" if n else "free"},
        "input": "SECRET",
    }
    if name == "llm":
        usage = {"input": 60, "input_cached_tokens": 40, "output": 20, "total": 120}
        own |= {"type": "GENERATION", "model": "m", "usageDetails": usage}
        own |= {"completionStartTime": date(start + 150), "timeToFirstToken": 0.15}
    return own | more


def observations(count=6):
    """Newest first, as the API gives them. Each trace has two tops and no root."""
    rows = []
    for n in range(count):
        rows += [observation(n, "search", 0, 300), observation(n, "llm", 400, 600)]
    return rows[::-1]


def write_export(path, layout, rows):
    def snake(row):
        row = {re.sub("[A-Z]", lambda m: "_" + m[0].lower(), k): v for k, v in row.items()}
        for key in ("start_time", "end_time", "completion_start_time"):
            row[key] = row[key] and row[key].replace("T", " ").replace("Z", "000")
        row["provided_model_name"] = row.pop("model")
        return row | {"usage_details": {k: str(v) for k, v in row["usage_details"].items()}}

    if layout == "csv":
        with path.open("w", newline="") as file:
            cells = [[json.dumps(value) for value in row.values()] for row in rows]
            csv.writer(file).writerows([list(rows[0]), *cells])
        return
    values = {
        "v1": [
            {"data": rows[3:], "meta": {"page": 2, "totalPages": 2}},
            {"data": rows[:3], "meta": {"page": 1, "totalPages": 2}},
        ],
        "v2": [{"data": rows[:3], "meta": {"cursor": "c"}}, {"data": rows[3:], "meta": {}}],
        "json": [rows],
        "jsonl": rows,
        "blob": map(snake, rows),
    }[layout]
    path.write_text("".join(json.dumps(value) + "\n" for value in values))


@pytest.mark.parametrize("layout", ["v1", "v2", "json", "jsonl", "csv", "blob"])
def test_each_of_langfuses_exports_gives_the_same_tasks(tokenpace, layout):
    write_export(tokenpace.folder / "f.dat", layout, observations())
    records = tokenpace.records("f.dat")
    assert [r["task_ms"] for r in records if r["api"] == "task"] == [1000] * 6
    names = ("source", "ttft_ms", "total_ms", "input_tokens", "cached_tokens", "output_tokens")
    calls = {tuple(r[name] for name in names) for r in records if r["target"] == "m"}
    assert calls == {("langfuse", 150, 600, 100, 40, 20)}
    assert "SECRET" not in json.dumps(records)
    chosen = tokenpace("report f.dat:trace --where userId=u0,plan=pro --json").result
    assert chosen["requests"] == 2


@pytest.mark.parametrize("meta", [{"page": 1, "totalPages": 2}, {"cursor": "c"}, None])
def test_a_trace_that_an_export_cut_is_not_a_fast_one(tokenpace, meta):
    rows = observations()[:-1]
    (tokenpace.folder / "f.json").write_text(
        json.dumps({"data": rows, "meta": meta} if meta else rows)
    )
    assert times_in(tokenpace, "f.json") == [None] + [1000] * 5
    assert "1 trace" in warnings_in(tokenpace, "f.json")["cut_traces"]


def test_a_root_times_its_trace_and_a_missing_one_or_end_does_not(tokenpace):
    rows = [observation(n, "llm", 100, 600, "answer") for n in range(4)]
    rows += [observation(1, "answer", 0, 800), observation(2, "answer", 0, None)]
    rows += [observation(3, "answer", 0, 900), observation(3, "rating", 5000, None, type="EVENT")]
    (tokenpace.folder / "f.json").write_text(json.dumps({"data": rows, "meta": {"cursor": "c"}}))
    assert times_in(tokenpace, "f.json") == [None, 800, None, 900]


def test_a_trace_gives_its_observations_its_name_and_release(tokenpace):
    whole = TRACE | {"id": "trace 0", "release": "v7", "observations": observations(1)}
    (tokenpace.folder / "f.json").write_text(json.dumps(whole, indent=1))
    (task,) = tasks_in(tokenpace, "f.json")
    assert (task["target"], task["task_ms"], task["request_tags"]) == ("a", 1000, "release=v7")
