import functools
import json
import os
import re
import signal
import subprocess
import time
from dataclasses import dataclass

import pytest
from gateways import Gateway, upstreams

from scripts.browser import chromium, find_chromium
from scripts.harness import BINARY, json_lines, simulator
from scripts.postgres_server import Postgres
from scripts.redis_server import Redis

# A sanitizer's default status of 1 would pass for a missed budget.
SANITIZERS = {
    "ASAN_OPTIONS": "exitcode=99",
    "UBSAN_OPTIONS": "exitcode=99",
    "TSAN_OPTIONS": "exitcode=99 halt_on_error=1",
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "real_engine" in item.nodeid:
            item.add_marker("engine")
    items.sort(key=lambda item: item.get_closest_marker("slow") is None)


class StarvedError(AssertionError):
    """The program said that it lacked the CPU to measure, so the test showed nothing."""


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    try:
        return (yield)
    except AssertionError as error:
        program = item.funcargs.get("tokenpace")
        if program and program.starved and not program.crashed:
            raise StarvedError(error) from error
        raise


@dataclass
class Done:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def result(self):
        return self.json["results"][0]

    @property
    def warnings(self):
        return {warning["code"] for warning in self.result["warnings"]}


class Program:
    """tokenpace with a folder, a home and a store of its own."""

    def __init__(self, folder):
        self.folder = folder
        self.db = folder / "runs.db"
        self.env = {"HOME": str(folder), "TOKENPACE_DB": str(self.db), **SANITIZERS}
        if libraries := os.environ.get("LD_LIBRARY_PATH"):
            self.env["LD_LIBRARY_PATH"] = libraries
        self.started = []
        self.starved = False

    @property
    def crashed(self):
        return any(
            process.poll() in (99, -signal.SIGSEGV, -signal.SIGABRT) for process in self.started
        )

    def start(self, words, *more, env=None, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        command = [BINARY, *words.split(), *more]
        process = subprocess.Popen(
            command, cwd=self.folder, env=self.env | (env or {}), encoding="utf-8", **options
        )
        self.started.append(process)
        return process

    def finish(self, process, status):
        out, err = process.communicate(timeout=300)
        self.starved |= bool(re.search("tokenpace itself (fell|read)", f"{out}{err}"))
        assert process.returncode == status, f"{out}\n{err}"
        return Done(process.returncode, out, err)

    def __call__(self, words, *more, status=0, **options):
        return self.finish(self.start(words, *more, **options), status)

    def records(self, run="last"):
        self(f"runs export {run} --records exported.jsonl")
        return list(json_lines(self.folder / "exported.jsonl"))

    def wait_for_records(self, count):
        deadline = time.monotonic() + 120
        while sum(run["requests"] for run in self("runs --json").json["runs"]) < count:
            assert time.monotonic() < deadline
            time.sleep(0.05)


@pytest.fixture
def tokenpace(tmp_path):
    program = Program(tmp_path)
    yield program
    for process in program.started:
        process.kill()
        process.communicate()


@pytest.fixture
def serve(tokenpace):
    return functools.partial(Gateway, tokenpace)


@pytest.fixture
def upstream():
    with upstreams() as start:
        yield start


@pytest.fixture
def fast():
    """A simulator that answers in about 30 ms, for requests of `--output-tokens 3`."""
    with simulator("--base-delay", "10ms", "--prefill", "0", "--tpot", "8ms") as url:
        yield url


@pytest.fixture
def quick():
    """One slow enough that a busy machine's own lateness cannot leave a verdict undecided."""
    with simulator("--base-delay", "300ms") as url:
        yield url


@pytest.fixture(scope="session")
def required():
    """Passes on a program or model that was found. Without it a test skips, but not in CI."""

    def check(found, what):
        if not found:
            reason = f"NOT TESTED FOR REAL: there is no {what}; ./run test fetches it"
            (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
        return found

    return check


@pytest.fixture
def redis(required):
    required(Redis.find(), "redis-server")
    with Redis() as server:
        yield server


@pytest.fixture
def postgres(required):
    required(Postgres.find(), "PostgreSQL")
    with Postgres("fsync=off") as server:
        yield server


@pytest.fixture
def url(tokenpace, postgres):
    """Of a new PostgreSQL database, which is then the test's store."""
    tokenpace.env["TOKENPACE_DB"] = postgres.new_url()
    return tokenpace.env["TOKENPACE_DB"]


@pytest.fixture(scope="module")
def browser(required):
    with chromium(required(find_chromium(), "Chromium")) as running:
        yield running
