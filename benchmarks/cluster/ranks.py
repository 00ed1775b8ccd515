"""One bench from several ranks."""

import collections
import contextlib
import json
import os
import signal
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.cluster.hosts import HUB, hosts
from benchmarks.common import finish, report, steady_model
from benchmarks.process_tree import cpu_by_process
from scripts.harness import BINARY, json_lines, simulator
from scripts.redis_server import Redis

RANKS = 4
TOKENS = 4
SIZES = ["--model", "m", "--input-tokens", "50", "--output-tokens", str(TOKENS), "--json"]
# Each rank has its own network, store and monotonic clock, which is hours from the others'.
ON_ITS_HOST = (
    'rank=$OMPI_COMM_WORLD_RANK; echo $$ > "pid-$rank"; exec ip netns exec "$0$rank" '
    'unshare --time --monotonic $((rank * 9000)) "$@" --region "zone-$((rank % 2))" --db "$rank.db"'
)


@dataclass
class Job:
    mpirun: subprocess.Popen[str]
    redis: Redis

    def result(self) -> dict[str, Any]:
        out, err = self.mpirun.communicate(timeout=120)
        if not out.startswith("{"):
            raise RuntimeError(f"rank 0 printed no result: {out}{err}")
        return dict(json.loads(out.splitlines()[0])["results"][0])


@contextlib.contextmanager
def job(folder: Path, flags: str, launcher: str = "") -> Iterator[Job]:
    folder.mkdir()
    model = [*steady_model("20ms", "5ms"), "--model", "m", "--send-log", str(folder / "sent.jsonl")]
    with (
        hosts(RANKS) as name,
        Redis("--protected-mode", "no", host=HUB) as redis,
        simulator(*model, listen=f"{HUB}:0") as url,
    ):
        mpirun = f"mpirun --allow-run-as-root --oversubscribe -n {RANKS} {launcher}".split()
        bench = [str(BINARY), "bench", url, *SIZES, *flags.split(), "--cluster", redis.url]
        with subprocess.Popen(
            [*mpirun, "sh", "-c", ON_ITS_HOST, name, *bench],
            cwd=folder,
            env=os.environ | {"no_proxy": HUB},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        ) as process:
            try:
                yield Job(process, redis)
            finally:
                process.terminate()


def served(folder: Path) -> list[dict[str, Any]]:
    return [each for each in json_lines(folder / "sent.jsonl") if len(each["tokens_ns"]) == TOKENS]


def stored(store: Path) -> list[str]:
    export: list[str | Path] = [BINARY, "runs", "export", "last", "--db", store]
    lines = subprocess.run(export, capture_output=True, text=True).stdout.splitlines()
    return [each["response_id"] for each in map(json.loads, lines) if each["status"] == "ok"]


def rate(top: Path) -> list[bool]:
    asked, met = 2_000, []
    for arrivals in ("constant", "poisson"):
        folder = top / arrivals
        with job(folder, f"--rate {asked} --arrivals {arrivals} --duration 30s") as running:
            result = running.result()
        seen = served(folder)
        times = sorted(each["received_ns"] for each in seen)
        error = (len(times) - 1) / (times[-1] - times[0]) * 1e9 / asked - 1
        copies = collections.Counter(stored(folder / "0.db"))
        once = sum(copies[each["id"]] == 1 for each in seen)
        exact = once == len(seen) == copies.total() == result["requests"]
        print(f"{asked:,} a second ({arrivals}) from {RANKS} hosts")
        met += [
            report("error of the rate at the server", f"{error:+.2%}", "2%", abs(error) <= 0.02),
            report(f"of {len(seen):,} served, merged once", f"{once:,}", "all", exact),
        ]
    return met


def faults(top: Path) -> list[bool]:
    met = []
    for victim, launcher in (("rank", ""), ("rank", "--enable-recovery"), ("redis", "")):
        folder = top / (victim + launcher)
        with job(folder, "--rate 400 --duration 100s --budget ttft=5s", launcher) as running:
            time.sleep(8)
            if victim == "rank":
                os.kill(int((folder / "pid-2").read_text()), signal.SIGKILL)
            else:
                running.redis.kill()
            killed_at = time.monotonic()
            result = running.result()
            took = time.monotonic() - killed_at
        said = " ".join(w["message"] for w in result["warnings"] if w["code"] == "rank_lost")
        named = said.startswith("Lost rank 2 (") if victim == "rank" else "Redis is down" in said
        merged = stored(folder / "0.db")
        kept = {each for store in folder.glob("?.db") for each in stored(store)}
        lost = sum(each["id"] not in kept for each in served(folder))
        right = named and result["partial"] and result["verdict"] == "undecided"
        print(f"kill -9 of {'rank 2' if victim == 'rank' else 'Redis'} {launcher}\n  {said}")
        report("until the job ended", f"{took:.1f} s")
        report("served, and in no rank's store", f"{lost:,}")
        met += [
            report("named, partial and undecided", str(right), "True", right),
            report(
                "merged twice",
                str(len(merged) - len(set(merged))),
                "0",
                len(merged) == len(set(merged)),
            ),
        ]
    return met


def merging(folder: Path) -> list[bool]:
    requests = 100_000
    with Redis() as redis, simulator(*steady_model("0", "0"), "--model", "m") as url:
        flags = f"--rate 4000 --requests {requests} --cluster {redis.url} --db {folder}/runs.db"
        ranks = [
            subprocess.Popen(
                [str(BINARY), "bench", url, *SIZES, *flags.split()],
                env=os.environ | {"TOKENPACE_RANK": str(rank), "TOKENPACE_RANKS": str(RANKS)},
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            for rank in range(RANKS)
        ]
        first, *others = [usage.ru_utime + usage.ru_stime for usage in map(finish, ranks)]
        in_redis = sum(cpu_by_process(redis.process.pid).values())
    if any(rank.returncode for rank in ranks):
        raise RuntimeError("a rank failed")
    sending = sum(others) / len(others)
    print(f"CPU a request, at 4,000 a second from {RANKS} ranks")
    report("to send and report it", f"{sending * RANKS / requests * 1e6:.1f} µs")
    report("at rank 0, to merge and store it", f"{(first - sending) / requests * 1e6:.1f} µs")
    report("in Redis", f"{in_redis / requests * 1e6:.1f} µs")
    return []
