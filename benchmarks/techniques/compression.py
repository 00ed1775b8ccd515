"""Long tool results, at each level of compression."""

import contextlib
import dataclasses
import json
import random
import statistics
from pathlib import Path

from benchmarks.common import report
from benchmarks.techniques.client import Json, change, gateway, llama, routes, said
from benchmarks.techniques.handbook import handbook, shops
from scripts import engine

CASES = 10
LEVELS = {"off": "", "level-1": "compress = {}", "level-2": "compress = { level = 2 }"}


def case(seed: int, as_json: bool) -> tuple[list[Json], str]:
    """A conversation that ends in a result of 1,100 to 1,500 tokens, and the right answer."""
    listed = shops(36 if as_json else 42, seed)
    wanted = random.Random(seed).choice(listed)
    rows = json.dumps([dataclasses.asdict(shop) for shop in listed], indent=2)
    question = f"What is the phone extension of the {wanted.town} shop?"
    call = {"id": "1", "type": "function", "function": {"name": "list_shops", "arguments": "{}"}}
    return [
        said("user", question),
        said("assistant", "Let me look.", tool_calls=[call]),
        said("tool", rows if as_json else handbook(len(listed), seed), tool_call_id="1"),
        said("user", question),
        said("assistant", f"The phone extension of the {wanted.town} shop is"),
    ], str(wanted.phone)


def tool_results(folder: Path) -> list[bool]:
    print(f"Compression (llama.cpp, 1.7B): one fact from a tool's result, {CASES} of each kind")
    met = []
    with contextlib.ExitStack() as stack:
        # The small model cannot find the fact even in the whole text.
        url, clients = stack.enter_context(llama(engine.LARGE)), []
        for name, route in LEVELS.items():
            (folder / name).mkdir()
            clients.append(stack.enter_context(gateway(folder / name, routes([url], route))))
        for kind, as_json in (("indented JSON", True), ("prose", False)):
            cases, waits = [case(seed, as_json) for seed in range(CASES)], []
            # The levels take turns, since a machine's speed drifts.
            rounds = [
                [client.ask(asked, max_tokens=8, cache_prompt=False) for client in clients]
                for asked, _ in cases
            ]
            for name, answers in zip(LEVELS, zip(*rounds, strict=True), strict=True):
                waits.append(statistics.median(each.ttft_ms for each in answers))
                tokens = statistics.median(each.usage["prompt_tokens"] for each in answers)
                right = sum(
                    fact in each.text for each, (_, fact) in zip(answers, cases, strict=True)
                )
                report(f"{kind}, {name}: tokens; right", f"{tokens:,.0f}; {right} of {CASES}")
            report(f"{kind}, level 1: median TTFT", change(waits[0], waits[1]))
            figure, enough = change(waits[0], waits[2]), waits[2] <= 0.8 * waits[0]
            met.append(report(f"{kind}, level 2: median TTFT", figure, "20% lower", enough))
    return met
