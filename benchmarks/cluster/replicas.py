"""Two replicas of one gateway."""

import contextlib
import http.client
import json
import os
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from benchmarks.common import report, steady_model
from benchmarks.process_tree import cpu_by_process
from benchmarks.proxies import KEY, Proxy
from benchmarks.relay import checked, prompts
from scripts.harness import BINARY, simulator
from scripts.redis_server import Redis

HEADERS = {"Authorization": f"Bearer {KEY}"}


@contextlib.contextmanager
def gateways(folder: Path, route: str, key: str, *clusters: str | None) -> Iterator[list[Proxy]]:
    """One for each of `clusters`, over two targets."""
    with contextlib.ExitStack() as stack:
        url = stack.enter_context(simulator(*steady_model("0", "0"), "--model", "m"))
        (folder / "tokenpace.toml").write_text(
            f'[targets.a]\nurl = "{url}"\n[targets.b]\nurl = "{url}"\n'
            f'[routes.m]\ntargets = ["a", "b"]\n{route}\n[keys.web]\nkey_env = "KEY"\n{key}\n'
        )
        started = []
        for i, cluster in enumerate(clusters):
            words = f"serve --listen 127.0.0.1:0 --log events --db {i}.db"
            process = subprocess.Popen(
                [str(BINARY), *words.split(), *(["--cluster", cluster] if cluster else [])],
                cwd=folder,
                env=os.environ | {"KEY": KEY},
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                text=True,
            )
            stack.enter_context(process)
            stack.callback(process.terminate)
            assert process.stdout
            started.append(Proxy(process.stdout.readline().strip(), process.pid))
        yield started


def link_to(gateway: Proxy) -> contextlib.closing[http.client.HTTPConnection]:
    return contextlib.closing(http.client.HTTPConnection(gateway.url.removeprefix("http://")))


def ask(link: http.client.HTTPConnection, question: str) -> http.client.HTTPResponse:
    body = {"model": "m", "max_tokens": 4, "messages": [{"role": "user", "content": question}]}
    link.request("POST", "/v1/chat/completions", json.dumps(body).encode(), HEADERS)
    reply = link.getresponse()
    reply.read()
    return reply


def cache(folder: Path) -> list[bool]:
    count, hits = 1_000, 0
    times: dict[str, list[float]] = {"from Redis": [], "then from memory": []}
    with (
        Redis() as redis,
        gateways(folder, "cache = {}", "", redis.url, redis.url) as (one, other),
        link_to(one) as first,
        link_to(other) as second,
    ):
        for i in range(count):
            ask(first, f"Question {i}")
        for i in range(count):
            for name, taken in times.items():
                began = time.perf_counter()
                hit = ask(second, f"Question {i}").headers["x-tokenpace-cache"] == "hit"
                taken.append((time.perf_counter() - began) * 1e3)
                hits += hit and name == "from Redis"
    print(f"{count:,} answers that one replica cached, asked of the other")
    for name, taken in times.items():
        report(f"median time, {name}", f"{median(taken):.2f} ms")
    return [report("hits", f"{hits:,}", "all", hits == count)]


def admitted(pair: list[Proxy], seconds: float) -> int:
    start = time.monotonic() + 0.5

    def flood(caller: int) -> int:
        count = 0
        with link_to(pair[caller % 2]) as link:
            link.connect()
            time.sleep(max(start - time.monotonic(), 0))
            while time.monotonic() < start + seconds:
                count += ask(link, "Hello").status == 200
        return count

    with ThreadPoolExecutor(64) as pool:
        return sum(pool.map(flood, range(64)))


def limits(folder: Path) -> list[bool]:
    print("64 callers flood two replicas with one key: admitted, over what one gateway allows")
    met = []
    for rpm, seconds, shared in ((60, 1, True), (600, 1, True), (600, 30, True), (600, 30, False)):
        with Redis() as redis:
            url = redis.url if shared else None
            with gateways(folder, "", f"rpm = {rpm}", url, url) as pair:
                count = admitted(pair, seconds)
        allowed = rpm + rpm * seconds // 60
        name = f"rpm = {rpm}, for {seconds} s{'' if shared else ', without --cluster'}"
        within = not shared or abs(count / allowed - 1) <= 0.05
        met.append(report(name, f"{count} of {allowed}", "5%" if shared else "", within))
    return met


def sharing(folder: Path) -> list[bool]:
    requests, rounds = 10_000, 5
    flags = [*prompts(folder, 4_000), "--rate", "2000", "--output-tokens", "1"]
    found: dict[str, list[float]] = {}
    with (
        Redis() as redis,
        gateways(folder, "", "rpm = 10000000", None, redis.url, redis.url) as (alone, one, other),
    ):
        turns = [
            (alone, {"a gateway alone": alone.pid}),
            (one, {"a replica": one.pid, "each other one": other.pid, "Redis": redis.process.pid}),
        ]
        for gateway, watched in turns * rounds:
            before = {name: sum(cpu_by_process(pid).values()) for name, pid in watched.items()}
            checked(gateway.url, folder, [*flags, "--requests", str(requests)])
            time.sleep(0.5)  # for the last records to be written
            for name, pid in watched.items():
                spent = sum(cpu_by_process(pid).values()) - before[name]
                found.setdefault(name, []).append(spent / requests * 1e6)
    print("CPU for a 4 KB request with a limit and a prefix to share, at 2,000 a second")
    for name, figures in found.items():
        report(f"{name} ({min(figures):.0f} to {max(figures):.0f})", f"{median(figures):.0f} µs")
    return []
