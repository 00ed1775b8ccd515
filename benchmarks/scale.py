"""Do time and memory stay in proportion, up to a million requests?"""

import argparse
import sys
import tempfile
from pathlib import Path
from statistics import mean

from benchmarks.common import BenchRun, bench, report, steady_model
from scripts.harness import simulator


def run(url: str, requests: int) -> BenchRun:
    """A server that answers at once leaves only tokenpace's own costs, storing included."""
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--requests", str(requests), "--concurrency", "64"]
        done = bench(url, Path(folder), *flags, "--input-tokens", "50", "--output-tokens", "2")
    if (done.result["requests"], done.result["failed"]) != (requests, 0):
        raise RuntimeError(f"not every request succeeded: {done.result['failures']}")
    return done


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    few, many = options.requests // 10, options.requests
    small: list[BenchRun] = []
    large: list[BenchRun] = []
    # Ten small runs around each large one give both sizes the same exposure to the machine's noise.
    with simulator(*steady_model("0", "0")) as url:
        for _ in range(options.rounds):
            small += [run(url, few) for _ in range(5)]
            large.append(run(url, many))
            small += [run(url, few) for _ in range(5)]

    print("Whole commands, mean and range (simulated server)")
    for size, runs in ((few, small), (many, large)):
        times = [each.seconds for each in runs]
        name = f"{size:,} requests ({min(times):.1f} to {max(times):.1f} s)"
        report(name, f"{mean(times):.2f} s")
    ratio = mean(each.seconds for each in large) / mean(each.seconds for each in small)
    cpu = mean(each.cpu_seconds for each in large) / mean(each.cpu_seconds for each in small)
    peak = max(each.peak_mb for each in large)
    met = [
        report("time for ten times the requests", f"{ratio:.2f} times", "at most 10", ratio <= 10),
        report("CPU for ten times the requests", f"{cpu:.2f} times"),
        report("peak memory", f"{peak:.0f} MB", "under 500 MB", peak < 500),
    ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
