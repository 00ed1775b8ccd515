"""Caching, routing and limits on one mixed chat workload, added one at a time."""

import contextlib
import itertools
import random
import statistics
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from benchmarks.common import report
from benchmarks.techniques.client import (
    Answer,
    Client,
    Json,
    cache_only,
    change,
    gateway,
    llama,
    routes,
    said,
)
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


def steps(total: str, limit: str = "{}") -> dict[str, str]:
    """The settings of the route, each of which adds to the one before."""
    routing = 'prompt_cache = {}\ncomplexity = { strong = "t0" }'
    limits = f'budget = "total={total}"\noutput_limit = {limit}'
    return {
        "direct": "",
        "with prompt caching": "prompt_cache = {}",
        "and complexity routing": routing,
        f"and limits for {total}": f"{routing}\n{limits}",
    }


def through(
    stack: contextlib.ExitStack, folder: Path, urls: list[str], route: str, target: str = ""
) -> str:
    """The address of a new gateway. Until it routes, it knows the first server alone."""
    used = urls if "complexity" in route else urls[:1]
    config = routes(used, route, *[target] * len(used))
    return stack.enter_context(gateway(Path(tempfile.mkdtemp(dir=folder)), config)).url


def summarize(name: str, answers: list[Answer]) -> None:
    waits, totals = ([getattr(each, of) for each in answers] for of in ("ttft_ms", "total_ms"))
    report(
        name,
        f"TTFT mean {statistics.mean(waits):,.0f}, p50 {statistics.median(waits):,.0f};"
        f" total mean {statistics.mean(totals):,.0f}, p50 {statistics.median(totals):,.0f} ms;"
        f" {sum(each.cut_short for each in answers)} of {len(answers)} cut short",
    )


def judge(found: list[list[Answer]]) -> list[bool]:
    met = []
    for name, of in (("TTFT", "ttft_ms"), ("total time", "total_ms")):
        means = [statistics.mean(getattr(answer, of) for answer in step) for step in found]
        shares = "; ".join(f"{(a - b) / means[0]:.0%}" for a, b in itertools.pairwise(means))
        enough = means[-1] <= 0.2 * means[0]
        met.append(report(f"mean {name}", change(means[0], means[-1]), "80% lower", enough))
        report("  of which caching; routing; limits", shares)
    return met


def simulated(folder: Path) -> list[bool]:
    print("Together (simulated frontier and fast models, Anthropic's API): a 3,000-token prompt")
    questions = workload(130, 240)

    def ask(url: str, question: Question) -> Answer:
        system, asked = question.messages
        length = f" Answer in {60 if question.fact else 375} words."
        return Client(url).ask([system, said("user", asked["content"] + length)], max_tokens=1000)

    found = []
    for name, route in steps("2.5s").items():
        with contextlib.ExitStack() as stack, ThreadPoolExecutor(24) as pool:
            urls = [
                stack.enter_context(simulator(model, "--model", "m"))
                for model in ("frontier", "fast")
            ]
            # Even "direct" needs a gateway to reach Anthropic's API. That one only translates.
            url = through(stack, folder, urls, route, 'api = "anthropic"')
            found.append(list(pool.map(ask, itertools.repeat(url), questions))[120:])
        summarize(name, found[-1])
    return judge(found)


def for_real(folder: Path) -> list[bool]:
    print("Together (llama.cpp, 1.7B and 135M, which cache prefixes unasked): a 1,000-token prompt")
    questions = workload(36, 10)  # few, since two cores give the 1.7B three tokens a second
    system, settings = questions[0].messages[0], steps("5s")
    *_, lower_floor = steps("5s", "{ floor = 16 }").values()

    with contextlib.ExitStack() as stack:
        engines = [stack.enter_context(llama(model)) for model in (engine.LARGE, engine.SMALL)]
        urls = {
            name: through(stack, folder, engines, route) if route else engines[0]
            for name, route in (settings | {"the same with floor = 16": lower_floor}).items()
        } | {"the 135M alone": engines[1]}
        # So that each gateway has seen its models, as it would have in service.
        for url, number in itertools.product(urls.values(), range(24)):
            text = f"{('Name', 'Explain')[number % 2]} {number}"
            Client(url).ask([system, said("user", text)], max_tokens=4)
        # The steps take turns, since a machine's speed drifts.
        found: dict[str, list[Answer]] = {name: [] for name in urls}
        for question, (name, url) in itertools.product(questions, urls.items()):
            cache_only(system, engines)
            found[name].append(Client(url).ask(question.messages, max_tokens=200))

    for name, answers in found.items():
        summarize(name, answers)
    cached = sum(each.cached_tokens for each in found["direct"])
    prompted = sum(each.usage["prompt_tokens"] for each in found["direct"])
    report("cached, going direct", f"{cached / prompted:.0%}")
    facts = [each.fact for each in questions]
    right = [
        sum(bool(fact and fact in each.text) for fact, each in zip(facts, found[name], strict=True))
        for name in settings
    ]
    graded = sum(fact is not None for fact in facts)
    report(f"right of {graded} lookups, at each step", "; ".join(map(str, right)))
    return judge([found[name] for name in settings])
