"""The part of `accuracy` that compares each first sound with the simulator's send log."""

import itertools
import math
import os
import struct
import wave
from pathlib import Path
from typing import Any

from benchmarks.common import bench, on_cores, percentile, report, steady_model
from scripts.harness import json_lines, simulator

TITLES = {"speech": "speech over HTTP", "realtime": "spoken turns over WebSocket"}
RAMP_S = 10
SILENCE_MS = 500
# A caller has no call open between one's end and the next one's start, so it takes a few more
# callers to keep a number of calls open throughout.
SPARE_CALLERS = 0.03
# Chunks of 100 ms come a little faster than they play, and the tone begins inside the second.
SOUND = ["--speech-speed", "1.25", "--leading-silence", "130ms"]


def utterance(path: Path) -> Path:
    """Two seconds of a tone, loud up to its last sample."""
    samples = [round(8_000 * math.cos(2 * math.pi * at / 80)) for at in range(48_000)]
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, 24_000, 0, "NONE", ""))
        file.writeframes(struct.pack(f"<{len(samples)}h", *samples))
    return path


def open_at_once(log: list[dict[str, Any]], start: int, end: int) -> list[int]:
    """The simulator's count of open calls, after each change between those times."""
    opens = [(sent["received_ns"] + sent.get("opened_ns", 0), 1) for sent in log]
    closes = [(sent["received_ns"] + max(sent["tokens_ns"], default=0), -1) for sent in log]
    changes = sorted(opens + closes)
    counts = itertools.accumulate(step for _, step in changes)
    return [count for (at, _), count in zip(changes, counts, strict=True) if start <= at <= end]


def measure(name: str, calls: int, seconds: int, folder: Path) -> bool:
    log_path, records_path = folder / "sent.jsonl", folder / "records.jsonl"
    callers = math.ceil(calls * (1 + SPARE_CALLERS))
    flags: list[str | Path] = ["--api", f"openai-{name}", "--records", records_path]
    flags += ["--concurrency", str(callers), "--threads", "1", "--ramp", f"{RAMP_S}s"]
    flags += ["--duration", f"{RAMP_S + 1 + seconds + 1}s"]
    if name == "realtime":
        flags += ["--audio", utterance(folder / "utterance.wav")]
    own_core, other_core = sorted(os.sched_getaffinity(0))[:2]
    with (
        on_cores({other_core}),
        simulator(*steady_model("110ms", "1ms"), *SOUND, "--send-log", log_path) as url,
        on_cores({own_core}),
    ):
        run = bench(url, folder, *flags)

    log = {sent["id"]: sent for sent in json_lines(log_path)}
    records = [record for record in json_lines(records_path) if record["status"] == "ok"]
    pairs = [(record, log[record["response_id"]]) for record in records]
    start = min(sent["received_ns"] + sent.get("opened_ns", 0) for _, sent in pairs)
    start += (RAMP_S + 1) * 10**9
    end = start + seconds * 10**9
    pairs = [(record, sent) for record, sent in pairs if start <= sent["received_ns"] <= end]
    counts = open_at_once(list(log.values()), start, end)
    errors = [
        abs(record["ttfo_ms"] - (sent["first_sound_ns"] - sent.get("speech_end_ns", 0)) / 1e6)
        for record, sent in pairs
    ]
    flagged = [record["timing_uncertain"] for record, _ in pairs]
    large = [doubt for error, doubt in zip(errors, flagged, strict=True) if error > 1]
    p99, failed, fewest = percentile(errors, 99), run.result["failed"], min(counts)

    print(f"{calls:,} calls on one core, {TITLES[name]} (simulated server, on another core)")
    met = [
        report("calls at full load", f"{len(pairs):,}"),
        report("failed", f"{failed}", "none", failed == 0),
        report("open at once, fewest", f"{fewest:,}", f"at least {calls:,}", fewest >= calls),
        report("open at once, most", f"{max(counts):,}"),
        report("first sound's error, median", f"{percentile(errors, 50):.3f} ms"),
        report("first sound's error, p99", f"{p99:.3f} ms", "at most 1 ms", p99 <= 1),
        report("first sound's error, largest", f"{max(errors):.3f} ms"),
        report("errors over 1 ms", f"{len(large)}"),
        report("  of those, not flagged uncertain", f"{large.count(False)}"),
        report("calls flagged uncertain", f"{sum(flagged)}"),
    ]
    if name == "realtime":
        # The errors above include any unevenness in the client's sending of the silence.
        paced = [
            abs(record["ttfo_ms"] - SILENCE_MS - sent["first_sound_ns"] / 1e6)
            for record, sent in pairs
        ]
        unsure = sum(sent["speech_end_slack_ns"] > 0 for _, sent in pairs)
        report("error from an evenly paced call, p99", f"{percentile(paced, 99):.3f} ms")
        report("ends of speech that the log has late", f"{unsure}")
    report("client's share of its core", f"{run.cpu_seconds / run.seconds:.0%}")
    report("peak memory", f"{run.peak_mb:.0f} MB")
    report("warnings", ", ".join(each["code"] for each in run.result["warnings"]) or "none")
    return all(met)
