"""Reports over millions of made-up records, their page, and a watch over a simulated week."""

import contextlib
import json
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from benchmarks.common import QuietHandler, finish, report, resident_mb, run_parts, serving
from scripts import engine
from scripts.browser import chromium, find_chromium
from scripts.harness import BINARY, simulator

SLICINGS = ["", "--by hour,cache --budget voice", "--by quartile"]
ROUNDS = 5
AFTER_A_FRAME = """
new Promise(done => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))
"""


def timed_report(store: Path, flags: str, count: int) -> tuple[float, float]:
    """Seconds and peak MB of the whole command, its page included."""
    out = store.with_suffix(".json")
    command = [str(BINARY), "report", "last", "--db", str(store), "--json", *flags.split()]
    started = time.monotonic()
    with out.open("wb") as file:
        process = subprocess.Popen(
            [*command, "--html", str(store.with_suffix(".html"))],
            stdout=file,
            stderr=subprocess.DEVNULL,
        )
        usage = finish(process)
    seconds = time.monotonic() - started
    if sum(result["requests"] for result in json.loads(out.read_bytes())["results"]) != count:
        raise RuntimeError("the report did not cover every record")
    return seconds, usage.ru_maxrss * 1024 / 1e6


def required_chromium() -> str:
    program = find_chromium()
    if not program:
        raise RuntimeError("there is no Chromium to draw the page")
    return program


def drawn_ms(path: Path) -> float:
    """From the start of navigation to the frame after the last chart, in a new tab each time."""
    times = []
    with chromium(required_chromium()) as browser:
        for _ in range(ROUNDS):
            with browser.new_page(viewport={"width": 1280, "height": 900}) as page:
                page.goto(path.as_uri())
                times.append(float(page.evaluate(AFTER_A_FRAME)))
                if page.locator(".chart svg").count() < 4:
                    raise RuntimeError("the charts were not drawn")
    return median(times)


def reports(folder: Path) -> list[bool]:
    small, large = folder / "small.db", folder / "large.db"
    for store, count in ((small, 10**6), (large, 10**7)):
        subprocess.run([BINARY.with_name("made_up_store"), store, str(count)], check=True)
    met = []
    for flags in SLICINGS:
        print(f"report last --json --html {flags}")
        few, many = [], []
        for turn in range(ROUNDS):
            few.append(timed_report(small, flags, 10**6))
            if turn % 2 == 0:
                many.append(timed_report(large, flags, 10**7))
        seconds, longer = (median(time for time, _ in runs) for runs in (few, many))
        peak, higher = (max(mb for _, mb in runs) for runs in (few, many))
        size, drawn = (
            small.with_suffix(".html").stat().st_size / 1e6,
            drawn_ms(small.with_suffix(".html")),
        )
        met += [
            report(
                f"a million records ({min(few)[0]:.2f} to {max(few)[0]:.2f} s)",
                f"{seconds:.2f} s",
                "under 3 s",
                seconds < 3,
            ),
            report("  peak memory", f"{peak:.0f} MB", "under 500 MB", peak < 500),
            report("  the page", f"{size:.2f} MB", "under 3 MB", size < 3),
            report("  drawn in", f"{drawn:.0f} ms", "under 1 s", drawn < 1000),
            report(
                f"ten million ({longer:.1f} s)",
                f"{longer / seconds:.1f} times",
                "at most 12",
                longer <= 12 * seconds,
            ),
            report("  peak memory", f"{higher:.0f} MB", "at most 1,000 MB", higher <= 1000),
        ]
    return met


def delay_at(hour: int) -> str | None:
    """One target slows on two afternoons, and is down for an hour on the fifth day."""
    if hour == 4 * 24 + 3:
        return None
    return "45ms" if hour // 24 in (2, 5) and 14 <= hour % 24 < 17 else "3ms"


def week(folder: Path) -> list[bool]:
    alerts = []

    class Webhook(QuietHandler):
        def do_POST(self) -> None:
            alerts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["event"])
            self.send_response(204)
            self.end_headers()

    model = ["--prefill", "0", "--tpot", "2ms", "--no-prefix-cache"]
    changing = f"127.0.0.1:{engine.free_port()}"
    print("A watch of two targets, a probe a minute each, its page and metrics read every hour")
    with (
        serving(Webhook) as webhook,
        simulator("--base-delay", "3ms", *model) as steady,
        contextlib.ExitStack() as running,
    ):
        running.enter_context(simulator("--base-delay", "3ms", *model, listen=changing))
        command = [
            str(BINARY.with_name("hastened_watch")),
            str(folder / "watch.db"),
            f"http://{webhook}/",
            steady,
            changing,
        ]
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as watch:
            assert watch.stdin
            assert watch.stdout
            url = watch.stdout.readline().strip()
            sizes = []
            for hour in range(1, 7 * 24 + 1):
                watch.stdout.readline()
                engine.DIRECT.open(f"{url}/metrics").read()
                shown = json.load(engine.DIRECT.open(f"{url}/data.json"))
                sizes.append(resident_mb(watch.pid))
                if (delay := delay_at(hour)) != delay_at(hour - 1):
                    running.close()
                    if delay:
                        running.enter_context(
                            simulator("--base-delay", delay, *model, listen=changing)
                        )
                if hour < 7 * 24:
                    print(file=watch.stdin, flush=True)
    days = [max(sizes[day * 24 : (day + 1) * 24]) for day in range(7)]
    report("probes", f"{sum(result['requests'] for result in shown['summary']['results']):,}")
    print(f"  the most memory on each day: {', '.join(f'{mb:.1f}' for mb in days)} MB")
    print(f"  webhook calls: {', '.join(alerts)}")
    growth = days[-1] / days[1] - 1
    return [
        report(
            "the last day's memory over the second's", f"{growth:+.1%}", "within 5%", growth <= 0.05
        )
    ]


if __name__ == "__main__":
    sys.exit(run_parts(__doc__, {"reports": reports, "week": week}))
