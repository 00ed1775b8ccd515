"""How soon does the gateway's console answer, over a week of ten million made-up records?"""

import contextlib
import json
import sqlite3
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.common import bench, report, run_parts, steady_model
from benchmarks.report import AFTER_A_FRAME, required_chromium
from benchmarks.store import SMALL, gateway, wait_for
from scripts import engine
from scripts.browser import chromium
from scripts.harness import BINARY, simulator
from scripts.postgres_server import Postgres

RECORDS, ROUNDS, IDS = 10_000_000, 5, 30
FILTERS = [
    "",
    "route=chat",
    "target=east",
    "model=small-2",
    "tenant=client-00000003",
    "tag=plan=paid",
    "tag=customer=c77",
    "route=chat&target=east&tenant=client-00000000&tag=plan=free",
]

Query = Callable[[str], list[str]]


def fetch(url: str) -> tuple[float, Any]:
    began = time.monotonic()
    body = engine.DIRECT.open(url).read()
    return time.monotonic() - began, json.loads(body)


def opened_s(address: str) -> list[float]:
    """From the start of navigation to the frame after the last chart. No address is used twice."""
    times = []
    with chromium(required_chromium()) as browser:
        for turn in range(ROUNDS):
            with browser.new_page(viewport={"width": 1280, "height": 900}) as page:
                page.goto(f"{address}/?since=8d&opened={turn}")
                times.append(float(page.evaluate(AFTER_A_FRAME)) / 1e3)
                page.wait_for_selector("#timeline-chart svg")
            time.sleep(2)
    return times


def under_a_second(name: str, times: list[float]) -> bool:
    figure = f"{median(times):.2f} s (at most {max(times):.2f})"
    return report(name, figure, "under 1 s", median(times) < 1)


def filters(address: str) -> list[bool]:
    met = []
    for words in FILTERS:
        replies = [fetch(f"{address}/data.json?since=8d&{words}&turn={n}") for n in range(ROUNDS)]
        requests = replies[0][1]["live"]["selection"]["all"]["requests"]
        if not words and requests < RECORDS:
            raise RuntimeError("the console did not count every record")
        met.append(under_a_second(f"{words or 'all'} ({requests:,})", [s for s, _ in replies]))
    return met


def searches(address: str, ids: list[str]) -> bool:
    times = []
    for wanted in [*ids, "absent"]:
        time.sleep(0.3)
        seconds, found = fetch(f"{address}/requests.json?id={wanted}")
        if found["found"] != (wanted != "absent"):
            raise RuntimeError(f"the search for {wanted} found {found['found']}")
        times.append(1e3 * seconds)
    figure = f"{median(times):.0f} ms (at most {max(times):.0f})"
    return report("an id", figure, "under 100 ms", max(times) < 100)


def measure(store: str, folder: Path, query: Query, prefix: str = "") -> list[bool]:
    some = f"FROM {prefix}records WHERE id % 50021 = 7 AND response_id IS NOT NULL"
    ids = [
        wanted
        for kind in ("request_id", "response_id", "trace_id")
        for wanted in query(f"SELECT {kind} {some} AND {kind} IS NOT NULL")[::10][: IDS // 3]
    ]
    indexed = f"SELECT coalesce(sum(records), 0) FROM {prefix}segments"
    with (
        simulator(*steady_model("0ms", "0ms")) as target,
        gateway(target, store, folder, engine.free_port()) as address,
    ):
        began = time.monotonic()
        seconds = wait_for(lambda: int(query(indexed)[0]) >= RECORDS) - began
        [size] = query(f"SELECT sum(length(data) + length(tags)) FROM {prefix}segments")
        report("indexed from nothing in", f"{seconds:.0f} s, {int(size) / RECORDS:.0f} B a record")
        # As many as five minutes of that traffic, which the headline judges.
        bench(address, folder, *SMALL, "--concurrency", "8", "--requests", "5000")
        return [
            under_a_second("a week opens in Chromium", opened_s(address)),
            *filters(address),
            searches(address, ids),
        ]


def fill(store: str) -> None:
    subprocess.run([BINARY.with_name("made_up_traffic"), store, str(RECORDS)], check=True)


def on_sqlite(folder: Path) -> list[bool]:
    store = str(folder / "week.db")

    def query(statement: str) -> list[str]:
        with contextlib.closing(sqlite3.connect(store)) as connection:
            return [str(value) for (value,) in connection.execute(statement)]

    print("SQLite")
    fill(store)
    return measure(store, folder, query)


def on_postgres(folder: Path) -> list[bool]:
    print("PostgreSQL, on the same machine and with its default settings")
    with Postgres() as server:
        url = server.new_url()
        fill(url)
        # As its own daemon would have done during the week.
        server.sql(url, "VACUUM ANALYZE")
        return measure(url, folder, lambda statement: server.sql(url, statement), "tokenpace_")


def outage(folder: Path) -> list[bool]:
    """A client sends two requests a second, and the page is open and untouched."""
    with contextlib.ExitStack() as stack, contextlib.ExitStack() as server:
        target = server.enter_context(simulator(*steady_model("0ms", "0ms")))
        address = stack.enter_context(
            gateway(target, str(folder / "runs.db"), folder, engine.free_port())
        )
        bench(address, folder, *SMALL, "--requests", "300")
        page = stack.enter_context(chromium(required_chromium())).new_page()
        page.goto(address)
        server.close()
        began = time.monotonic()
        while page.locator(".verdict.bad").count() == 0 and time.monotonic() < began + 60:
            with contextlib.suppress(OSError):
                engine.post(
                    address.removeprefix("http://"),
                    "/v1/chat/completions",
                    {"model": "m", "messages": []},
                )
            time.sleep(0.5)
        seconds = time.monotonic() - began
    return [report("an outage is in the headline after", f"{seconds:.1f} s", "10 s", seconds <= 10)]


if __name__ == "__main__":
    sys.exit(run_parts(__doc__, {"sqlite": on_sqlite, "postgres": on_postgres, "outage": outage}))
