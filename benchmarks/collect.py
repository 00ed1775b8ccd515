"""How many spans a second `collect` stores on one core, in how much memory, and how long `explain`
then takes over a million of them.

Made-up agents export as an SDK does: each span once it has ended, so children before their parents,
in batches of 512 on a connection of the app's own. So a trace is spread over several batches.
"""

import argparse
import concurrent.futures
import contextlib
import gzip
import http.client
import json
import os
import random
import sqlite3
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from benchmarks.common import finish, on_cores, report, resident_mb
from scripts.harness import BINARY

TARGET_RATE = 50_000
BATCH = 512
SPANS_IN_A_TRACE, CALLS_IN_A_TRACE = 8, 3
# The start of every made-up trace id. Each sending of a batch puts other bytes in its place.
MARK = bytes.fromhex("f00dfacecafebeef")
PROMPT = "Where is my order? It was due on Monday, and the courier has no record of it. " * 13
SENDERS = 32


def agent_trace(number: int, start_ns: int, chance: random.Random) -> list[Span]:
    """It retrieves, then calls a model three times with two tools in between: about 2.5 s."""
    spans: list[Span] = []
    root = chance.randbytes(8)

    def add(name: str, start: int, ms: float, parent: bytes, values: dict[str, str | int]) -> int:
        end = start + round(ms * 1e6)
        span = Span(trace_id=MARK + number.to_bytes(8, "big"), name=name, parent_span_id=parent)
        span.span_id = chance.randbytes(8) if parent else root
        span.start_time_unix_nano, span.end_time_unix_nano = start, end
        for key, value in values.items():
            kept = span.attributes.add(key=key).value
            setattr(kept, "int_value" if isinstance(value, int) else "string_value", value)
        spans.append(span)
        return end

    def about(ms: float) -> float:
        return ms * chance.lognormvariate(0, 0.3)

    at = add("load history", start_ns, about(20), root, {"db.system": "postgresql"})
    at = add("retrieve", at, about(150), root, {"gen_ai.operation.name": "retrieval"})
    for step, tool in enumerate(["find_order", "track_parcel", None]):
        call: dict[str, str | int] = {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": "openai",
            "gen_ai.request.model": "large",
            "gen_ai.response.model": "large-2026-01-01",
            "gen_ai.response.id": f"chatcmpl-{chance.randbytes(12).hex()}",
            "gen_ai.usage.input_tokens": 300 + 200 * step + chance.randrange(100),
            "gen_ai.usage.output_tokens": 20 + chance.randrange(100),
            "gen_ai.input.messages": f"{number} {step} {PROMPT}",
            "gen_ai.output.messages": PROMPT[:300],
        }
        at = add("chat large", at, about(600), root, call)
        if tool:
            use: dict[str, str | int] = {
                "gen_ai.operation.name": "execute_tool",
                "gen_ai.tool.name": tool,
                "gen_ai.tool.call.arguments": f'{{"order": {number}}}',
            }
            at = add(f"execute_tool {tool}", at, about(200), root, use)
    kind = chance.choice(["answer", "refund", "complaint"])
    add(kind, start_ns, (at - start_ns) / 1e6 + 5, b"", {"http.route": "/" + kind})
    return spans


def batches_of_an_app(app: int, traces: int, apps: int) -> list[bytes]:
    """Its tasks begin at its share of the target's rate."""
    chance = random.Random(app)
    gap_ns = round(1e9 * SPANS_IN_A_TRACE * apps / TARGET_RATE)
    start_ns = time.time_ns()
    spans = [
        span
        for n in range(traces)
        for span in agent_trace(app * traces + n, start_ns + n * gap_ns, chance)
    ]
    spans.sort(key=lambda span: span.end_time_unix_nano)
    batches = []
    for first in range(0, len(spans), BATCH):
        request = ExportTraceServiceRequest()
        own = request.resource_spans.add()
        for key, value in {"service.name": "support", "service.instance.id": str(app)}.items():
            own.resource.attributes.add(key=key).value.string_value = value
        own.scope_spans.add().spans.extend(spans[first : first + BATCH])
        batches.append(request.SerializeToString())
    return batches


@dataclass
class Load:
    apps: list[list[bytes]]
    compress: bool

    @property
    def spans(self) -> int:
        return BATCH * sum(len(batches) for batches in self.apps)

    def send(self, port: int, sender: int, rounds: int) -> int:
        """Its apps take turns. Returns how many batches had to be sent again."""
        link = http.client.HTTPConnection("127.0.0.1", port, timeout=300)
        headers = {"Content-Type": "application/x-protobuf"}
        headers |= {"Content-Encoding": "gzip"} if self.compress else {}
        retries = 0
        for number in range(rounds):
            for turn in zip(*self.apps[sender::SENDERS], strict=True):
                for batch in turn:
                    body = batch.replace(MARK, (number + 1).to_bytes(8, "big"))
                    body = gzip.compress(body, 1) if self.compress else body
                    while not post(link, body, headers):
                        retries += 1
        link.close()
        return retries


def post(link: http.client.HTTPConnection, body: bytes, headers: dict[str, str]) -> bool:
    link.request("POST", "/v1/traces", body, headers)
    reply = link.getresponse()
    text = reply.read()
    if reply.status in (429, 503):
        time.sleep(int(reply.headers["Retry-After"]))
        return False
    if reply.status != 200 or text:
        raise RuntimeError(f"{reply.status}: {text!r}")
    return True


def stored_spans(store: Path) -> tuple[int, int]:
    """Each finished task is a root with its stages. Also returns the number of calls."""
    with contextlib.closing(sqlite3.connect(store)) as database:
        spans, calls = database.execute(
            "SELECT sum(1 + json_array_length(stages)) FILTER (WHERE task_ms NOT NULL),"
            " count(*) FILTER (WHERE api != 'task') FROM records"
        ).fetchone()
    return spans, calls


def collect(load: Load, wanted: int, store: Path) -> list[bool]:
    rounds = -(-wanted // load.spans)
    spans = rounds * load.spans
    *others, own = sorted(os.sched_getaffinity(0))
    command: list[str | Path] = [BINARY, "collect", "--listen", ":0", "--budget", "task=5s"]
    with on_cores({own}):
        process = subprocess.Popen(
            [*command, "--db", store], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
    assert process.stdout
    port = int(process.stdout.readline().rpartition(b":")[2])
    memory = []
    try:
        with on_cores(set(others) or {own}), concurrent.futures.ThreadPoolExecutor(SENDERS) as pool:
            began = time.monotonic()
            sending = [pool.submit(load.send, port, n, rounds) for n in range(SENDERS)]
            while concurrent.futures.wait(sending, 0.5).not_done:
                memory.append(resident_mb(process.pid))
            seconds = time.monotonic() - began
            retries = sum(each.result() for each in sending)
        status = Path(f"/proc/{process.pid}/status").read_text()
    finally:
        process.terminate()
        usage = finish(process)
    peak = int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
    third = len(memory) // 3
    middle, end = max(memory[third : 2 * third + 1]), max(memory[2 * third :])
    found, calls = stored_spans(store)
    whole = (found, calls) == (spans, spans // SPANS_IN_A_TRACE * CALLS_IN_A_TRACE)
    print(f"{spans:,} spans from {len(load.apps)} apps, in {seconds:.1f} s on one core")
    rate, cpu = spans / seconds, usage.ru_utime + usage.ru_stime
    return [
        report("spans a second", f"{rate:,.0f}", f"{TARGET_RATE:,}", rate >= TARGET_RATE),
        report("spans for each second of CPU", f"{spans / cpu:,.0f}"),
        report("batches sent again", f"{retries:,}"),
        report("peak memory", f"{peak:.0f} MB", "under 300 MB", peak < 300),
        report("memory in the middle third", f"{middle:.0f} MB"),
        report("memory in the last third", f"{end:.0f} MB", "within 5%", end < 1.05 * middle),
        report("spans in the store", f"{found:,}", "all", whole),
        report("the store", f"{store.stat().st_size / spans:.0f} B a span"),
    ]


def explain(store: Path) -> bool:
    began = time.monotonic()
    done = subprocess.run(
        [BINARY, "explain", "--run", "last", "--json", "--db", store], capture_output=True
    )
    seconds = time.monotonic() - began
    if not done.stdout or not json.loads(done.stdout)["stages_ms"]:
        raise RuntimeError(done.stderr.decode())
    return report("explain --run last", f"{seconds:.2f} s", "under 5 s", seconds < 5)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spans", type=int, default=5_000_000, help="in the run that is timed")
    parser.add_argument("--explained", type=int, default=1_000_000, help="spans for explain")
    parser.add_argument("--apps", type=int, default=128, help="with fewer, traces are split more")
    parser.add_argument("--gzip", action="store_true")
    options = parser.parse_args()
    # Ten seconds of the target's rate, in whole batches. It is sent again and again, with new ids.
    in_a_batch = BATCH // SPANS_IN_A_TRACE
    traces = -(-10 * TARGET_RATE // (options.apps * BATCH)) * in_a_batch
    apps = [batches_of_an_app(app, traces, options.apps) for app in range(options.apps)]
    load = Load(apps, options.gzip)
    with tempfile.TemporaryDirectory() as folder:
        met = collect(load, options.spans, Path(folder) / "long.db")
    if options.explained:
        with tempfile.TemporaryDirectory() as folder:
            store = Path(folder) / "runs.db"
            with contextlib.redirect_stdout(None):
                collect(load, options.explained, store)
            print(f"{stored_spans(store)[0]:,} spans")
            met.append(explain(store))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
