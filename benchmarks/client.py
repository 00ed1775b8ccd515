"""What does `bench` take for each token, beside an earlier program that BASELINE names?"""

import os
import sys
from itertools import pairwise
from pathlib import Path
from statistics import median

from benchmarks.common import bench, on_cores, percentile, report, run_parts, steady_model
from benchmarks.proxies import apart
from scripts.harness import BINARY, json_lines, simulator

ROUNDS = int(os.environ.get("ROUNDS", "3"))
MOST = 0.7


def measure(program: Path, streams: int, gap_ms: int, folder: Path) -> tuple[float, float, float]:
    """CPU for a token in µs, and the p99 errors in ms of the first token and the longest gap."""
    log, records = folder / "sent.jsonl", folder / "records.jsonl"
    flags: list[str | Path] = ["--records", records, "--concurrency", str(streams), "--ramp", "5s"]
    flags += ["--requests", str(2 * streams), "--output-tokens", str(5_000 // gap_ms)]
    log.unlink(missing_ok=True)
    (folder / "runs.db").unlink(missing_ok=True)
    with (
        apart() as core,
        simulator(*steady_model("110ms", f"{gap_ms}ms"), "--send-log", log) as url,
        on_cores({core}),
    ):
        run = bench(url, folder, *flags, program=program)
    if run.result["failed"]:
        raise RuntimeError(f"requests failed: {run.result['failures']}")
    sent = {each["id"]: each["tokens_ns"] for each in json_lines(log)}
    first, gaps, tokens = [], [], 0
    for record in json_lines(records):
        times = sent[record["response_id"]]
        tokens += len(times)
        first.append(abs(record["ttft_ms"] - times[0] / 1e6))
        longest_ns = max((b - a for a, b in pairwise(times)), default=0)
        gaps.append(abs((record["max_gap_ms"] or 0) - longest_ns / 1e6))
    return run.cpu_seconds / tokens * 1e6, percentile(first, 99), percentile(gaps, 99)


def compared(streams: int, gap_ms: int, folder: Path) -> list[bool]:
    print(f"{streams:,} streams of {1_000 // gap_ms} tokens a second (simulated server)")
    programs = {"tokenpace": BINARY}
    if "BASELINE" in os.environ:
        programs["baseline"] = Path(os.environ["BASELINE"])
    found: dict[str, list[tuple[float, float, float]]] = {name: [] for name in programs}
    for _ in range(ROUNDS):
        for name, program in programs.items():
            found[name].append(measure(program, streams, gap_ms, folder))
    for name, rounds in found.items():
        cpu, first, gap = (median(figures) for figures in zip(*rounds, strict=True))
        report(f"{name}: CPU a token", f"{cpu:.1f} µs")
        report("  p99 errors: first token, longest gap", f"{first:.3f}, {gap:.3f} ms")
    if "baseline" not in found:
        return []
    ratio = median(ours[0] / theirs[0] for ours, theirs in zip(*found.values(), strict=True))
    return [report("tokenpace over baseline", f"{ratio:.2f}", f"at most {MOST}", ratio <= MOST)]


if __name__ == "__main__":
    sys.exit(
        run_parts(
            __doc__,
            {
                "1000": lambda folder: compared(1_000, 50, folder),
                "8000": lambda folder: compared(8_000, 125, folder),
            },
        )
    )
