"""Runs a command, and samples the CPU time of it and all its descendants (Linux)."""

import contextlib
import os
import signal
import subprocess
import time
from bisect import bisect_left
from dataclasses import dataclass, field
from pathlib import Path

TICK_S = 1 / os.sysconf("SC_CLK_TCK")


@dataclass
class CpuTrace:
    times_ns: list[int] = field(default_factory=list)  # on the clock of the simulator's send log
    cpu_s: list[float] = field(default_factory=list)

    def first_sample_from(self, at_ns: int) -> tuple[int, float]:
        index = bisect_left(self.times_ns, at_ns)
        return self.times_ns[index], self.cpu_s[index]


def cpu_by_process(root: int) -> dict[int, float]:
    parents: dict[int, int] = {}
    cpu: dict[int, float] = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            fields = path.read_text().rpartition(")")[2].split()
            pid = int(path.parent.name)
            parents[pid], cpu[pid] = int(fields[1]), (int(fields[11]) + int(fields[12])) * TICK_S

    def descends(pid: int) -> bool:
        return pid == root or (pid in parents and descends(parents[pid]))

    return {pid: seconds for pid, seconds in cpu.items() if descends(pid)}


def run_traced(command: list[str], folder: Path, limit_s: float) -> CpuTrace:
    quiet = {"HF_HUB_DISABLE_TELEMETRY": "1", "DO_NOT_TRACK": "1", "no_proxy": "127.0.0.1"}
    trace = CpuTrace()
    seen: dict[int, float] = {}
    deadline = time.monotonic() + limit_s
    with (folder / "output.txt").open("wb") as log:
        process = subprocess.Popen(
            command,
            cwd=folder,
            env=os.environ | quiet,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        while process.poll() is None and time.monotonic() < deadline:
            seen |= cpu_by_process(process.pid)
            trace.times_ns.append(time.monotonic_ns())
            trace.cpu_s.append(sum(seen.values()))
            time.sleep(0.5)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    if process.wait() != 0:
        ending = (folder / "output.txt").read_text(errors="replace")[-2000:]
        raise RuntimeError(f"{command[0]} failed or ran out of time. Its output ends:\n{ending}")
    return trace
