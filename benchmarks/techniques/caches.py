"""The exact cache, and the semantic one with all-MiniLM-L6-v2."""

import contextlib
import functools
import random
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks.common import percentile, report
from benchmarks.techniques import near_misses
from benchmarks.techniques.client import (
    Client,
    Json,
    answering,
    completion,
    cost_ms,
    gateway,
    labelled,
    llama,
    routes,
    said,
)
from benchmarks.techniques.handbook import handbook, shops
from scripts import engine
from scripts.harness import ROOT

Embed = Callable[[str], list[float]]
LOOSER = ", similarity = 0.95"


def exact(folder: Path) -> list[bool]:
    print("Exact cache (llama.cpp): 20 questions after a 500-token prompt, then each 100 times")
    system = said("system", handbook(18, 1))
    asked = [[system, said("user", f"What is sold in {shop.town}?")] for shop in shops(20, 1)]
    with llama() as url, gateway(folder, routes([url], "cache = {}")) as client:
        misses = [client.ask(each, max_tokens=30).ttft_ms for each in asked]
        hits = [client.ask(each, max_tokens=30) for each in asked * 100]
    if not all(hit.applied("exact_cache") for hit in hits):
        raise RuntimeError("a repeat was not a hit")
    waits = [hit.ttft_ms for hit in hits]
    report("a miss's median TTFT", f"{statistics.median(misses):.0f} ms")
    figure = f"{percentile(waits, 50):.2f}; {percentile(waits, 99):.2f} ms"
    return [
        report("a hit's at the client, p50; p99", figure, "under 1 ms", percentile(waits, 99) < 1)
    ]


@contextlib.contextmanager
def embedder() -> Iterator[Embed]:
    """The example's. It is asked once for each text, so that the data can be run many times."""
    python = engine.CACHE / "python-embedder" / "bin" / "python"
    command = [str(python), "-m", "examples.embedder", "--port", "0"]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        address = process.stdout.readline().strip().removeprefix("http://")

        @functools.cache
        def embed(text: str) -> list[float]:
            reply = engine.post(address, "/v1/embeddings", {"input": text})
            return list(reply["data"][0]["embedding"])

        try:
            yield embed
        finally:
            process.terminate()


@contextlib.contextmanager
def cached(
    folder: Path, embed: Embed, model: Callable[[Json], Json], more: str
) -> Iterator[Client]:
    with (
        answering(model) as url,
        answering(lambda request: {"data": [{"embedding": embed(request["input"])}]}) as vectors,
    ):
        table = f'mode = "semantic", embedder = "{vectors}", deadline = "9s", check = 0{more}'
        with gateway(folder, routes([url], f"cache = {{ {table} }}")) as client:
            yield client


def plain_threshold(likeness: NDArray[np.float32], intents: list[str], hits: int) -> float:
    """The share of wrong hits of a cache that has only a threshold, set to hit as often."""
    low, high, wrong = 0.5, 1.0, [False]
    for _ in range(14):
        threshold, kept, wrong = (low + high) / 2, np.zeros(len(intents), np.float32), []
        for index, row in enumerate(likeness):
            nearest = int((row * kept).argmax())
            if row[nearest] * kept[nearest] >= threshold:
                wrong.append(intents[nearest] != intents[index])
            else:
                kept[index] = 1
        low, high = (threshold, high) if len(wrong) > hits else (low, threshold)
    return statistics.mean(wrong)


def banking(
    folder: Path, embed: Embed, seed: int, cases: dict[str, tuple[bool, str]]
) -> list[bool]:
    rows = list({row["text"]: row for row in labelled("banking77-train.csv")}.values())
    random.Random(seed).shuffle(rows)
    intent_of = {row["text"]: row["category"] for row in rows}
    vectors = np.array([embed(text) for text in intent_of], np.float32)
    likeness, intents, met = vectors @ vectors.T, sorted(set(intent_of.values())), []
    for name, (by_intent, settings) in cases.items():

        def model(request: Json, by_intent: bool = by_intent) -> Json:
            intent = intent_of[text := request["messages"][-1]["content"]]
            page = intents.index(intent) if by_intent else hash(text)
            return completion(f"See page {abs(page)} of the help centre.", intent)

        with cached(folder, embed, model, settings) as client:
            answers = [(client.ask([said("user", text)]), own) for text, own in intent_of.items()]
        wrong = [each.id != own for each, own in answers if each.applied("semantic_cache")]
        hits, share = len(wrong), statistics.mean(wrong)
        plain = plain_threshold(likeness, list(intent_of.values()), hits)
        print(f"  {name}")
        met += [
            report("  hits", f"{hits:,} ({hits / len(rows):.1%})", "at least 300", hits >= 300),
            report("  across intents", f"{sum(wrong)} ({share:.2%})", "at most 1%", share <= 0.01),
            report("  by a plain threshold that hits as often", f"{plain:.2%}"),
        ]
    return met


def near_miss_hits(folder: Path, embed: Embed) -> bool:
    pairs = list(near_misses.pairs())
    hits = []
    with cached(folder, embed, lambda _: completion("Yes."), ", similarity = 0.01") as client:
        for number, (kind, one, other) in enumerate(pairs):
            embed(one)
            client.ask([said("user", one)], seed=number)
            time.sleep(0.01)  # its embedding is stored a moment later
            if client.ask([said("user", other)], seed=number).applied("semantic_cache"):
                hits.append(f"{kind}: {one} / {other}")
        if not client.ask([said("user", pairs[0][1] + " ")], seed=0).applied("semantic_cache"):
            raise RuntimeError("the same question did not hit either")
    plain = np.mean([np.dot(embed(one), embed(other)) >= 0.9 for _, one, other in pairs])
    print("".join(f"    {hit}\n" for hit in hits), end="")
    report("near misses that a threshold of 0.9 takes", f"{plain:.0%}")
    return report(f"of {len(pairs)}, hits at any similarity", str(len(hits)), "none", not hits)


def semantic(folder: Path) -> list[bool]:
    print("Semantic cache (real embedder, scripted model): BANKING77, once each, shuffled")
    cases = {
        "every answer differs": (False, ""),
        "one answer to an intent, as from a help centre": (True, ""),
    }
    with embedder() as embed:
        met = [*banking(folder, embed, 2, cases), near_miss_hits(folder, embed)]
        banking(folder, embed, 2, {"every answer differs, below the default": (False, LOOSER)})
    median, tail = cost_ms("lookup", [row["text"] for row in labelled("banking77-train.csv")])
    figure = f"{median:.2f}; {tail:.2f} ms"
    return [*met, report("a lookup among 100,000, p50; p99", figure, "under 2 ms", tail < 2)]
