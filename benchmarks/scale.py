"""Do time and memory stay in proportion, up to a million requests?"""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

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
    sizes = (options.requests // 10, options.requests)
    runs: dict[int, list[BenchRun]] = {size: [] for size in sizes}
    with simulator(*steady_model("0", "0")) as url:
        for _ in range(options.rounds):
            for size in sizes:
                runs[size].append(run(url, size))

    print(f"Whole commands, median of {options.rounds} in alternation (simulated server)")
    seconds = {size: statistics.median(each.seconds for each in runs[size]) for size in sizes}
    for size in sizes:
        spread = ", ".join(f"{each.seconds:.2f}" for each in runs[size])
        report(f"{size:,} requests ({spread})", f"{seconds[size]:.2f} s")
    ratio = seconds[sizes[1]] / seconds[sizes[0]]
    peak = max(each.peak_mb for each in runs[sizes[1]])
    met = [
        report("time for ten times the requests", f"{ratio:.2f} times", "at most 10", ratio <= 10),
        report("peak memory", f"{peak:.0f} MB", "under 500 MB", peak < 500),
    ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
