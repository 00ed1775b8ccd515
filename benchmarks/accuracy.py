"""How far is each recorded TTFT from the simulator's own send log, at 10,000 streams?"""

import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.common import bench, percentile, report, steady_model
from scripts.harness import json_lines, self_signed, simulator

TOKENS_PER_REPLY = 200
TOKEN_GAP_MS = 49  # a little under 50, since a stream is silent before its first token
RAMP_S = 10


def measure(streams: int, seconds: int, tls: bool, folder: Path) -> bool:
    log, records = folder / "sent.jsonl", folder / "records.jsonl"
    sim_flags: list[str | Path] = [*steady_model("110ms", f"{TOKEN_GAP_MS}ms"), "--send-log", log]
    flags: list[str | Path] = ["--records", records, "--concurrency", str(streams)]
    flags += ["--output-tokens", str(TOKENS_PER_REPLY), "--ramp", f"{RAMP_S}s"]
    flags += ["--duration", f"{RAMP_S + seconds}s"]
    if tls:
        certificate, key = self_signed(folder)
        sim_flags += ["--tls-cert", certificate, "--tls-key", key]
        flags += ["--ca-file", certificate]
    with simulator(*sim_flags) as url:
        run = bench(url, folder, *flags)

    true_ms: dict[str, float] = {}
    tokens_by_second: Counter[int] = Counter()
    start_ns = min(
        sent["received_ns"] for sent in json_lines(log) if len(sent["tokens_ns"]) == TOKENS_PER_REPLY
    )
    for sent in json_lines(log):
        true_ms[sent["id"]] = sent["tokens_ns"][0] / 1e6
        offset = sent["received_ns"] - start_ns
        tokens_by_second.update((offset + at) // 10**9 for at in sent["tokens_ns"])
    rate = sum(tokens_by_second[RAMP_S + second] for second in range(seconds)) / seconds

    outcomes = [
        (abs(record["ttft_ms"] - true_ms[record["response_id"]]), record["timing_uncertain"])
        for record in json_lines(records)
        if record["status"] == "ok"
    ]
    errors = [error for error, _ in outcomes]
    large = [flagged for error, flagged in outcomes if error > 1]
    p99 = percentile(errors, 99)

    def row(name: str, figure: str, target: str = "", met: bool = True) -> bool:
        """The targets are for plain HTTP; TLS is only reported."""
        return report(name, figure) if tls else report(name, figure, target, met)

    print(f"{streams:,} streams on one thread, over {'TLS' if tls else 'HTTP'} (simulated server)")
    failed = run.result["failed"]
    tokens = len(errors) * TOKENS_PER_REPLY
    return all(
        [
            row("requests", f"{run.result['requests']:,}"),
            row("failed", f"{failed}", "none", failed == 0),
            row("tokens a second, after the ramp", f"{rate:,.0f}", "20 a stream", rate >= streams * 20),
            row("TTFT error, median", f"{percentile(errors, 50):.3f} ms"),
            row("TTFT error, p99", f"{p99:.3f} ms", "at most 0.1 ms", p99 <= 0.1),
            row("TTFT error, largest", f"{max(errors):.3f} ms"),
            row("errors over 1 ms", f"{len(large)}"),
            row("  of those, not flagged uncertain", f"{large.count(False)}", "none", all(large)),
            row("requests flagged uncertain", f"{sum(flagged for _, flagged in outcomes)}"),
            row("peak memory", f"{run.peak_mb:.0f} MB", "under 300 MB", run.peak_mb < 300),
            row("CPU per token", f"{run.cpu_seconds / tokens * 1e6:.1f} µs"),
            row("warnings", ", ".join(w["code"] for w in run.result["warnings"]) or "none"),
        ]
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--streams", type=int, default=10_000)
    parser.add_argument("--seconds", type=int, default=30, help="at full load, after the ramp")
    parser.add_argument("--over", choices=["http", "tls"], help="only one of the two")
    options = parser.parse_args()
    met = []
    for transport in [options.over] if options.over else ["http", "tls"]:
        with tempfile.TemporaryDirectory() as folder:
            met.append(measure(options.streams, options.seconds, transport == "tls", Path(folder)))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
