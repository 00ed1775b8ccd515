"""Does a workload reach the server as asked: its rate, its lengths, and a large trace?"""

import json
import os
import random
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path

from benchmarks.common import QuietHandler, bench, finish, report, run_parts, serving, steady_model
from scripts import engine
from scripts.harness import BINARY, json_lines, simulator

RATE = 5_000
LENGTHS = ("100", "300", "1k", "3k", "10k", "30k", "100k", "100..1k", "lognormal:3k:1.15")
TRACE_BYTES = 200_000_000


def stolen_seconds() -> float:
    """How long a hypervisor has kept this machine's cores waiting."""
    stat = Path("/proc/stat")
    return int(stat.read_text().split()[8]) / os.sysconf("SC_CLK_TCK") if stat.exists() else 0


def open_loop(folder: Path) -> list[bool]:
    """The rate is the one that the simulator's kernel saw, not the one that tokenpace reports."""
    met = []
    log = folder / "sent.jsonl"
    for arrivals in ("constant", "poisson"):
        print(f"Open loop on one thread, {arrivals} arrivals, five runs (simulated server)")
        lags, errors = [], []
        for _ in range(5):
            stolen = stolen_seconds()
            with simulator(*steady_model("20ms", "5ms"), "--send-log", log) as url:
                load = ["--rate", str(RATE), "--arrivals", arrivals, "--duration", "20s"]
                done = bench(url, folder, *load, "--output-tokens", "2")
            stolen = (stolen_seconds() - stolen) / done.seconds / (os.cpu_count() or 1)
            if done.result["failed"]:
                raise RuntimeError(f"not every request succeeded: {done.result['failures']}")
            times = sorted(line["received_ns"] for line in json_lines(log))
            times = times[-done.result["requests"] :]
            rate = (len(times) - 1) / (times[-1] - times[0]) * 1e9
            errors.append(abs(rate / RATE - 1))
            lags.append(done.result["send_lag_ms"]["p99"])
            report(f"{rate:,.1f} a second, {stolen:.1%} of CPU stolen", f"p99 {lags[-1]:.2f} ms")
        lag, error = statistics.median(lags), max(errors)
        met += [
            report("p99 send lag, median run", f"{lag:.2f} ms", "under 1 ms", lag < 1),
            report("error of the rate, worst run", f"{error:.2%}", "within 1%", error < 0.01),
        ]
    return met


def counting_server(llama: str) -> AbstractContextManager[str]:
    """Counts with llama.cpp's template and tokenizer but runs no model, which at 100,000 tokens
    would take hours on a CPU."""

    class Handler(QuietHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            text = engine.post(llama, "/apply-template", {"messages": request["messages"]})[
                "prompt"
            ]
            count = len(engine.post(llama, "/tokenize", {"content": text})["tokens"])
            choice = {"delta": {"content": "a"}, "finish_reason": "length"}
            event = {"choices": [choice], "usage": {"prompt_tokens": count, "completion_tokens": 1}}
            self.send_response(200)
            self.end_headers()
            self.wfile.write(f"data: {json.dumps(event)}\n\ndata: [DONE]\n\n".encode())

    return serving(Handler)


def lengths(folder: Path) -> list[bool]:
    met = []
    records = folder / "records.jsonl"
    with (
        engine.serve(*engine.fetch()) as llama,
        counting_server(llama) as real,
        simulator(*steady_model("0", "0")) as simulated,
    ):
        for name, url in (("SmolLM2's tokenizer in llama.cpp", real), ("the simulator", simulated)):
            print(f"Largest error of 60 prompts, cold and warm, as counted by {name}")
            for length in LENGTHS:
                flags = ["--input-tokens", length, "--output-tokens", "1", "--cache", "cold,warm"]
                bench(url, folder, *flags, "--requests", "30", "--seed", "1", "--records", records)
                error = max(
                    abs(record["input_tokens"] / record["asked_input_tokens"] - 1)
                    for record in json_lines(records)
                )
                met.append(report(f"{length} tokens", f"{error:.2%}", "within 2%", error <= 0.02))
    return met


def trace_lines(kind: str) -> Iterator[str]:
    """Made-up rows in the shape of each public trace, at about 100 requests a second."""
    draw = random.Random(1)
    yield {
        "Mooncake": "",
        "Azure": "TIMESTAMP,ContextTokens,GeneratedTokens\n",
        "BurstGPT": "Timestamp,Model,Request tokens,Response tokens,Total tokens,Log Type\n",
    }[kind]
    for row in range(sys.maxsize):
        ms, read, written = row * 10, draw.randrange(100, 8_000), draw.randrange(1, 30)
        if kind == "Mooncake":
            ids = [0, *range(row * 16, row * 16 + read // 512)]
            names = ("timestamp", "input_length", "output_length", "hash_ids")
            yield json.dumps(dict(zip(names, (ms, read, written, ids), strict=True))) + "\n"
        elif kind == "Azure":
            second = time.strftime("%F %T", time.gmtime(1_700_000_000 + ms // 1_000))
            yield f"{second}.{ms % 1_000:03}0000,{read},{written}\n"
        else:
            yield f"{ms / 1e3},ChatGPT,{read},{written},{read + written},API log\n"


def large_trace(folder: Path) -> list[bool]:
    met = []
    trace, log = folder / "trace", folder / "sent.jsonl"
    for kind in ("Mooncake", "Azure", "BurstGPT"):
        with trace.open("w") as file:
            size, lines = 0, trace_lines(kind)
            while size < TRACE_BYTES:
                size += file.write(next(lines))
        with simulator(*steady_model("5ms", "1ms"), "--send-log", log) as url:
            started = time.monotonic()
            command = [str(BINARY), "bench", url, "--trace", str(trace), "--json"]
            with (folder / "out.json").open("wb") as out:
                process = subprocess.Popen(
                    [*command, "--db", str(folder / "runs.db")],
                    stdout=out,
                    stderr=subprocess.DEVNULL,
                )
            time.sleep(15)
            process.send_signal(signal.SIGINT)
            peak = finish(process).ru_maxrss * 1024 / 1e6
        # Calibration's requests ask for one token. The log's clock is the monotonic one.
        first = min(line["received_ns"] for line in json_lines(log) if len(line["tokens_ns"]) > 1)
        wait = first / 1e9 - started
        rows = json.loads((folder / "out.json").read_text())["results"][0]["conditions"]
        print(f"A 200 MB trace in {kind}'s format, with {rows['max_requests']:,} made-up rows")
        met += [
            report("from launch to the first request", f"{wait:.2f} s", "under 2 s", wait < 2),
            report("peak memory in 15 s", f"{peak:.0f} MB", "under 200 MB", peak < 200),
        ]
    return met


if __name__ == "__main__":
    sys.exit(run_parts(__doc__, {"rate": open_loop, "lengths": lengths, "trace": large_trace}))
