"""Finds the commands and configurations that the docs, deploy/ and examples/ show."""

import re
import shlex
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from scripts.harness import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
INLINE_COMMAND = re.compile(r"`((?:tokenpace|\./run) [^`\n]+)`")
EXPANSION = re.compile(r"\$\([^()]*\)|\$\{[^{}]*\}|\$\w+")
PROGRAM = re.compile(r"([^:]*/)?tokenpace(:[\d.]+)?")
MPI_RANK = {"OMPI_COMM_WORLD_RANK": "0", "OMPI_COMM_WORLD_SIZE": "2"}
# What each tells the first process that it starts.
LAUNCHERS = {
    "mpirun": MPI_RANK,
    "mpiexec": MPI_RANK,
    "srun": {"SLURM_PROCID": "0", "SLURM_NTASKS": "2"},
    "docker run": {},
}


@dataclass(frozen=True)
class Block:
    place: str
    language: str
    text: str


def blocks_of(page: Path) -> Iterator[Block]:
    text = page.read_text()

    def place(match: re.Match[str]) -> str:
        line = text.count("\n", 0, match.start()) + 1
        return f"{page.name}:{line}"

    for match in FENCE.finditer(text):
        yield Block(place(match), match[2], textwrap.dedent(match[3]))
    for match in INLINE_COMMAND.finditer(text):
        yield Block(place(match), "sh", match[1])


def manifests() -> Iterator[tuple[str, dict[str, Any]]]:
    for path in sorted((ROOT / "deploy" / "kubernetes").glob("*.yaml")):
        for manifest in yaml.safe_load_all(path.read_text()):
            yield f"{path.name}:{manifest['kind']}", manifest


def file_blocks() -> Iterator[Block]:
    for top in ("deploy", "examples"):
        for path in sorted((ROOT / top).rglob("*")):
            language = {".yml": "yaml"}.get(path.suffix, path.suffix[1:])
            if language in ("toml", "json", "yaml"):
                yield Block(path.name, language, path.read_text())
    for place, manifest in manifests():
        for text in manifest.get("data", {}).values():
            yield Block(place, "toml", text)


def all_blocks() -> list[Block]:
    return [*(block for page in PAGES for block in blocks_of(page)), *file_blocks()]


def simple_commands(script: str) -> Iterator[list[str]]:
    """Each command's words, less its redirections, assignments and sudo."""
    for line in EXPANSION.sub("expanded", script.replace("\\\n", " ")).splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        words: list[str] = []
        for word in (tokens := iter([*lexer, ";"])):
            if word in ("<", ">", ">>", ">&"):
                next(tokens)
            elif word in (";", "&", "&&", "||", "|", "<(", "(", ")"):
                if words:
                    yield words
                words = []
            elif word == ":" and words[:1] in (["mpirun"], ["mpiexec"]):
                yield words
                words = words[:1]
            elif words or not re.fullmatch(r"sudo|do|then|\w+=.*", word):
                words.append(word)


def run_script_jobs() -> set[str]:
    """What ./run does itself. It passes any other word to tokenpace."""
    return set(re.findall(r"^  ([a-z-]+)\)$", (ROOT / "run").read_text(), re.MULTILINE))


def program_words(words: list[str]) -> list[str] | None:
    """What tokenpace is given, where this command starts it."""
    if words[0] == "./run":
        is_real_demo = re.fullmatch("demo --(real|voice|rag)", " ".join(words[1:3]))
        is_its_own = words[1] in run_script_jobs() or is_real_demo
        return None if is_its_own else words[1:]
    is_launched = {words[0], " ".join(words[:2])} & LAUNCHERS.keys()
    for index, word in enumerate(words if is_launched else words[:1]):
        if PROGRAM.fullmatch(word):
            return words[index + 1 :]
    return None


def help_examples(help_text: str) -> list[str]:
    """Less the remarks beside them."""
    examples = re.sub(r"\\\n +", "", help_text.partition("\nExamples:\n")[2])
    return re.sub(r"(?<=\S)  +\S.*", "", examples).splitlines()
