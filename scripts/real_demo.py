"""`./run demo --real`, `--voice` and `--rag`: starts real servers, and measures them."""

import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from scripts import engine, real_pipeline

VERDICTS = (0, 1, 3)
INTERRUPTED = 130
COMMAND = os.environ.get("TOKENPACE_COMMAND", "tokenpace")
TURNS = "10"


def with_default(flags: list[str], name: str, value: str) -> list[str]:
    return flags if any(flag.partition("=")[0] == name for flag in flags) else [name, value, *flags]


def measure(*command: str) -> int:
    """0 for any verdict. Ctrl-C is for tokenpace, which prints what it has."""
    interrupts: list[int] = []
    before = signal.signal(signal.SIGINT, lambda number, _: interrupts.append(number))
    status = subprocess.run(command, check=False).returncode
    signal.signal(signal.SIGINT, before)
    if interrupts:
        return INTERRUPTED
    if status < 0:
        raise engine.EngineError(f"tokenpace was ended by {signal.Signals(-status).name}.")
    return 0 if status in VERDICTS else status


def one_model(binary: str, flags: list[str]) -> int:
    server, model = engine.fetch()
    engine.say(f"Starting llama.cpp with {model.name} on this machine's CPU")
    with engine.serve(server, model, "--ctx-size", "8192") as address:
        if status := measure(binary, "bench", address, *with_default(flags, "--budget", "voice")):
            return status
    engine.say(f"Now ask the same of your own endpoint: {COMMAND} bench HOST:PORT --budget voice")
    return 0


def pipeline(binary: str, name: str, flags: list[str]) -> int:
    servers = real_pipeline.voice if name == "voice" else real_pipeline.rag
    flags = with_default(flags, "--budget", real_pipeline.BUDGETS[name])
    if not any(flag.startswith(("--rate", "--capacity")) for flag in flags):
        flags = with_default(flags, "--concurrency", "1")
    with tempfile.TemporaryDirectory() as folder, servers(Path(folder)) as words:
        engine.say(f"Is it fast enough?  {COMMAND} bench {words[0]}")
        if status := measure(binary, "bench", *words, *with_default(flags, "--requests", TURNS)):
            return status
        engine.say(f"Where does the time go?  {COMMAND} explain {words[0]}")
        if status := measure(binary, "explain", *words, "--requests", TURNS):
            return status
    engine.say(f"{COMMAND} pipeline {name} keeps these servers running.")
    engine.say(f"docs/guides/{name}.md shows how to measure your own.")
    return 0


def main() -> int:
    _, binary, kind, *flags = sys.argv
    return one_model(binary, flags) if kind == "--real" else pipeline(binary, kind[2:], flags)


if __name__ == "__main__":
    engine.run_main(main)
