"""Recipes for moody_engine.py."""

import json
import sys
from pathlib import Path

from scripts.harness import BINARY

QUICK = "--requests 3 --input-tokens 30 --output-tokens 3"


def recipe(tokenpace, vary, mood="{mood}", top=""):
    engine = str(Path(__file__).with_name("moody_engine.py"))
    command = json.dumps([sys.executable, "-S", engine, str(BINARY), "{port}", mood])
    (tokenpace.folder / "r.toml").write_text(f"command = {command}\n{top}\n[vary]\n{vary}\n")


def by_name(summary):
    groups = ("ranked", "undecided", "excluded")
    return {each["target"]: each for group in groups for each in summary[group]}
