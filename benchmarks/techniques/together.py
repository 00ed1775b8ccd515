"""Caching, routing and limits on one mixed chat workload, added one at a time."""

import contextlib
import itertools
import random
import statistics
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from benchmarks.common import report
from benchmarks.techniques.client import Answer, Client, Json, change, gateway, llama, routes, said
from benchmarks.techniques.handbook import handbook, shops
from scripts import engine
from scripts.harness import simulator


@dataclass
class Question:
    messages: list[Json]
    fact: str | None  # that a right answer has


def workload(size: int, count: int) -> list[Question]:
    """Seven in ten look a fact up in the system prompt, and three ask for advice. None repeats."""
    listed, chance = shops(size, 1), random.Random(1)
    system = said("system", f"You help the staff of these shops.\n{handbook(size, 1)}")
    lookups = [
        each
        for shop in listed
        for each in (
            (f"What is the phone extension of the {shop.town} shop?", str(shop.phone)),
            (f"How many staff does the {shop.town} shop have?", str(shop.staff)),
            (f"What does the {shop.town} shop sell?", shop.goods),
        )
    ]
    chance.shuffle(lookups)
    open_ones = [
        f"Explain how the {shop.town} shop could sell more {shop.goods}." for shop in listed
    ]
    questions = []
    for number in range(count):
        text, fact = (open_ones.pop(), None) if number % 10 in (2, 5, 8) else lookups.pop()
        questions.append(Question([system, said("user", text)], fact))
    return questions


def steps(
    folder: Path,
    servers: Callable[[contextlib.ExitStack], list[str]],
    target: str,
    total: str,
    run: Callable[[str], list[tuple[Question, Answer]]],
) -> list[list[tuple[Question, Answer]]]:
    routing = 'prompt_cache = {}\ncomplexity = { strong = "t0" }'
    settings = {
        "direct": (1, ""),
        "with prompt caching": (1, "prompt_cache = {}"),
        "and complexity routing": (2, routing),
        f"and limits for {total}": (2, f'{routing}\nbudget = "total={total}"\noutput_limit = {{}}'),
    }
    found = []
    for name, (used, route) in settings.items():
        with contextlib.ExitStack() as stack:
            urls = servers(stack)[:used]
            # Anthropic's API is reached through a gateway that only translates.
            if route or target:
                config = routes(urls, route, *[target] * used)
                urls = [stack.enter_context(gateway(folder, config)).url]
            found.append(run(urls[0]))
        answers = [answer for _, answer in found[-1]]
        waits, totals = ([getattr(each, of) for each in answers] for of in ("ttft_ms", "total_ms"))
        report(
            name,
            f"TTFT mean {statistics.mean(waits):,.0f}, p50 {statistics.median(waits):,.0f};"
            f" total mean {statistics.mean(totals):,.0f}, p50 {statistics.median(totals):,.0f} ms;"
            f" {sum(each.cut_short for each in answers)} of {len(answers)} cut short",
        )
    return found


def judge(found: list[list[tuple[Question, Answer]]]) -> list[bool]:
    met = []
    for name, of in (("TTFT", "ttft_ms"), ("total time", "total_ms")):
        means = [statistics.mean(getattr(answer, of) for _, answer in step) for step in found]
        shares = "; ".join(f"{(a - b) / means[0]:.0%}" for a, b in itertools.pairwise(means))
        enough = means[-1] <= 0.2 * means[0]
        met.append(report(f"mean {name}", change(means[0], means[-1]), "80% lower", enough))
        report("  of which caching; routing; limits", shares)
    return met


def simulated(folder: Path) -> list[bool]:
    print("Together (simulated frontier and fast models, Anthropic's API): a 3,000-token prompt")
    questions = workload(130, 240)

    def servers(stack: contextlib.ExitStack) -> list[str]:
        return [
            stack.enter_context(simulator(name, "--model", "m")) for name in ("frontier", "fast")
        ]

    def run(url: str) -> list[tuple[Question, Answer]]:
        def ask(question: Question) -> tuple[Question, Answer]:
            system, asked = question.messages
            length = f" Answer in {60 if question.fact else 375} words."
            messages = [system, said("user", asked["content"] + length)]
            return question, Client(url).ask(messages, max_tokens=1000)

        with ThreadPoolExecutor(24) as pool:
            return list(pool.map(ask, questions))[120:]

    return judge(steps(folder, servers, 'api = "anthropic"', "2.5s", run))


def for_real(folder: Path) -> list[bool]:
    print("Together (llama.cpp, 1.7B and 135M, which cache prefixes unasked): a 1,000-token prompt")
    questions = workload(36, 10)  # few, since two cores give the 1.7B three tokens a second

    def run(url: str) -> list[tuple[Question, Answer]]:
        client = Client(url)
        for number in range(24):  # so that it has seen both models, as it would have in service
            text = f"{('Name', 'Explain')[number % 2]} {number}"
            client.ask([questions[0].messages[0], said("user", text)], max_tokens=4)
        return [(each, client.ask(each.messages, max_tokens=200)) for each in questions]

    with llama(engine.LARGE) as strong, llama() as fast:
        found = steps(folder, lambda _: [strong, fast], "", "5s", run)
    right = [
        sum(bool(asked.fact and asked.fact in answer.text) for asked, answer in step)
        for step in found
    ]
    graded = sum(each.fact is not None for each in questions)
    report(f"right of {graded} lookups, at each step", "; ".join(map(str, right)))
    return judge(found)
