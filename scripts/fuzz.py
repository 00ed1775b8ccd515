"""`./run fuzz`: builds the fuzzers of tests/fuzz, and runs them one at a time.

NAME_fuzz.cpp holds a fuzzer's checks. NAME.toml holds its dictionary (`words`) and, under each
check's name, its first inputs (`seeds`, and `files` of this project). Each character of a word or
a seed stands for one byte, so that they can hold broken UTF-8.
"""

import argparse
import hashlib
import os
import re
import resource
import shlex
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from scripts.harness import ROOT

SOURCES = ROOT / "tests" / "fuzz"
BUILD = ROOT / "build" / "asan"
# Several seconds of each.
QUICK_RUNS = {
    "cluster": 20_000,
    "config": 4_000,
    "flags": 20_000,
    "framing": 50_000,
    "imports": 2_000,
    "replies": 20_000,
    "requests": 20_000,
    "splicing": 20_000,
    "traces": 5_000,
    "translation": 20_000,
    "workload": 5_000,
}


def shown(path: Path) -> str:
    return shlex.quote(os.path.relpath(path))


def build(names: list[str], jobs: int) -> None:
    print("==> Building the fuzzers: several minutes, the first time only.", flush=True)
    targets = [f"{name}_fuzz" for name in names]
    for command in (
        ["cmake", "--preset", "asan"],
        ["cmake", "--build", "--preset", "asan", "-j", str(jobs), "--target", *targets],
    ):
        done = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True)
        if done.returncode != 0:
            sys.exit(f"{done.stdout}error: the fuzzers could not be built. They need clang++-19.")


def seeds_in(plan: dict[str, Any]) -> Iterator[bytes]:
    for check, texts in plan["seeds"].items():
        yield from (f"{check}\n{text}".encode("latin-1") for text in texts)
    for check, paths in plan.get("files", {}).items():
        yield from (f"{check}\n".encode() + (ROOT / path).read_bytes() for path in paths)


def prepare(name: str, corpus: Path, dictionary: Path) -> None:
    plan = tomllib.loads((SOURCES / f"{name}.toml").read_text())
    corpus.mkdir(parents=True, exist_ok=True)
    for seed in seeds_in(plan):
        (corpus / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
    escaped = ("".join(f"\\x{ord(c):02x}" for c in word) for word in plan["words"])
    dictionary.write_text("".join(f'"{word}"\n' for word in escaped))


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def report_finding(name: str, output: str, log: Path) -> None:
    progress = re.compile(r"#\d+\s|INFO: |stat::|\s+NEW_FUNC")
    print("\n".join(line for line in output.splitlines() if not progress.match(line))[:8_000])
    print(f"error: the {name} fuzzer failed. All that it printed is in {shown(log)}.")
    if saved := re.findall(r"Test unit written to (.+)", output):
        finding = shown(Path(saved[-1]))
        print(f"       The input is {finding}; its first line names the check. To replay it:")
        print(f"       {shown(BUILD / f'{name}_fuzz')} {finding}")


def fuzz(name: str, seconds: int | None) -> bool:
    """With no `seconds` it starts from the seeds alone, and makes a fixed number of runs."""
    findings = BUILD / "findings"
    findings.mkdir(exist_ok=True)
    log = BUILD / f"{name}.log"
    before = cpu_seconds()
    with tempfile.TemporaryDirectory() as scratch, log.open("w") as stream:
        corpus = BUILD / "corpus" / name if seconds else Path(scratch, "corpus")
        dictionary = Path(scratch, "words")
        prepare(name, corpus, dictionary)
        command: list[str | Path] = [BUILD / f"{name}_fuzz", corpus, f"-dict={dictionary}"]
        command += ["-max_len=4096", "-timeout=25", "-reload=0", "-print_final_stats=1"]
        command += [f"-artifact_prefix={findings}/{name}-"]
        if seconds:
            command += [f"-max_total_time={seconds}", "-entropic_scale_per_exec_time=1"]
        else:
            # Compared values include addresses. Even without them two passes differ a little,
            # so a finding is replayed from its file, and not from the seed.
            command += ["-seed=1", f"-runs={QUICK_RUNS[name]}", "-use_cmp=0"]
        environment = {"UBSAN_OPTIONS": "print_stacktrace=1", **os.environ, "TMPDIR": scratch}
        status = subprocess.run(command, stdout=stream, stderr=stream, env=environment).returncode
    output = log.read_text(errors="replace")
    ended = re.search(r"#(\d+)\s+DONE\s+cov: (\d+)", output)
    if status != 0 or not ended:
        report_finding(name, output, log)
        return False
    runs, edges = map(int, ended.groups())
    spent = cpu_seconds() - before
    print(f"{name}: no finding in {runs:,} runs and {spent:.0f} s of CPU, over {edges:,} edges")
    return True


def main() -> int:
    known = sorted(path.name.removesuffix("_fuzz.cpp") for path in SOURCES.glob("*_fuzz.cpp"))
    parser = argparse.ArgumentParser(prog="./run fuzz")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(known)}; else all")
    length = parser.add_mutually_exclusive_group()
    length.add_argument("--seconds", type=int, default=600, help="for each fuzzer (600)")
    length.add_argument("--quick", action="store_true", help="a fixed seed and number of runs")
    parser.add_argument("--jobs", type=int, default=os.cpu_count() or 1, help="for the build")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in known]:
        parser.error(f"there is no fuzzer {unknown[0]}. They are {', '.join(known)}.")
    if min(options.seconds, options.jobs) < 1:
        parser.error("--seconds and --jobs must be at least 1.")
    if not shutil.which("cmake"):
        parser.error("CMake is missing. Start this with ./run fuzz, which installs it.")
    names = options.names or known
    build(names, options.jobs)
    passed = []
    for name in names:
        print(f"==> Fuzzing {name}", flush=True)
        passed.append(fuzz(name, None if options.quick else options.seconds))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
