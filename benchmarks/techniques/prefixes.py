"""Affinity, providers' cache markers, and keeping warm."""

import contextlib
import itertools
import os
import random
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from pathlib import Path

from benchmarks import peers
from benchmarks.common import percentile, report
from benchmarks.proxies import QUIET, listens
from benchmarks.routing import stored
from benchmarks.techniques.client import Answer, Client, change, gateway, llama, routes, said
from benchmarks.techniques.handbook import handbook, shops
from scripts import engine
from scripts.harness import json_lines, simulator

TURNS = 5


@contextlib.contextmanager
def smg(urls: list[str]) -> Iterator[Client]:
    port = engine.free_port()
    words = (
        f"{peers.program('smg')} launch --host 127.0.0.1 --port {port} --policy cache_aware"
        f" --prometheus-host 127.0.0.1 --prometheus-port {engine.free_port()} --log-level error"
        " --disable-tokenizer-autoload --worker-urls"
    )
    url = f"http://127.0.0.1:{port}"

    def ready() -> bool:
        return listens(port) and engine.DIRECT.open(f"{url}/workers").read().count(b'"url"') == 4

    with engine.running(words.split() + urls, ready, os.environ | QUIET):
        yield Client(url)


def converse(url: str, seed: int, sizes: tuple[int, int], cap: int) -> list[Answer]:
    """A system prompt that all share, a document of its own, and questions about that."""
    client, chance, (shared, own) = Client(url), random.Random(seed), sizes
    own = chance.randint(own // 2, own * 3 // 2)
    messages, answers = [said("system", handbook(shared, 0))], []
    for turn, shop in enumerate(shops(own, seed)[:TURNS]):
        time.sleep(chance.uniform(0, 0.5))
        document = "" if turn else handbook(own, seed)
        messages.append(said("user", f"{document}\nWhat does the {shop.town} shop sell?"))
        answers.append(client.ask(messages, max_tokens=cap))
        messages.append(said("assistant", answers[-1].text))
    return answers


Replicas = Callable[[], AbstractContextManager[tuple[list[str], Callable[[], list[int]]]]]


def compare(
    folder: Path, replicas: Replicas, load: Callable[[str], list[list[Answer]]]
) -> list[bool]:
    version = peers.install("smg")
    policies: dict[str, Callable[[list[str]], AbstractContextManager[Client]]] = {
        "off": lambda urls: gateway(folder, routes(urls, "affinity = false")),
        f"SMG {version}": smg,
        "on": lambda urls: gateway(folder, routes(urls, "")),
    }
    tails = []
    for name, policy in policies.items():
        with replicas() as (urls, served):
            with policy(urls) as front:
                talks = load(front.url)
            busiest = max(counts := served()) / sum(counts)
        found = statistics.mean(
            later.cached_tokens >= 0.95 * earlier.usage["prompt_tokens"]
            for talk in talks
            for earlier, later in itertools.pairwise(talk)
        )
        waits = [answer.ttft_ms for talk in talks for answer in talk]
        tails.append(percentile(waits, 95))
        report(f"{name}: found; busiest replica", f"{found:.1%}; {busiest:.0%}")
        report(f"{name}: TTFT p50; p95", f"{percentile(waits, 50):,.0f}; {tails[-1]:,.0f} ms")
    return [
        report("follow-ups that found their prefix", f"{found:.1%}", "95%", found >= 0.95),
        report("the busiest replica's share", f"{busiest:.0%}", "at most 40%", busiest <= 0.4),
        report(
            "p95 TTFT over SMG's", f"{tails[2] / tails[1]:.2f}", "at most 1", tails[2] <= tails[1]
        ),
    ]


def talking(
    count: int, callers: int, sizes: tuple[int, int], cap: int
) -> Callable[[str], list[list[Answer]]]:
    def load(url: str) -> list[list[Answer]]:
        with ThreadPoolExecutor(callers) as pool:
            return list(pool.map(lambda seed: converse(url, seed, sizes, cap), range(1, count + 1)))

    return load


def affinity(folder: Path) -> list[bool]:
    print("Affinity (simulated): 240 conversations of 5 turns, 24 at once, 4 replicas of 6 slots")

    @contextlib.contextmanager
    def replicas() -> Iterator[tuple[list[str], Callable[[], list[int]]]]:
        model = "--model m --slots 6 --base-delay 30ms --prefill 0.2ms --tpot 10ms"
        with contextlib.ExitStack() as stack:
            logs = [folder / f"sent-{index}.jsonl" for index in range(4)]
            urls = [
                stack.enter_context(
                    simulator(*model.split(), "--seed", str(seed), "--send-log", log)
                )
                for seed, log in enumerate(logs, 1)
            ]

            def served() -> list[int]:
                stack.close()
                return [sum(1 for _ in json_lines(log)) for log in logs]

            yield urls, served

    return compare(folder, replicas, talking(240, 24, (20, 70), 30))


def affinity_for_real(folder: Path) -> list[bool]:
    print("Affinity (llama.cpp): 32 conversations of 5 turns, 2 at once, 4 replicas of 1 thread")

    @contextlib.contextmanager
    def replicas() -> Iterator[tuple[list[str], Callable[[], list[int]]]]:
        with contextlib.ExitStack() as stack:
            urls = [stack.enter_context(llama(threads=1)) for _ in range(4)]
            yield urls, lambda: [generated_at(url) for url in urls]

    return compare(folder, replicas, talking(32, 2, (4, 16), 8))


def generated_at(url: str) -> int:
    lines = engine.DIRECT.open(f"{url}/metrics").read().decode().splitlines()
    name = "llamacpp:tokens_predicted_total"
    return next(int(float(line.split()[1])) for line in lines if line.startswith(name))


def markers(folder: Path) -> list[bool]:
    print("Cache markers (simulated, Anthropic's API): 30 questions after one 3,000-token prompt")
    target = (
        'api = "anthropic"\nprice = { input = 3, output = 15, cached = 0.3, cache_write = 3.75 }'
    )
    found = []
    for route in ("", "prompt_cache = {}"):
        with (
            simulator("mid", "--model", "m") as url,
            gateway(folder, routes([url], route, target)) as client,
        ):
            system = said("system", handbook(130, 1))
            answers = [
                client.ask([system, said("user", f"Where is {shop.town}?")], max_tokens=20)
                for shop in shops(30, 1)
            ]
            found.append((statistics.mean(each.ttft_ms for each in answers), spent(folder)))
    (wait, cost), (marked_wait, marked_cost) = found
    report("mean TTFT", change(wait, marked_wait))
    return [report("cost, at 3 and 15 a million", f"{marked_cost / cost - 1:+.0%}")]


def spent(folder: Path) -> float:
    time.sleep(1)  # for the last records to be written
    return float(sum(record["cost_usd"] for record in stored(folder)))


def keep_warm(folder: Path) -> list[bool]:
    print("Keep-warm (Ollama, unloading after 2 s): 8 requests, each after 3 s of quiet")
    program = engine.find_program("ollama", "ollama") or engine.install("ollama", "ollama", "cpu*")
    waits = []
    for route in ("", 'keep_warm = { every = "1s" }'):
        with (
            engine.serve_ollama(program, engine.fetch()[1], "m", keep_alive="2s") as address,
            gateway(folder, routes([address], route)) as client,
        ):
            own = []
            for shop in shops(9, 1):
                time.sleep(3)
                own.append(client.ask([said("user", f"{shop.town}?")], max_tokens=3).ttft_ms)
            waits.append(statistics.median(own[1:]))
    return [report("median TTFT", change(waits[0], waits[1]))]
