"""On llama.cpp: the first token by length, cold and warm, and the capacity under a budget."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from scripts import engine
from scripts.harness import BINARY

SERVER = "--ctx-size 16384 --parallel 4"
QUESTIONS = {
    "lengths": "--input-tokens 250,500,1k,2k --cache cold,warm --output-tokens 4 --requests 7",
    "capacity": "--input-tokens 50 --output-tokens 1 --capacity --budget ttft=1s",
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=QUESTIONS)
    only = parser.parse_args().only
    with (
        tempfile.TemporaryDirectory() as folder,
        engine.serve(*engine.fetch(), *SERVER.split()) as address,
    ):
        for flags in [QUESTIONS[only]] if only else QUESTIONS.values():
            engine.say(f"tokenpace bench {address} {flags}")
            words = ["bench", address, "--db", str(Path(folder) / "runs.db"), *flags.split()]
            if status := subprocess.run([str(BINARY), *words], check=False).returncode:
                return status
    return 0


if __name__ == "__main__":
    sys.exit(main())
