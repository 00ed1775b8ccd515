"""What earlier versions stored opens whole. The files in format_N/ never change."""

import contextlib
import json
import shutil
import sqlite3
from pathlib import Path

import pytest

from scripts.harness import BINARY, json_lines

FORMAT_1 = Path(__file__).parent / "format_1"
FORMAT_4 = Path(__file__).parent / "format_4"  # a run of each command
FORMAT_5 = Path(__file__).parent / "format_5"  # a run from two ranks, which lost one
FORMAT_6 = Path(__file__).parent / "format_6"  # a voice pipeline, a gateway and traces
FORMAT_7 = Path(__file__).parent / "format_7"  # a gateway with a trial, a cache and checks


def holds(now, then):
    if isinstance(then, dict):
        return all(holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == (pytest.approx(then) if isinstance(then, float) else then)


def restore(tokenpace, folder):
    with contextlib.closing(sqlite3.connect(tokenpace.db)) as connection:
        connection.executescript((folder / "store.sql").read_text())


def tables(db):
    with contextlib.closing(sqlite3.connect(db)) as connection:
        connection.row_factory = sqlite3.Row
        names = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        return {
            name: [dict(row) for row in connection.execute(f"SELECT * FROM {name}")]
            for (name,) in names
        }


def test_a_store_and_an_export_of_format_1_open_whole(tokenpace):
    restore(tokenpace, FORMAT_1)
    before = tables(tokenpace.db)
    then = json.loads((FORMAT_1 / "report.json").read_text())
    assert holds(tokenpace("report last --json").json, then)
    assert holds(tables(tokenpace.db), before)
    exported = tokenpace("report --json", FORMAT_1 / "export.csv")
    assert exported.result["ttft_ms"] == then["results"][0]["ttft_ms"]
    assert "already stored" in tokenpace("runs import", FORMAT_1 / "export.csv").out


def assert_the_runs_of(tokenpace, folder):
    records = list(json_lines(folder / "export.jsonl"))
    reports = list(json_lines(folder / "reports.jsonl"))
    assert {record["run"] for record in records} == {then["run"] for then in reports}
    for then in reports:
        assert holds(
            tokenpace(f"report {then['run']} --json", status=then.pop("status")).json, then
        )
        own = [record for record in records if record["run"] == then["run"]]
        assert holds(tokenpace.records(then["run"]), own)


@pytest.mark.parametrize(
    "folder", [FORMAT_4, FORMAT_5, FORMAT_6, FORMAT_7], ids=lambda folder: folder.name
)
def test_a_store_opens_whole(tokenpace, folder):
    restore(tokenpace, folder)
    before = tables(tokenpace.db)
    assert_the_runs_of(tokenpace, folder)
    assert holds(tables(tokenpace.db), before)


@pytest.mark.parametrize("name", ["export.jsonl", "export.csv"])
@pytest.mark.parametrize(
    "folder", [FORMAT_4, FORMAT_5, FORMAT_6, FORMAT_7], ids=lambda folder: folder.name
)
def test_an_export_imports_whole(tokenpace, folder, name):
    tokenpace("runs import", folder / name)
    assert_the_runs_of(tokenpace, folder)


def test_a_search_of_format_4_is_taken_up(tokenpace):
    restore(tokenpace, FORMAT_4)
    shutil.copy(FORMAT_4 / "recipe.toml", tokenpace.folder)
    words = "tune recipe.toml --requests 1 --output-tokens 2 --rounds 2 --json --resume"
    now = tokenpace(words, env={"PATH": str(BINARY.parent)}).json
    then = json.loads((FORMAT_4 / "search.json").read_text())
    now["launches"] = now["launches"][: len(then["launches"])]
    assert holds(now, then)


def test_a_configuration_of_format_4_is_read_whole(tokenpace):
    keys = {name: "k" * 24 + name for name in ("SMALL_KEY", "WEB_KEY", "OPENAI_API_KEY")}
    done = tokenpace("serve --check --config", FORMAT_4 / "tokenpace.toml", env=keys)
    for word in (FORMAT_4 / "check.txt").read_text().split():
        assert word in done.out


@pytest.mark.parametrize(
    "words",
    [
        "runs",
        "runs delete last",
        f"runs import {FORMAT_1 / 'export.csv'}",
        "report last",
        "bench sim/fast --requests 1",
        "watch sim/fast --requests 1 --listen 127.0.0.1:0",
        "serve sim/fast --listen 127.0.0.1:0",
        f"tune {FORMAT_4 / 'recipe.toml'}",
    ],
    ids=lambda words: "-".join(word for word in words.split()[:2] if "/" not in word),
)
def test_a_store_from_a_newer_version_is_refused_untouched(tokenpace, words):
    restore(tokenpace, FORMAT_4)
    with contextlib.closing(sqlite3.connect(tokenpace.db)) as connection:
        connection.execute("PRAGMA user_version = 99")
    before = tokenpace.db.read_bytes()
    done = tokenpace(words, env={"PATH": str(BINARY.parent)}, status=2)
    assert "Use a newer tokenpace" in done.err
    assert tokenpace.db.read_bytes() == before
