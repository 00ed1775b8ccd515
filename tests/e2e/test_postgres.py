"""The store on a real PostgreSQL."""

import itertools
import json
import os
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from gateways import closing, route, until
from made_up_traces import chat, span, trace
from test_collect import Collector
from test_compatibility import FORMAT_5, assert_the_runs_of, restore
from test_serve_alerts import headline

from scripts.harness import BINARY
from scripts.postgres_server import PASSWORD

BENCH = "bench sim/fast --requests 3 --output-tokens 2"


def stored(tokenpace):
    return [json.loads(line) for line in tokenpace("runs export all").out.splitlines()]


def test_the_stores_own_tests_pass(postgres):
    program = [BINARY.parent / "tokenpace_tests"]
    listed = subprocess.check_output([*program, "--gtest_filter=AnyStore.*", "--gtest_list_tests"])
    names = listed.decode().partition("AnyStore.")[2].split()
    assert names
    for name in names:
        done = subprocess.run(
            [*program, f"--gtest_filter=AnyStore.{name}"],
            env={"TOKENPACE_TEST_DB": postgres.new_url()},
            capture_output=True,
            text=True,
            errors="replace",
        )
        assert done.returncode == 0, (done.stdout + done.stderr)[:3000]


def test_a_store_moves_across_whole(tokenpace, postgres):
    restore(tokenpace, FORMAT_5)
    tokenpace("runs export all --records all.jsonl")
    tokenpace.env["TOKENPACE_DB"] = postgres.new_url()
    assert "No runs are stored" in tokenpace("runs").err
    tokenpace("runs import all.jsonl")
    assert "already stored" in tokenpace("runs import all.jsonl").out
    assert_the_runs_of(tokenpace, FORMAT_5)


@pytest.mark.usefixtures("url")
def test_each_command_writes_and_any_reads(tokenpace, serve, fast):
    made = tokenpace(f"{BENCH} --json").json
    assert tokenpace("report last --json").result["ttft_ms"] == made["results"][0]["ttft_ms"]
    for _ in range(2):
        tokenpace(f"watch {fast} --listen 127.0.0.1:0 --every 10ms --requests 2 --output-tokens 2")

    gateway = serve(fast)
    request_id = gateway.chat("fast", max_tokens=2).headers["x-request-id"]
    until(lambda: gateway.send(path="/data.json").json["summary"]["results"])
    assert tokenpace(f"runs show {request_id} --json").json["records"][0]["attempts"] == 1

    collector = Collector(tokenpace)
    spans = trace(0, span("answer", 0, 900, chat(0, 800)))
    for one in sorted(spans, key=lambda each: each["name"] == "answer"):
        assert collector.export([one]).status == 200
    assert [each["task_ms"] for each in collector.stop() if each["api"] == "task"] == [900]
    runs = tokenpace("runs --json").json["runs"]
    assert [each["source"] for each in runs] == ["collect", "serve", "watch", "bench"]
    assert [each["requests"] for each in runs] == [1, 1, 4, 3]


def test_each_request_is_stored_once_through_an_outage_and_a_restart(
    tokenpace, serve, upstream, postgres, url
):
    config = route([upstream()])
    homes = [{"HOME": str(tokenpace.folder / name)} for name in "ab"]
    pair = [serve(config=config, env=home) for home in homes]
    answered, numbers, done, restarting = [], itertools.count(), threading.Event(), threading.Lock()

    def call(place):
        while not done.is_set():
            with restarting if place == 1 else threading.Lock():
                name = f"call-{next(numbers)}"
                assert pair[place].chat(headers={"x-request-id": name}).status == 200
            answered.append(name)
            done.wait(0.002)

    def let_some_pass():
        enough = len(answered) + 200
        until(lambda: len(answered) > enough)

    with ThreadPoolExecutor(2) as pool:
        callers = [pool.submit(call, place) for place in range(2)]
        try:
            until(lambda: postgres.sql(url, "SELECT 1 FROM tokenpace_records LIMIT 1"))
            postgres.kill()
            until(lambda: all(each.logged("store_away") for each in pair))
            let_some_pass()
            with restarting:
                pair[1].process.terminate()
                assert pair[1].process.wait(120) == 0
                assert "The next bench, serve or collect" in pair[1].log.read_text()
                pair[1] = serve(env=homes[1])
            let_some_pass()
            postgres.start()
            until(lambda: all(each.logged("store_back") for each in pair))
            let_some_pass()
        finally:
            done.set()
    for each in callers:
        each.result()
    for gateway in pair:
        gateway.stop()
    assert sorted(each["request_id"] for each in stored(tokenpace)) == sorted(answered)


def test_a_write_whose_answer_was_lost_is_not_stored_twice(
    tokenpace, serve, upstream, postgres, url
):
    postgres.kill()
    gateway = serve(config=route([upstream()]))
    gateway.chat()
    gateway.process.terminate()
    gateway.process.wait(120)
    [spool] = tokenpace.folder.glob(".local/share/tokenpace/*-spool")
    waiting = spool.read_bytes()
    postgres.start()
    for _ in range(2):
        spool.write_bytes(waiting)
        tokenpace(BENCH)
    assert postgres.sql(url, "SELECT count(*) FROM tokenpace_records WHERE attempts = 1") == ["1"]


def test_the_page_shows_an_outage_while_the_database_hangs(serve, upstream, postgres, url):
    server = upstream()
    gateway = serve(config=route([server]))
    gateway.chat()
    until(lambda: gateway.send(path="/data.json").json["summary"]["results"])
    others = "FROM pg_stat_activity WHERE application_name = 'tokenpace'"
    frozen = [postgres.process.pid, *map(int, postgres.sql(url, f"SELECT pid {others}"))]
    try:
        for pid in frozen:
            os.kill(pid, signal.SIGSTOP)
        assert headline(gateway, "UNKNOWN")
        server.script = closing(500, {})
        for _ in range(10):
            gateway.chat()
        assert headline(gateway, "BROKEN")
    finally:
        for pid in frozen:
            os.kill(pid, signal.SIGCONT)


def test_records_are_partitioned_by_the_day_that_they_expire(tokenpace, serve, fast, postgres, url):
    gateway = serve(f"{fast} --retention 30d")
    gateway.chat(max_tokens=2)
    gateway.stop()
    tokenpace(BENCH)
    days = (
        "SELECT DISTINCT expires_on - (started_at AT TIME ZONE 'UTC')::date FROM tokenpace_records"
    )
    assert postgres.sql(url, f"{days} WHERE isfinite(expires_on)") == ["30"]

    old = "tokenpace_records_20200101"
    postgres.sql(
        url, f"CREATE TABLE {old} PARTITION OF tokenpace_records FOR VALUES IN ('2020-1-1')"
    )
    serve(fast)
    until(lambda: postgres.sql(url, f"SELECT to_regclass('{old}') IS NULL") == ["t"])
    assert len(stored(tokenpace)) == 4


def test_versions_run_side_by_side(tokenpace, postgres, url):
    first = [tokenpace.start(BENCH, env={"HOME": str(tokenpace.folder / name)}) for name in "abc"]
    for process in first:
        tokenpace.finish(process, 0)
    # As an earlier version would have left it, and then as a later one.
    for change in ("DROP COLUMN stall_ms", "ADD COLUMN later text"):
        postgres.sql(url, f"ALTER TABLE tokenpace_records {change}")
        tokenpace(BENCH)
    postgres.sql(url, "UPDATE tokenpace_format SET version = 2")
    assert len(stored(tokenpace)) == 15
    postgres.sql(url, "UPDATE tokenpace_format SET oldest_usable = 2")
    assert "Use a newer tokenpace" in tokenpace(BENCH, status=2).err


def test_tls_is_checked_beyond_this_machine(tokenpace, postgres, url):
    tokenpace(BENCH, "--db", f"{url}?sslmode=verify-full&sslrootcert={postgres.certificate}")
    # 127.0.0.1, in a spelling that is not taken for this machine.
    elsewhere = url.replace("127.0.0.1", "0x7f000001")
    assert "sslrootcert" in tokenpace("runs --db", elsewhere, status=2).err
    wrong_name = f"{url}?host=db.test&hostaddr=127.0.0.1&sslrootcert={postgres.certificate}"
    assert "does not match host name" in tokenpace("runs --db", wrong_name, status=2).err
    assert tokenpace("runs --json --db", f"{elsewhere}?sslmode=require").json["runs"]


def test_the_password_is_never_shown(tokenpace, postgres, url):
    place = url.partition("@")[2]
    said = [tokenpace("report last", status=2).err]
    collector = Collector(tokenpace, f"--db {url}")
    collector.export(trace(0, span("answer", 0, 900)))
    said += [collector.interrupt(), collector.log.read_text()]
    said.append(tokenpace(f"{BENCH} --html page.html --json --db {url}").out)
    said.append((tokenpace.folder / "page.html").read_text())
    for wrong in (f"{PASSWORD}x", f"x@{PASSWORD}", f"x/{PASSWORD}", f"{PASSWORD}%zz"):
        for words in (BENCH, "serve sim/fast --listen 127.0.0.1:0"):
            said.append(tokenpace(words, "--db", f"postgres://app:{wrong}@{place}", status=2).err)
    said.append(tokenpace("runs --db", url.replace("postgres:", "mysql:"), status=2).err)
    said.append(tokenpace("runs", url, status=2).err)
    said.append(tokenpace(BENCH, "--db", f"host=127.0.0.1 password={PASSWORD}", status=2).err)
    postgres.kill()
    said.append(tokenpace(BENCH, status=4).err)
    assert f"cannot connect to postgres://app@{place}" in said[-1]
    said += [str(path) for path in tokenpace.folder.rglob("*")]
    assert [text for text in said if PASSWORD in text] == []
