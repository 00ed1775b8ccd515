"""On the real voice pipeline: does bench's wait agree with a plain script's on the openai SDK?

The two take turns on the same servers, with the same recording, prompt and cap, at temperature 0
and without llama.cpp's cache. The length of the speech shows that they did the same work.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import tomllib
from dataclasses import dataclass
from pathlib import Path

from benchmarks.common import bench, report
from scripts import engine, real_pipeline
from scripts.harness import ROOT, json_lines

MOST_TOKENS = "40"
EXTRA_BODY = json.dumps({"temperature": 0, "cache_prompt": False})
SDK_PYTHON = engine.CACHE / "python-test" / "bin" / "python"


@dataclass
class Turn:
    wait_ms: float
    speech_ms: float


def by_tokenpace(folder: Path, turns: int) -> list[Turn]:
    with tempfile.TemporaryDirectory() as scratch:
        records = Path(scratch) / "turns.jsonl"
        bench(
            "call",
            Path(scratch),
            *("--config", folder / "tokenpace.toml", "--audio", folder / "hello.wav"),
            *("--cache", "natural", "--output-tokens", MOST_TOKENS, "--extra-body", EXTRA_BODY),
            *("--concurrency", "1", "--requests", str(turns), "--records", records),
        )
        measured = [record for record in json_lines(records) if not record["warmup"]]
    return [Turn(record["ttfo_ms"], record["output_audio_ms"]) for record in measured]


def by_script(folder: Path, turns: int) -> list[Turn]:
    config = tomllib.loads((folder / "tokenpace.toml").read_text())
    command: list[str | Path] = [SDK_PYTHON, ROOT / "benchmarks" / "plain_voice_turn.py"]
    command += [f"--{name}={target['url']}" for name, target in config["targets"].items()]
    command += ["--system", config["pipelines"]["call"]["system"], "--audio", folder / "hello.wav"]
    command += ["--max-tokens", MOST_TOKENS, "--extra-body", EXTRA_BODY, "--turns", str(turns)]
    return [Turn(**turn) for turn in json.loads(subprocess.check_output(command))]


def median_wait(turns: list[Turn]) -> float:
    return statistics.median(turn.wait_ms for turn in turns)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--turns", type=int, default=4, help="for each side in a round")
    flags = parser.parse_args()
    ours: list[Turn] = []
    theirs: list[Turn] = []
    with tempfile.TemporaryDirectory() as folder, real_pipeline.voice(Path(folder)):
        print("Median wait from the end of speech to the first sound: tokenpace; the script")
        sides = [(by_tokenpace, ours), (by_script, theirs)]
        for number in range(1, flags.rounds + 1):
            for measure, turns in sides:
                turns += measure(Path(folder), flags.turns)
            sides.reverse()
            waits = (median_wait(turns[-flags.turns :]) for turns in (ours, theirs))
            report(f"round {number}", "; ".join(f"{wait:,.0f} ms" for wait in waits))

    report(f"tokenpace, {len(ours)} turns", f"{median_wait(ours):,.0f} ms")
    report(f"the script, {len(theirs)} turns", f"{median_wait(theirs):,.0f} ms")
    gap = median_wait(ours) / median_wait(theirs) - 1
    lengths = [turn.speech_ms for turn in ours + theirs]
    span = f"{min(lengths):,.0f} to {max(lengths):,.0f} ms"
    met = [
        report("difference", f"{gap:+.1%}", "within 5%", abs(gap) <= 0.05),
        report("speech in a turn", span, "the same on both sides", max(lengths) - min(lengths) < 1),
    ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    engine.run_main(main)
