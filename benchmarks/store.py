"""How fast do records go into PostgreSQL, and does an outage lose or repeat any?"""

import contextlib
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.common import bench, report, run_parts, steady_model
from scripts.engine import free_port
from scripts.harness import BINARY, simulator
from scripts.postgres_server import Postgres

SMALL = ["--input-tokens", "20", "--output-tokens", "1"]
BACKLOG, TARGET_RATE, OUTAGE_S = 300_000, 10_000, 30
HAS_TABLES = "SELECT to_regclass('tokenpace_records') IS NOT NULL"
LAST_ID = """SELECT coalesce(max((SELECT max(id) FROM tokenpace_records
  WHERE run = own.run AND result = own.result)), 0) FROM tokenpace_results AS own"""


@contextlib.contextmanager
def gateway(target: str, url: str, home: Path, port: int) -> Iterator[str]:
    command: list[str | Path] = [BINARY, "serve", target, "--listen", f"127.0.0.1:{port}"]
    env = os.environ | {"TOKENPACE_DB": url, "XDG_DATA_HOME": str(home)}
    process = subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    assert process.stdout
    try:
        yield process.stdout.readline().decode().strip()
    finally:
        process.terminate()
        process.wait()


def wait_for(condition: Callable[[], bool]) -> float:
    while not condition():
        time.sleep(0.1)
    return time.monotonic()


def rate(folder: Path) -> list[bool]:
    """The load could not share two cores with the database, so its records wait in the spool."""
    with Postgres() as server, simulator(*steady_model("0ms", "0ms")) as target:
        url = server.new_url()
        server.kill()
        with gateway(target, url, folder, free_port()) as address:
            bench(address, folder, *SMALL, "--concurrency", "32", "--requests", str(BACKLOG))
            spooled = sum(path.stat().st_size for path in folder.glob("tokenpace/*-spool"))
            server.start()
            began = wait_for(lambda: server.sql(url, HAS_TABLES) == ["t"])
            seconds = wait_for(lambda: int(server.sql(url, LAST_ID)[0]) >= BACKLOG - 1) - began
        [count] = map(int, server.sql(url, "SELECT count(*) FROM tokenpace_records"))
        [size] = map(int, server.sql(url, "SELECT pg_database_size(current_database())"))
    print(f"{count:,} records of a gateway, from its spool to PostgreSQL on the same machine")
    per_second = count / seconds
    return [
        report(
            "records a second", f"{per_second:,.0f}", f"{TARGET_RATE:,}", per_second >= TARGET_RATE
        ),
        report("the spool", f"{spooled / count:.0f} B a record"),
        report("the database", f"{size / count:.0f} B a record"),
    ]


def load(address: str, folder: Path, seconds: int) -> list[str | None]:
    """The id of each reply, where there was one."""
    folder.mkdir()
    flags = ["--rate", "500", "--duration", f"{seconds}s", "--records", str(folder / "sent.jsonl")]
    bench(address, folder, *SMALL, *flags)
    lines = (folder / "sent.jsonl").read_text().splitlines()
    return [json.loads(line)["response_id"] for line in lines]


def outage(folder: Path) -> list[bool]:
    with (
        Postgres() as server,
        simulator(*steady_model("20ms", "0ms")) as target,
        ThreadPoolExecutor() as pool,
    ):
        url = server.new_url()

        def replica(name: str, *lives: int) -> list[str | None]:
            ids = []
            for life, seconds in enumerate(lives):
                with gateway(target, url, folder / name, free_port()) as address:
                    ids += load(address, folder / f"{name}{life}", seconds)
            return ids

        replicas = [pool.submit(replica, "a", 55), pool.submit(replica, "b", 20, 30)]
        time.sleep(10)
        server.kill()
        time.sleep(OUTAGE_S)
        server.start()
        answered = [each for one in replicas for each in one.result()]
        stored = server.sql(url, "SELECT response_id FROM tokenpace_records WHERE status = 'ok'")
    print(f"Two replicas at 500 requests a second each, one restarted in an outage of {OUTAGE_S} s")
    lost, repeated = len(set(answered) - set(stored)), len(stored) - len(set(stored))
    return [
        report("requests", f"{len(answered):,}"),
        report("failed", f"{answered.count(None):,}", "none", None not in answered),
        report("lost", f"{lost:,}", "none", lost == 0),
        report("stored twice", f"{repeated:,}", "none", repeated == 0),
    ]


if __name__ == "__main__":
    sys.exit(run_parts(__doc__, {"rate": rate, "outage": outage}))
