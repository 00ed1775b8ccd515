"""Running a measured process, and reporting against a target."""

import argparse
import contextlib
import http.server
import json
import math
import os
import resource
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scripts.harness import BINARY


@dataclass
class BenchRun:
    result: dict[str, Any]
    seconds: float
    cpu_seconds: float
    peak_mb: float


def steady_model(first_token: str, tpot: str) -> list[str]:
    """Flags for a simulated model with no noise of its own."""
    timing = ["--base-delay", first_token, "--tpot", tpot]
    return [*timing, "--prefill", "0", "--jitter", "0", "--no-prefix-cache"]


def finish(process: subprocess.Popen[bytes]) -> resource.struct_rusage:
    """Waits for it, and returns what it used."""
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    return usage


def bench(url: str, folder: Path, *flags: str | Path, program: Path = BINARY) -> BenchRun:
    """One `tokenpace bench`, storing its run as it would for a user."""
    command: list[str | Path] = [
        program,
        "bench",
        url,
        "--json",
        "--db",
        folder / "runs.db",
        *flags,
    ]
    started = time.monotonic()
    with (folder / "out.json").open("wb") as out, (folder / "err.txt").open("wb") as err:
        process = subprocess.Popen(command, stdout=out, stderr=err)
        usage = finish(process)
    if process.returncode != 0:
        raise RuntimeError((folder / "err.txt").read_text())
    return BenchRun(
        result=json.loads((folder / "out.json").read_text())["results"][0],
        seconds=time.monotonic() - started,
        cpu_seconds=usage.ru_utime + usage.ru_stime,
        peak_mb=usage.ru_maxrss * 1024 / 1e6,
    )


@contextlib.contextmanager
def on_cores(cores: set[int]) -> Iterator[None]:
    """Every thread of a process that is started meanwhile stays on those cores."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def resident_mb(pid: int) -> float:
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(pid)])) * 1024 / 1e6


def percentile(values: Sequence[float], percent: float) -> float:
    ordered = sorted(values)
    rank = percent / 100 * (len(ordered) - 1)
    low, high = ordered[math.floor(rank)], ordered[math.ceil(rank)]
    return low + (high - low) * (rank % 1)


def report(name: str, figure: str, target: str = "", met: bool = True) -> bool:
    judgement = f"{'met' if met else 'MISSED'}: {target}" if target else ""
    print(f"  {name:<44}{figure:>14}   {judgement}".rstrip(), flush=True)
    return met


def run_parts(description: str | None, parts: dict[str, Callable[[Path], list[bool]]]) -> int:
    """A benchmark's main: each part, or the one that --only names, in a folder of its own."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--only", choices=parts)
    only = parser.parse_args().only
    met = []
    for name in [only] if only else parts:
        with tempfile.TemporaryDirectory() as folder:
            met += parts[name](Path(folder))
    return 0 if all(met) else 1


class QuietHandler(http.server.BaseHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


@contextlib.contextmanager
def serving(handler: type[QuietHandler]) -> Iterator[str]:
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()
