"""What is measured is kept, however the run ends."""

import contextlib
import csv
import json
import resource
import signal
import sqlite3

import pytest

from scripts.harness import json_lines

SHORT = "--output-tokens 3"
LONG_RUN = f"{SHORT} --concurrency 4 --requests 20000"


def query(db, sql):
    with contextlib.closing(sqlite3.connect(db)) as connection:
        return connection.execute(sql).fetchone()[0]


def test_a_report_repeats_what_bench_printed(tokenpace, quick):
    words = f"bench {quick} {SHORT} --requests 12 --concurrency 3 --warmup 2 --budget ttft=1ms"
    shown = tokenpace(words, status=1)
    assert tokenpace("report last").out == shown.out
    done = tokenpace(f"{words} --json", status=1)
    assert tokenpace(f"report {done.json['run']} --json").json == done.json
    assert query(tokenpace.db, "PRAGMA journal_mode") == "wal"


def test_exports_agree_with_the_records_file_in_both_formats(tokenpace, fast):
    tag = 'note=a, "b"'
    tokenpace(f"bench {fast} {SHORT} --requests 4 --records live.jsonl", "--tag", tag)
    live = list(json_lines(tokenpace.folder / "live.jsonl"))
    for record in live:
        assert record["context"]["ending"] is None
        record["context"]["ending"] = "limit"
    assert [json.loads(line) for line in tokenpace("runs export").out.splitlines()] == live

    tokenpace("runs export last --records out.CSV")
    with (tokenpace.folder / "out.CSV").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert rows[0].keys() == live[0].keys()
    assert [float(row["ttft_ms"]) for row in rows] == [record["ttft_ms"] for record in live]
    assert (json.loads(rows[0]["tags"]), rows[0]["cost_usd"]) == ({"note": 'a, "b"'}, "")


def test_runs_are_listed_newest_first_and_can_be_deleted(tokenpace, fast):
    assert tokenpace("runs --json").json["runs"] == []
    ids = [tokenpace(f"bench {fast} {SHORT} --requests 1 --json").json["run"] for _ in range(2)]
    assert [line.split()[0] for line in tokenpace("runs").out.splitlines()[1:]] == ids[::-1]
    tokenpace("runs delete last nonesuch", status=2)
    tokenpace("runs delete last")
    assert [run["run"] for run in tokenpace("runs --json").json["runs"]] == ids[:1]


def test_the_store_defaults_to_the_xdg_data_folder(tokenpace, fast):
    env = {"TOKENPACE_DB": "", "XDG_DATA_HOME": str(tokenpace.folder / "data")}
    tokenpace(f"bench {fast} {SHORT} --requests 1", env=env)
    assert query(tokenpace.folder / "data/tokenpace/runs.db", "SELECT count(*) FROM records") == 1


def test_several_processes_create_and_share_one_store(tokenpace, fast):
    processes = [tokenpace.start(f"bench {fast} {SHORT} --requests 20") for _ in range(6)]
    for process in processes:
        tokenpace.finish(process, 0)
    assert [run["requests"] for run in tokenpace("runs --json").json["runs"]] == [20] * 6


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_prints_and_keeps_what_was_measured(tokenpace, fast, ending):
    process = tokenpace.start(f"bench {fast} {LONG_RUN} --json")
    tokenpace.wait_for_records(10)
    process.send_signal(ending)
    done = tokenpace.finish(process, 130)
    assert "interrupted" in done.warnings
    assert len(tokenpace.records()) == done.result["requests"] >= 10
    assert tokenpace("report last --json").json == done.json


def test_a_killed_run_keeps_what_it_had_saved_and_says_it_is_unfinished(tokenpace, fast):
    process = tokenpace.start(f"bench {fast} {LONG_RUN} --records r.jsonl")
    tokenpace.wait_for_records(50)
    process.kill()
    process.wait()
    report = tokenpace("report last --json")
    assert report.result["requests"] >= 50
    assert "unfinished" in report.warnings
    assert len((tokenpace.folder / "r.jsonl").read_text().splitlines()) >= 50
    assert query(tokenpace.db, "PRAGMA integrity_check") == "ok"


@pytest.mark.parametrize(
    "flags", ["--records no/such/r.jsonl", "--records .", "--records runs.db", "--db file/runs.db"]
)
def test_an_unwritable_output_is_found_before_the_run(tokenpace, fast, flags):
    (tokenpace.folder / "file").touch()
    done = tokenpace(f"bench {fast} {flags}", status=2)
    assert flags.split()[1] in done.err
    assert done.out == ""


def test_a_command_that_stops_early_leaves_an_existing_file_alone(tokenpace, fast):
    earlier = tokenpace.folder / "r.jsonl"
    earlier.write_text("earlier results\n" * 1000)
    tokenpace(f"bench {fast} --records r.jsonl --db r.jsonl/x", status=2)
    assert earlier.read_text() == "earlier results\n" * 1000
    tokenpace(f"bench {fast} {SHORT} --requests 1 --records r.jsonl")
    assert len(list(json_lines(earlier))) == 1


def test_a_full_disk_under_the_records_file_spares_the_result_and_the_store(tokenpace, fast):
    done = tokenpace(f"bench {fast} {SHORT} --requests 5 --records /dev/full", status=4)
    assert "no space left" in done.err
    assert "First token" in done.out
    assert len(tokenpace.records()) == 5


@pytest.mark.parametrize("kib", [0, 8, 40, 64, 96])
def test_a_store_that_cannot_grow_is_an_error_after_the_result(tokenpace, fast, kib):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (kib * 1024, kib * 1024))

    words = f"bench {fast} {SHORT} --requests 400 --concurrency 16 --json"
    done = tokenpace(words, preexec_fn=limit, status=4)
    assert done.result["requests"] == 400
    assert "not all saved" in done.err
    assert "disk may be full" in done.err
    assert query(tokenpace.db, "PRAGMA integrity_check") == "ok"


def test_unwritable_standard_output_spares_the_store(tokenpace, fast):
    with open("/dev/full", "w") as full:
        done = tokenpace(f"bench {fast} {SHORT} --requests 2", stdout=full, status=4)
    assert "standard output" in done.err
    assert len(tokenpace.records()) == 2
