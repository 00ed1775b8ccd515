"""The gateway against stalls, a dead or hung replica and a flood, and how well it predicts."""

import contextlib
import http.client
import json
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks.common import QuietHandler, bench, report, run_parts, serving
from benchmarks.proxies import Proxy, listens, proxy
from scripts import engine
from scripts.harness import BINARY, json_lines, simulator

MODEL = ["--model", "m", "--no-prefix-cache"]
PRICE = "price = { input = 1, output = 4 }"


@contextlib.contextmanager
def gateway(
    folder: Path, urls: list[str], route: str = "", target: str = "", first_target: str = ""
) -> Iterator[Proxy]:
    names = [f"t{index}" for index in range(len(urls))]
    tables = [
        f'[targets.{name}]\nurl = "{url}"\n{target}\n'
        for name, url in zip(names, urls, strict=True)
    ]
    tables[0] += f"{first_target}\n"
    (folder / "gateway.toml").write_text(
        "".join(tables) + f"[routes.m]\ntargets = {names}\n{route}\n"
    )
    for earlier in folder.glob("gateway.db*"):
        earlier.unlink()
    with proxy("tokenpace", f"--config {folder}/gateway.toml", folder) as running:
        yield running
        time.sleep(1)  # for the last records to be written


def sent(url: str, folder: Path, flags: str) -> list[dict[str, Any]]:
    """The client's own records."""
    bench(url, folder, "--model", "m", "--records", folder / "client.jsonl", *flags.split())
    return list(json_lines(folder / "client.jsonl"))


def stored(folder: Path) -> list[dict[str, Any]]:
    """The gateway's, less the client's calibration."""
    export = f"runs export last --db {folder}/gateway.db --records {folder}/gateway.jsonl"
    subprocess.run([BINARY, *export.split()], check=True, capture_output=True)
    return [
        record for record in json_lines(folder / "gateway.jsonl") if record["output_tokens"] != 1
    ]


def stalls(folder: Path) -> list[bool]:
    print(
        "Three replicas that stall for 1.5 s on 5% of requests; 6,000 requests, from a cold start"
    )
    load = "--rate 100 --requests 6000 --output-tokens 20"
    found = []
    for hedge in ("", "hedge = { max_spend = 0.1 }"):
        with contextlib.ExitStack() as stack:
            stall = [*MODEL, "--stall-share", "5%", "--stall", "1.5s"]
            urls = [
                stack.enter_context(simulator(*stall, "--seed", str(seed))) for seed in (1, 2, 3)
            ]
            running = stack.enter_context(
                gateway(folder, urls, f'budget = "ttft=300ms"\n{hedge}', PRICE)
            )
            records = sent(running.url, folder, load)
        inside = sum(each["status"] == "ok" and each["ttft_ms"] <= 300 for each in records) / len(
            records
        )
        ours = stored(folder)
        found.append(
            (
                inside,
                sum(each["attempts"] for each in ours) / len(ours),
                sum(each["cost_usd"] for each in ours),
            )
        )
    (plain, _, plain_cost), (inside, attempts, cost) = found
    report("inside 300 ms, without hedging", f"{plain:.2%}")
    return [
        report("with it", f"{inside:.2%}", "at least 99%", inside >= 0.99),
        report("more requests sent", f"{attempts - 1:.1%}", "at most 10%", attempts <= 1.1),
        report(
            "more spent, at 1 and 4 a token",
            f"{cost / plain_cost - 1:.1%}",
            "at most 10%",
            cost <= 1.1 * plain_cost,
        ),
    ]


def kill(folder: Path) -> list[bool]:
    print("One of three replicas killed, ten times over, under 90 callers")
    port = engine.free_port()
    doomed = [str(BINARY), "sim", *MODEL, "--listen", f"127.0.0.1:{port}"]
    with (
        simulator(*MODEL) as one,
        simulator(*MODEL) as two,
        gateway(folder, [f"127.0.0.1:{port}", one, two]) as running,
        ThreadPoolExecutor() as pool,
    ):
        load = pool.submit(
            sent,
            running.url,
            folder,
            "--concurrency 90 --duration 50s --ramp 1s --output-tokens 20",
        )
        for _ in range(10):
            with engine.running(doomed, lambda: listens(port)) as replica:
                time.sleep(4)
                replica.kill()
            time.sleep(0.5)
        records = load.result()
    failed = [each for each in records if each["status"] != "ok"]
    early = sum(each["ttft_ms"] is None for each in failed)
    report(
        "requests; those that failed over",
        f"{len(records):,}; {sum(each['attempts'] > 1 for each in stored(folder))}",
    )
    report("failed in mid-stream", str(len(failed) - early))
    return [report("failed before a first token", str(early), "none", early == 0)]


@dataclass
class Script:
    """What a scripted target does, and how many calls it has left hanging."""

    wait: float
    hangs: str = ""  # "before" or "after" its first token
    hung: int = 0
    over: threading.Event = field(default_factory=threading.Event)


def scripted(script: Script) -> type[QuietHandler]:
    class Handler(QuietHandler):
        def handle(self) -> None:
            with contextlib.suppress(ConnectionError):  # its client has given up
                super().handle()

        def do_POST(self) -> None:
            stream = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["stream"]
            fault = script.hangs
            script.hung += bool(fault)
            if fault != "before":
                time.sleep(script.wait)
                self.send_response(200)
                self.send_header(
                    "Content-Type", "text/event-stream" if stream else "application/json"
                )
                self.end_headers()
                choice = {
                    "delta" if stream else "message": {"content": "hi"},
                    "finish_reason": None if fault else "stop",
                }
                text = json.dumps({"choices": [choice]})
                self.wfile.write((f"data: {text}\n\n" if stream else text).encode())
            if fault:
                script.over.wait()
            elif stream:
                self.wfile.write(b"data: [DONE]\n\n")

    return Handler


def call(url: str, stream: bool) -> None:
    body = {"model": "m", "messages": [{"role": "user", "content": "hi"}], "stream": stream}
    link = http.client.HTTPConnection(url.removeprefix("http://").partition("/")[0], timeout=4)
    with contextlib.closing(link), contextlib.suppress(TimeoutError):
        link.request("POST", "/v1/chat/completions", json.dumps(body))
        link.getresponse().read()


def calls_to_hung(folder: Path, stream: bool, paced: bool, wait: float, fault: str) -> int:
    first = Script(wait)
    with (
        serving(scripted(first)) as one,
        serving(scripted(Script(2 * wait))) as two,
        gateway(folder, [one, two], first_target="quality = 1") as running,
        ThreadPoolExecutor(100) as pool,
    ):
        for number in range(140):
            first.hangs = fault if number >= 40 else ""
            pending = pool.submit(call, running.url, stream)
            if paced:
                time.sleep(0.1)
            else:
                pending.result()
        first.over.set()
    return first.hung


def hangs(folder: Path) -> list[bool]:
    print("The better of two scripted targets hangs: how many of the next 100 calls go to it")
    met = []
    for paced, wait in ((False, 0.02), (True, 0.02), (True, 0.5)):
        for stream, fault in ((False, "before"), (True, "before"), (True, "after")):
            count = calls_to_hung(folder, stream, paced, wait, fault)
            kind = f"{fault} a token" if stream else "whole"
            name = f"{kind}, {wait * 1000:.0f} ms, {'10 a second' if paced else 'one at a time'}"
            met.append(report(name, str(count), "at most 10", count <= 10))
    return met


def flood(folder: Path) -> list[bool]:
    print("A target of 16 slots: 4 interactive requests a second, and 200 batch callers")

    def run(url: str, priority: str, flags: str) -> dict[str, Any]:
        (folder / priority).mkdir(exist_ok=True)
        header = f"x-tokenpace-priority:{priority}"
        return bench(
            url, folder / priority, "--model", "m", "--header", header, *flags.split()
        ).result

    urgent, bulk = (
        "--rate 4 --duration 60s --output-tokens 50 --seed 1",
        "--concurrency 200 --duration 56s",
    )
    with (
        simulator(*MODEL, "--slots", "16") as url,
        gateway(folder, [url], target="max_concurrency = 16") as running,
        ThreadPoolExecutor() as pool,
    ):
        alone = run(running.url, "batch", bulk)["requests_per_s"]
        idle = run(running.url, "interactive", urgent)["ttft_ms"]["p95"]
        flooding = pool.submit(run, running.url, "batch", bulk)
        time.sleep(3)
        busy = run(running.url, "interactive", urgent)
        kept = flooding.result()["requests_per_s"] / alone
    p95 = busy["ttft_ms"]["p95"]
    return [
        report(
            f"interactive p95 ({idle:.0f} to {p95:.0f} ms)",
            f"{p95 / idle:.2f} times",
            "at most 1.2",
            p95 <= 1.2 * idle and not busy["failed"],
        ),
        report(
            f"batch throughput (of {alone:.1f} a second)",
            f"{kept:.0%}",
            "at least 70%",
            kept >= 0.7,
        ),
    ]


def prediction(folder: Path) -> list[bool]:
    print("Two noisy replicas, lognormal prompt lengths; 8,000 requests, from a cold start")
    model = [
        *MODEL,
        "--jitter",
        "0.25",
        "--prefill",
        "0.1ms",
        "--slots",
        "24",
        "--stall-share",
        "2%",
    ]
    with (
        simulator(*model, "--seed", "1") as one,
        simulator(*model, "--seed", "2") as two,
        gateway(folder, [one, two]) as running,
    ):
        sent(
            running.url,
            folder,
            "--rate 100 --requests 8000 --input-tokens lognormal:1000:1 --output-tokens 10",
        )
    records = sorted(
        (each for each in stored(folder) if each["predicted_p95_ms"]),
        key=lambda each: each["input_tokens"],
    )
    met = []
    for quarter in range(4):
        part = records[quarter * len(records) // 4 : (quarter + 1) * len(records) // 4]
        covered = sum(each["ttft_ms"] <= each["predicted_p95_ms"] for each in part) / len(part)
        lengths = f"{part[0]['input_tokens']:,} to {part[-1]['input_tokens']:,} tokens"
        met.append(
            report(f"covered, {lengths}", f"{covered:.1%}", "93 to 97%", 0.93 <= covered <= 0.97)
        )
    return met


if __name__ == "__main__":
    sys.exit(
        run_parts(
            __doc__,
            {
                "stalls": stalls,
                "kill": kill,
                "hangs": hangs,
                "flood": flood,
                "prediction": prediction,
            },
        )
    )
