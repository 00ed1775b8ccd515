"""Does `explain` recover what it was not told, and does its advice save what it says?"""

import json
import subprocess
import sys
import time
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from typing import Any

from benchmarks.common import QuietHandler, bench, report, run_parts, serving
from benchmarks.explain_stages import stages
from benchmarks.recovery import JITTER, NOISE, within
from scripts import engine
from scripts.harness import BINARY, json_lines, simulator


@dataclass
class Case:
    name: str
    hidden: str
    asked: str
    truth_ms: dict[str, float]
    advice: str


CASES = [
    Case(
        "queue-bound",
        "--base-delay 60ms --prefill 0.04ms --tpot 4ms --slots 2",
        "--output-tokens 31 --concurrency 8",
        {"queue": 3 * (80 * NOISE + 120)},
        "more_replicas",
    ),
    Case(
        "prefill-bound",
        "--base-delay 100ms --prefill 0.15ms --tpot 4ms",
        "--input-tokens 4k",
        {"prefill": 600 * NOISE, "other": 100 * NOISE},
        "prompt_caching",
    ),
    Case(
        "far away",
        "--round-trip 250ms --base-delay 60ms --prefill 0.1ms --tpot 4ms",
        "",
        {"network": 250, "prefill": 50 * NOISE, "other": 60 * NOISE},
        "nearer_region",
    ),
    Case(
        "cold",
        "--cold-start 1200ms --unload-after 1s --base-delay 60ms --prefill 0.04ms --tpot 4ms",
        "--idle 1500ms",
        {"cold_start": 1200},
        "keep_warm",
    ),
    Case(
        "thinking",
        "--reasoning 150 --base-delay 200ms --prefill 0.04ms --tpot 5ms",
        "",
        {"thinking": 750, "other": 200 * NOISE},
        "less_reasoning",
    ),
    Case(
        "thinking out of sight",
        "--reasoning 150 --reasoning-style hidden --base-delay 200ms --prefill 0.04ms --tpot 5ms",
        "",
        {"thinking": 750, "other": 200 * NOISE},
        "less_reasoning",
    ),
    # Six callers share four slots, each held for 800 + 600 ms. A caller's round is then 2,100 ms,
    # which leaves 700 for the round trip and the queue.
    Case(
        "1,500 ms of three parts",
        f"--round-trip 300ms --base-delay 0 --prefill {0.8 / NOISE}ms --tpot 20ms --slots 4",
        "--input-tokens 1k --output-tokens 31 --concurrency 6",
        {"network": 300, "queue": 400, "prefill": 800},
        "prompt_caching",
    ),
]


def explain(url: str, folder: Path, flags: str) -> dict[str, Any]:
    command = [str(BINARY), "explain", url, "--json", "--db", str(folder / "runs.db")]
    done = subprocess.run([*command, *flags.split()], capture_output=True, check=True)
    found: dict[str, Any] = json.loads(done.stdout)
    return found


def simulated(folder: Path) -> list[bool]:
    met = []
    for case in CASES:
        started = time.monotonic()
        with simulator(*case.hidden.split(), "--jitter", str(JITTER)) as url:
            found = explain(url, folder, case.asked)
        print(f"{case.name} (simulated), explained in {time.monotonic() - started:.0f} s")
        for part, truth in case.truth_ms.items():
            met.append(within(part, found["parts_ms"][part] or 0, truth, 0.1))
        first = found["advice"][0]["code"]
        met.append(report("first advice", first, case.advice, first == case.advice))
    return met


def withholding(llama: str, prefill_ms: dict[str, float]) -> AbstractContextManager[str]:
    """Relays llama.cpp without its timings or /metrics, and keeps each reply's prefill time."""

    class Handler(QuietHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(200)
            self.end_headers()
            with engine.DIRECT.open(f"http://{llama}{self.path}", body) as reply:
                for line in reply:
                    event = json.loads(line[5:]) if b'"timings"' in line else None
                    if event:
                        prefill_ms[event["id"]] = event.pop("timings")["prompt_ms"]
                    self.wfile.write(f"data: {json.dumps(event)}\n".encode() if event else line)

    return serving(Handler)


def real(folder: Path) -> list[bool]:
    flags = "--input-tokens 1k --output-tokens 4 --concurrency 1"
    prefill_ms: dict[str, float] = {}
    records = folder / "records.jsonl"
    with (
        engine.serve(*engine.fetch(), "--ctx-size", "4096", "--parallel", "1") as llama,
        withholding(llama, prefill_ms) as url,
    ):
        # The machine's speed drifts, so the advice is tried both before and after it is given.
        applied = [*flags.split(), "--requests", "4", "--cache"]
        tries = [bench(url, folder, *applied, cache).result for cache in ("warm", "cold")]
        found = explain(url, folder, f"{flags} --records {records}")
        tries += [bench(url, folder, *applied, cache).result for cache in ("cold", "warm")]
    split = [r for r in json_lines(records) if r["result"] in found["explained_results"]]
    first = found["advice"][0]
    print("llama.cpp with its timings withheld")
    waits = [each["ttfo_ms"]["mean"] for each in tries]
    saved = mean(waits[1:3]) - mean(waits[::3])
    own = mean(prefill_ms[record["response_id"]] for record in split)
    return [
        report(
            "prefill was",
            found["basis"]["prefill"],
            "inferred",
            found["basis"]["prefill"] == "inferred",
        ),
        within("prefill", found["parts_ms"]["prefill"], own, 0.15),
        report("first advice", first["code"], "prompt_caching", first["code"] == "prompt_caching"),
        within("its saving", first["saved_ms"], saved, 0.25),
    ]


if __name__ == "__main__":
    sys.exit(run_parts(__doc__, {"simulated": simulated, "stages": stages, "real": real}))
