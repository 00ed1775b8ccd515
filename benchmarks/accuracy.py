"""How far is each recorded TTFT from the simulator's own send log, at 10,000 streams?

And each first sound, at 1,000 calls?
"""

import argparse
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from benchmarks import first_sound
from benchmarks.common import bench, percentile, report, steady_model
from scripts.harness import json_lines, self_signed, simulator

RAMP_S = 10


@dataclass
class Load:
    title: str
    token_gap_ms: int
    tokens_per_reply: int
    tls: bool = False
    has_targets: bool = False


# The gap is a little under 50 ms, since a stream is silent before its first token. A simulator
# that cannot send that many packets puts overdue tokens in one; the slow load needs none of that.
LOADS = {
    "http": Load("20 tokens a second each, over HTTP", 48, 200, has_targets=True),
    "tls": Load("20 tokens a second each, over TLS", 48, 200, tls=True),
    "slow": Load("4 tokens a second each, over HTTP", 250, 40),
}


def rates(log: Path, seconds: int) -> tuple[float, float]:
    """Tokens, and the packets that carried them, in each second after the ramp."""
    start = min(sent["received_ns"] for sent in json_lines(log) if len(sent["tokens_ns"]) > 1)
    totals: Counter[str] = Counter()
    for sent in json_lines(log):
        offset = sent["received_ns"] - start - RAMP_S * 10**9
        counted = [at for at in sent["tokens_ns"] if 0 <= offset + at < seconds * 10**9]
        totals.update(tokens=len(counted), packets=len(set(counted)))
    return totals["tokens"] / seconds, totals["packets"] / seconds


def measure(load: Load, streams: int, seconds: int, folder: Path) -> bool:
    log, records = folder / "sent.jsonl", folder / "records.jsonl"
    sim_flags: list[str | Path] = [*steady_model("110ms", f"{load.token_gap_ms}ms")]
    flags: list[str | Path] = ["--records", records, "--concurrency", str(streams)]
    flags += ["--output-tokens", str(load.tokens_per_reply), "--ramp", f"{RAMP_S}s"]
    flags += ["--duration", f"{RAMP_S + seconds}s"]
    if load.tls:
        certificate, key = self_signed(folder)
        sim_flags += ["--tls-cert", certificate, "--tls-key", key]
        flags += ["--ca-file", certificate]
    with simulator(*sim_flags, "--send-log", log) as url:
        run = bench(url, folder, *flags)

    true_ms = {sent["id"]: sent["tokens_ns"][0] / 1e6 for sent in json_lines(log)}
    outcomes = [
        (abs(record["ttft_ms"] - true_ms[record["response_id"]]), record["timing_uncertain"])
        for record in json_lines(records)
        if record["status"] == "ok"
    ]
    errors = [error for error, _ in outcomes]
    large = [flagged for error, flagged in outcomes if error > 1]
    p99 = percentile(errors, 99)
    tokens, packets = rates(log, seconds)
    failed = run.result["failed"]
    cpu_us = run.cpu_seconds / (len(errors) * load.tokens_per_reply) * 1e6

    def row(name: str, figure: str, target: str = "", met: bool = True) -> bool:
        return report(name, figure, target, met) if load.has_targets else report(name, figure)

    print(f"{streams:,} streams on one thread, {load.title} (simulated server)")
    return all(
        [
            row("requests", f"{run.result['requests']:,}"),
            row("failed", f"{failed}", "none", failed == 0),
            row("tokens a second", f"{tokens:,.0f}", "20 a stream", tokens >= streams * 20),
            row("packets of tokens a second", f"{packets:,.0f}"),
            row("TTFT error, median", f"{percentile(errors, 50):.3f} ms"),
            row("TTFT error, p99", f"{p99:.3f} ms", "at most 0.1 ms", p99 <= 0.1),
            row("TTFT error, largest", f"{max(errors):.3f} ms"),
            row("errors over 1 ms", f"{len(large)}"),
            row("  of those, not flagged uncertain", f"{large.count(False)}", "none", all(large)),
            row("requests flagged uncertain", f"{sum(flagged for _, flagged in outcomes)}"),
            row("peak memory", f"{run.peak_mb:.0f} MB", "under 300 MB", run.peak_mb < 300),
            row("CPU per token", f"{cpu_us:.1f} µs"),
            row("warnings", ", ".join(w["code"] for w in run.result["warnings"]) or "none"),
        ]
    )


def main() -> int:
    names = [*LOADS, *first_sound.TITLES]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--streams", type=int, default=10_000)
    parser.add_argument("--calls", type=int, default=1_000, help="of speech, open at once")
    parser.add_argument("--seconds", type=int, default=30, help="at full load, after the ramp")
    parser.add_argument("--load", choices=names, help="only this one")
    options = parser.parse_args()
    met = []
    for name in [options.load] if options.load else names:
        with tempfile.TemporaryDirectory() as folder:
            if name in LOADS:
                met.append(measure(LOADS[name], options.streams, options.seconds, Path(folder)))
            else:
                met.append(first_sound.measure(name, options.calls, options.seconds, Path(folder)))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
