"""Tunes llama.cpp for SmolLM2, then checks the outcome with a fresh `bench` and `compare`."""

import argparse
import contextlib
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks.techniques.handbook import shops
from scripts import engine
from scripts.harness import BINARY

WORKLOAD = "--prompts prompts.jsonl --output-tokens 16 --concurrency 2"
BUDGET = "--budget total=3s"
ENGINE = "--ctx-size 4096 --temp 0"


def write_workload(folder: Path) -> None:
    """Questions on a handbook: most of it is shared, and the entry that is asked for is not."""
    shared = "You answer questions about our shops.\n" + "\n".join(map(str, shops(4, seed=1)))

    def chat(entry: object, question: str) -> list[dict[str, str]]:
        asked = f"{entry}\n{question}"
        return [{"role": "system", "content": shared}, {"role": "user", "content": asked}]

    entries = shops(130, seed=2) + shops(130, seed=4)
    prompts = [{"messages": chat(shop, "Repeat that sentence.")} for shop in entries]
    cases = [
        {
            "messages": chat(shop, f"What does the {shop.town} shop sell?"),
            "expected": shop.goods,
        }
        for shop in shops(20, seed=3)
    ]
    for name, rows in (("prompts", prompts), ("cases", cases)):
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


def tokenpace(folder: Path, words: str, *, quietly: bool = False) -> str:
    command, *flags = shlex.split(words)
    if not quietly:
        engine.say(f"tokenpace {words}")
    done = subprocess.run(
        [BINARY, command, "--db", "runs.db", *flags], cwd=folder, capture_output=quietly, text=True
    )
    if done.returncode not in {0, 1, 3}:
        sys.exit(done.stderr or done.returncode)
    return done.stdout


def confirm(folder: Path, default: str, rival: str) -> None:
    with contextlib.chdir(folder), contextlib.ExitStack() as stack:
        addresses = []
        for command in (default, rival):
            port = engine.free_port()
            words = [str(port) if word == "8080" else word for word in shlex.split(command)]
            health = f"http://127.0.0.1:{port}/health"
            stack.enter_context(engine.running(words, partial(engine.is_healthy, health)))
            addresses.append(f"127.0.0.1:{port}")
        tokenpace(folder, f"bench {' '.join(addresses)} {WORKLOAD} {BUDGET} --requests 240")
    tokenpace(folder, f"compare last:{addresses[0]} last:{addresses[1]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--html", type=Path, default=Path(os.devnull), help="keep the page here")
    page = parser.parse_args().html.absolute()
    server, model = engine.fetch()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_workload(folder)
        # SmolLM2 has no smaller model, so a rougher copy of itself drafts for it.
        quantise = [str(server.with_name("llama-quantize")), "--allow-requantize", str(model)]
        subprocess.run(
            [*quantise, "draft.gguf", "Q4_0"], cwd=folder, check=True, capture_output=True
        )
        words = (
            f"tune llama.cpp --engine {shlex.quote(str(server))} --model {shlex.quote(str(model))}"
            f" --draft draft.gguf --files . {WORKLOAD} {BUDGET} --eval cases.jsonl --eval-tokens 12"
        )
        start = time.monotonic()
        tokenpace(folder, f"{words} --html {shlex.quote(str(page))} -- {ENGINE}")
        engine.say(f"The search took {(time.monotonic() - start) / 60:.1f} min.")

        found = json.loads(tokenpace(folder, f"{words} --resume --json -- {ENGINE}", quietly=True))
        variants = found["ranked"] + found["undecided"] + found["excluded"]
        default = next(each for each in variants if each["target"] == "default")
        rival = next(each for each in variants if each is not default)
        engine.say(f"Afresh: the default, then {rival['target']}")
        confirm(folder, default["command"], rival["command"])


if __name__ == "__main__":
    main()
