"""How right are the forecasts of `plan`, and how soon do they come?"""

import json
import random
import subprocess
import sys
import time
from pathlib import Path
from statistics import mean, median
from typing import Any

from benchmarks.common import bench, report, run_parts
from scripts import engine
from scripts.harness import BINARY, json_lines

# The rate of each is a share of what the server can take of its lengths.
HELD_OUT = [
    (0.35, "24..96", "6..18"),
    (0.55, "24..96", "6..18"),
    (0.75, "24..96", "6..18"),
    (0.5, "80..160", "4..10"),
    (0.6, "20..40", "12..30"),
    (0.8, "20..40", "4..10"),
]
REQUESTS, ROUNDS = 50, 3


def tokenpace(folder: Path, *words: str) -> dict[str, Any]:
    command: list[str | Path] = [BINARY, *words, "--json", "--db", folder / "runs.db"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode not in (0, 3):
        raise RuntimeError(done.stderr)
    found: dict[str, Any] = json.loads(done.stdout)
    return found


def last_run(folder: Path) -> str:
    return str(tokenpace(folder, "runs")["runs"][0]["run"])


def export(folder: Path, run: str, to: Path) -> None:
    command = [BINARY, "runs", "export", run, "--records", to, "--db", folder / "runs.db"]
    subprocess.run([str(word) for word in command], check=True, capture_output=True)


def simulated(_: Path) -> list[bool]:
    return [subprocess.run([BINARY.with_name("plan_error_rates")], check=False).returncode == 0]


def error_of(forecast: dict[str, Any], real: dict[str, Any], name: str, at: str) -> float:
    """A forecast that is withheld counts as wholly wrong."""
    figure = forecast[name][at]
    return 1.0 if figure is None else float(figure / real[name][at] - 1)


def real(folder: Path) -> list[bool]:
    """The machine's speed drifts, so probes and loads take turns and meet the same noise."""
    print("llama.cpp with 4 slots; the model is fitted to probes, and to none of these loads")
    probes = folder / "probes"
    probes.mkdir()
    runs: list[list[tuple[str, dict[str, Any]]]] = [[] for _ in HELD_OUT]
    with engine.serve(*engine.fetch(), "--parallel", "4", "--threads", "2", "-c", "4096") as url:

        def measure(inputs: str, outputs: str, *load: str) -> dict[str, Any]:
            lengths = ["--input-tokens", inputs, "--output-tokens", outputs]
            return bench(url, folder, *lengths, *load).result

        capacities = {
            lengths: measure(*lengths, "--concurrency", "4", "--requests", "24")["requests_per_s"]
            for lengths in dict.fromkeys(load[1:] for load in HELD_OUT)
        }
        measure("24..160", "6..18", "--requests", "12")
        sample = probes / "sample.jsonl"
        export(folder, "last", sample)
        for turn in range(ROUNDS):
            for place, (share, inputs, outputs) in enumerate(HELD_OUT):
                if place == 1 + 2 * turn:
                    tokenpace(probes, "plan", "--run", str(sample), "--probe", url)
                load = f"--rate {share * capacities[inputs, outputs]:.3f} --requests {REQUESTS}"
                measured = measure(inputs, outputs, *load.split(), "--seed", f"{turn + 1}{place}")
                runs[place].append((last_run(folder), measured))
    export(probes, "all", probes / "all.jsonl")
    return errors_over(runs, folder, probes / "all.jsonl")


def errors_over(
    runs: list[list[tuple[str, dict[str, Any]]]], folder: Path, probes: Path
) -> list[bool]:
    whole, first = [], []
    for (share, inputs, outputs), rounds in zip(HELD_OUT, runs, strict=True):
        pairs = [
            (tokenpace(folder, "plan", "--run", run, "--versus", str(probes))["scenarios"][1], real)
            for run, real in rounds
        ]
        whole.append(mean(error_of(*pair, "total_ms", "p50") for pair in pairs))
        first.append(mean(error_of(*pair, "ttft_ms", "p95") for pair in pairs))
        name = f"{share:.0%} busy, {inputs} in, {outputs} out"
        report(name, f"{whole[-1]:+.0%}, {first[-1]:+.0%}")
    errors = [median(map(abs, each)) for each in (whole, first)]
    return [
        report("median error, whole reply", f"{errors[0]:.1%}", "10%", errors[0] <= 0.1),
        report("median error, p95 first token", f"{errors[1]:.1%}", "20%", errors[1] <= 0.2),
    ]


def replay(folder: Path) -> list[bool]:
    print("A retrieval app's traffic through the gateway to llama.cpp, and its replay")
    draw = random.Random(1)
    words = [
        "river",
        "stone",
        "market",
        "winter",
        "engine",
        "letter",
        "garden",
        "signal",
        "paper",
        "window",
    ]

    def text(length: int) -> str:
        return " ".join(draw.choices(words, k=length))

    system, documents = text(120), [text(draw.randint(60, 160)) for _ in range(8)]
    with engine.serve(*engine.fetch(), "--parallel", "4", "--threads", "2", "-c", "4096") as url:
        command: list[str | Path] = [
            BINARY,
            "serve",
            url,
            "--listen",
            "127.0.0.1:0",
            "--db",
            folder / "runs.db",
        ]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        ) as gateway:
            address = (
                gateway.stdout.readline().strip().removeprefix("http://") if gateway.stdout else ""
            )
            for _ in range(60):
                document = draw.choices(documents, [8, 4, 3, 2, 1, 1, 1, 1])[0]
                messages = [
                    {"role": "system", "content": system},
                    {"role": "user", "content": f"{document}\n\n{text(draw.randint(8, 60))}?"},
                ]
                engine.post(
                    address,
                    "/v1/chat/completions",
                    {"model": "m", "messages": messages, "max_tokens": 4},
                )
            gateway.terminate()
        original = last_run(folder)
        bench(url, folder, "--trace", original)

    def cached_share(run: str) -> float:
        export(folder, run, folder / "records.jsonl")
        rows = json_lines(folder / "records.jsonl")
        counts = [
            (row["cached_tokens"] or 0, row["input_tokens"])
            for row in rows
            if row.get("status") == "ok"
        ]
        return float(sum(cached for cached, _ in counts) / sum(whole for _, whole in counts))

    before, after = cached_share(original), cached_share("last")
    figure = f"{before:.1%}, then {after:.1%}"
    return [
        report("share of cached tokens", figure, "within 5 points", abs(after - before) <= 0.05)
    ]


def million(folder: Path) -> list[bool]:
    subprocess.run([BINARY.with_name("made_up_traffic"), folder / "runs.db", "1000000"], check=True)
    began = time.monotonic()
    found = tokenpace(folder, "plan", "--run", "all", "--scale", "3", "--with", "hedge")
    seconds = time.monotonic() - began
    if not found["targets"][0]["trusted"]:
        raise RuntimeError("nothing was forecast, so the time would mean nothing")
    return [report("a store of a million requests", f"{seconds:.1f} s", "under 10 s", seconds < 10)]


if __name__ == "__main__":
    sys.exit(
        run_parts(
            __doc__, {"simulated": simulated, "real": real, "replay": replay, "million": million}
        )
    )
