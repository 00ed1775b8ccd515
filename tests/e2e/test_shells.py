"""The man page and the completions, read by man, bash, zsh and fish."""

import os
import re
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest
from conftest import Program

Completer = Callable[[str], set[str]]

# The shell's own line editor completes each line, on a terminal that zsh's zpty provides.
TYPIST = r"""
zmodload zsh/zpty
zpty shell "$1"
zpty -w shell "source ./setup; echo RE''ADY"
zpty -r shell seen '*READY*'
zpty -w -n shell "$2"
zpty -r shell seen '*FINISHED*'
zpty -d shell
"""

# insert-completions puts every match on the line, and the next key saves that line.
BASH = r"""
source ./script
bind '"\C-o": insert-completions'
bind -x '"\C-t": printf "%s\n" ${READLINE_LINE:${#TYPED}} >matches; echo FINI""SHED'
"""

ZSH = r"""
mkdir -p functions && cp script functions/_tokenpace
fpath=($PWD/functions $fpath)
autoload -U compinit && compinit -u -D
: >matches
compadd() {
  local -a found
  if (( ! ${@[(I)-[OAD]]} )); then builtin compadd -O found "$@"; print -rl -- $found >>matches; fi
  builtin compadd "$@"
}
finish() { print FINI''SHED }
zle -N finish
bindkey '^O' complete-word '^T' finish
"""


def output(*command: str, cwd: Path, **variables: str) -> str:
    env = {"PATH": os.environ["PATH"], "HOME": str(cwd), "LANG": "C.UTF-8", "TERM": "xterm"}
    done = subprocess.run(
        command, cwd=cwd, env=env | variables, capture_output=True, text=True, timeout=120
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@pytest.fixture(params=["bash", "zsh", "fish"])
def complete(
    request: pytest.FixtureRequest, tokenpace: Program, required: Callable[..., str]
) -> Completer:
    shell, folder = request.param, tokenpace.folder
    required(shutil.which("fish" if shell == "fish" else "zsh"), "zsh or no fish")
    (folder / "script").write_text(tokenpace(f"completions {shell}").out)
    (folder / "setup").write_text(BASH if shell == "bash" else ZSH)
    (folder / "questions.csv").touch()
    # fish completes only for a program that exists.
    (folder / "bin").mkdir()
    (folder / "bin" / "tokenpace").touch(mode=0o755)

    def matches(line: str) -> set[str]:
        if shell == "fish":
            script = "set -a PATH $PWD/bin; source script; complete -C $argv[1]"
            listed = output("fish", "--no-config", "-c", script, line, cwd=folder)
            return {row.split("\t")[0].split("=")[-1] for row in listed.splitlines()}
        start = "bash --norc" if shell == "bash" else "zsh -f"
        finished_words = re.sub(r"[^ =]*$", "", line)
        keys = f"{line}\x0f\x14"
        output("zsh", "-fc", TYPIST, "zsh", start, keys, cwd=folder, TYPED=finished_words)
        return set((folder / "matches").read_text().split()) - {line.removeprefix(finished_words)}

    return matches


def listed_in(help_text: str, pattern: str) -> set[str]:
    return set(re.findall(rf"^  (?:-h,)?({pattern})", help_text, re.MULTILINE))


def flags_of(tokenpace: Program, command: str) -> set[str]:
    return listed_in(tokenpace(f"{command} --help").out, r"--[a-z-]+")


def commands_of(tokenpace: Program, command: str = "") -> set[str]:
    section = tokenpace(f"{command} --help").out.partition("\nCommands:\n")[2].split("\n\n")[0]
    return listed_in(section, r"[a-z]+")


def test_commands_are_completed(tokenpace: Program, complete: Completer) -> None:
    assert complete("tokenpace ") == commands_of(tokenpace)
    assert complete("tokenpace se") == {"serve"}
    assert complete("tokenpace runs ") == {"show", "export", "import", "delete"}


@pytest.mark.parametrize("command", ["bench", "serve", "report", "runs export"])
def test_a_command_offers_the_flags_of_its_help(
    tokenpace: Program, complete: Completer, command: str
) -> None:
    assert complete(f"tokenpace {command} --") == flags_of(tokenpace, command)


def test_files_are_offered_only_where_one_is_wanted(complete: Completer) -> None:
    assert complete("tokenpace bench sim/fast --prompts qu") == {"questions.csv"}
    assert complete("tokenpace bench --prompts=qu") == {"questions.csv"}
    assert complete("tokenpace runs import qu") == {"questions.csv"}
    assert complete("tokenpace bench --budget qu") == set()
    assert complete("tokenpace bench qu") == set()


def test_the_zsh_script_can_also_be_sourced(
    tokenpace: Program, required: Callable[..., str]
) -> None:
    (tokenpace.folder / "script").write_text(tokenpace("completions zsh").out)
    script = "autoload -U compinit; compinit -u -D; source ./script; print $_comps[tokenpace]"
    zsh = required(shutil.which("zsh"), "zsh")
    assert output(zsh, "-fc", script, cwd=tokenpace.folder) == "_tokenpace\n"


def test_completions_need_a_known_shell(tokenpace: Program) -> None:
    assert "bash, zsh or fish" in tokenpace("completions", status=2).err
    assert "bash, zsh, fish" in tokenpace("completions csh", status=2).err


def test_the_man_page_has_every_command_flag_and_example(
    tokenpace: Program, required: Callable[..., str]
) -> None:
    man = required(shutil.which("man"), "man")
    (tokenpace.folder / "tokenpace.1").write_text(tokenpace("manual").out)
    page = output(man, "--warnings=w", "-l", "tokenpace.1", cwd=tokenpace.folder, MANWIDTH="100")
    parts = re.split(r"^tokenpace ([a-z ]+)$", page, flags=re.MULTILINE)
    sections = dict(zip(parts[1::2], parts[2::2], strict=True))

    inner = {f"runs {name}" for name in commands_of(tokenpace, "runs")}
    assert set(sections) == commands_of(tokenpace) | inner
    for command, text in sections.items():
        assert flags_of(tokenpace, command) - {"--help"} <= set(text.split())
        for example in tokenpace(f"{command} --help").out.partition("Examples:")[2].splitlines():
            assert example.strip() in text
