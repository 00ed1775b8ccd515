"""Slicing and its formats, from the command line."""

import csv
import io
import signal
import statistics
from datetime import UTC, datetime, timedelta

import pytest
from gateways import route
from made_up import HOSTILE, MONDAY, hostile, record, write


@pytest.fixture
def two_runs(tokenpace):
    """An old run of 100 to 199 ms, and one of an hour ago that is 200 ms slower."""
    lately = datetime.now(UTC) - timedelta(hours=1)
    both = {"conditions": {"cache_mode": "natural"}}
    old = [
        record(i, 100.0 + i, tags={"gpu": "a"}, cache=["hit", "miss"][i % 2], **both)
        for i in range(100)
    ]
    new = [
        record(i, 300.0 + i, lately, "0000000002", tags={"gpu": "b"}, cache="miss", **both)
        for i in range(100)
    ]
    tokenpace("runs import", write(tokenpace.folder / "two.jsonl", old + new))


def slices(done):
    return {tuple(result["slice"].values()): result for result in done.json["results"]}


@pytest.mark.usefixtures("two_runs")
def test_slices_have_the_percentiles_of_their_own_requests(tokenpace):
    found = slices(tokenpace("report --by cache --json"))
    misses = [*range(101, 200, 2), *range(300, 400)]
    p95 = statistics.quantiles(misses, n=100, method="inclusive")[94]
    assert found["miss",]["ttft_ms"]["p95"] == pytest.approx(p95)
    assert (found["hit",]["requests"], found["miss",]["requests"]) == (50, 150)
    assert list(slices(tokenpace("report --by gpu,cache --where ttft>150ms --json"))) == [
        ("a", "hit"),
        ("a", "miss"),
        ("b", "miss"),
    ]


@pytest.mark.usefixtures("two_runs")
@pytest.mark.parametrize(
    ("words", "runs"),
    [
        ("--since 2h", [2]),
        ("--since 30m", []),
        ("--until 2026-03-03", [1]),
        ("--since 2026-03-02T01:00+01:00", [1, 2]),
        ("--where gpu=a", [1]),
        ("last --by gpu", [2]),
        ("all last 0000000001", [1, 2]),
    ],
)
def test_runs_are_chosen_by_name_time_and_tag(tokenpace, words, runs):
    report = tokenpace(f"report {words} --json").json
    assert [int(run) for run in report["runs"]] == runs
    assert sum(result["requests"] for result in report["results"]) == 100 * len(runs)


@pytest.mark.usefixtures("two_runs")
@pytest.mark.parametrize(
    ("words", "status"),
    [("ttft=1s", 0), ("ttft=250ms", 1), ("ttft=395ms", 3), ("chat --where gpu=c", 4)],
)
def test_a_new_budget_gives_the_exit_status_and_changes_nothing_stored(tokenpace, words, status):
    tokenpace(f"report all --budget {words}", status=status)
    assert tokenpace("report last --json").json["verdict"] is None


def test_a_target_that_failed_without_a_budget_is_named_and_bars_a_pass(tokenpace):
    good = [record(i, target="alpha", conditions={"budget": "ttft=1s"}) for i in range(200)]
    down = {"target": "beta", "status": "http_error", "http_status": 500, "error": "HTTP 500"}
    bad = [record(i, run="0000000002", **down) for i in range(20)]
    words = f"report {write(tokenpace.folder / 'r.jsonl', good + bad)} --by target"
    assert tokenpace(f"{words} --json --html p.html").json["verdict"] == "undecided"
    page = (tokenpace.folder / "p.html").read_text()
    for shown in (tokenpace(words).out, tokenpace(f"{words} --markdown").out, page):
        assert "Every request failed for beta" in shown.partition("UNDECIDED")[2]


@pytest.mark.usefixtures("two_runs")
def test_requests_parted_by_status_have_no_verdict_and_do_not_pass_a_gate(tokenpace):
    report = tokenpace("report --by status --budget ttft=1s --json", status=3).json
    assert [report["verdict"], *(result["verdict"] for result in report["results"])] == [None] * 2


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_sweep_that_was_cut_short_says_which_points_never_ran(tokenpace, fast, ending):
    sweep = "--concurrency 4,8,16 --output-tokens 1 --duration 2m --budget ttft=60s"
    process = tokenpace.start(f"bench {fast} {sweep}")
    tokenpace.wait_for_records(150)
    process.send_signal(ending)
    live = tokenpace.finish(process, 130 if ending == signal.SIGINT else -ending).out
    said = "UNDECIDED  2 of the sweep's 3 measurements never ran: concurrency 8; concurrency 16."
    assert said in live or ending == signal.SIGKILL
    tokenpace("runs export last --records cut.jsonl")
    for run in ("last", "cut.jsonl"):
        assert said in tokenpace(f"report {run}").out
        assert tokenpace(f"report {run} --json").json["verdict"] == "undecided"
    assert said in tokenpace("report last --budget ttft=50s", status=3).out


def test_a_whole_sweep_has_no_points_left(tokenpace, fast):
    sweep = "--concurrency 1,2 --requests 4 --output-tokens 1 --records live.jsonl"
    assert "never ran" not in tokenpace(f"bench {fast} {sweep} --json").out
    for words in ("report last --json", "report live.jsonl --json", "runs export last"):
        assert "never ran" not in tokenpace(words).out


def test_a_keys_own_429s_are_left_out_of_its_routes_budget(tokenpace, serve, upstream):
    config = route([upstream()], 'budget = "ttft=60s"') + '[keys.a]\nkey_env = "KEY"\nrpm = 1\n'
    gateway = serve(config=config, env={"KEY": "key-0123456789"})
    key = {"Authorization": "Bearer key-0123456789"}
    assert [gateway.chat(headers=key).status for _ in range(9)] == [200] + [429] * 8
    assert gateway.metric("tokenpace_budget_requests_total", key, outcome="met") == 1
    for name in ("tokenpace_budget_requests_total", "tokenpace_clause_requests_total"):
        assert gateway.metric(name, key, outcome="missed") == 0
    assert [record["quota"] for record in gateway.stop()] == [None] + ["rate"] * 8
    for words in ("report last --json", "report last --by route --json"):
        clauses = [c for result in tokenpace(words).json["results"] for c in result["clauses"]]
        assert [(clause["requests"], clause["misses"]) for clause in clauses] == [(1, 0)] * 2


def test_hours_are_utc_unless_local_time_is_asked_for(tokenpace):
    winter, summer = MONDAY + timedelta(hours=14), MONDAY + timedelta(days=120, hours=14)
    path = write(tokenpace.folder / "r.jsonl", [record(0, at=winter), record(1, at=summer)])
    env = {"TZ": "EST5EDT,M3.2.0,M11.1.0"}
    assert list(slices(tokenpace("report --by hour --json", path, env=env))) == [(14,)]
    assert list(slices(tokenpace("report --by hour --local-time --json", path, env=env))) == [
        (9,),
        (10,),
    ]


@pytest.mark.usefixtures("two_runs")
def test_every_format_has_the_same_figures(tokenpace):
    words = "report --by gpu --budget ttft=250ms"
    results = tokenpace(f"{words} --json", status=1).json["results"]
    rows = list(csv.DictReader(io.StringIO(tokenpace(f"{words} --csv", status=1).out)))
    assert [(row["gpu"], row["verdict"], float(row["ttfo_ms_p95"])) for row in rows] == [
        (each["slice"]["gpu"], each["verdict"], each["ttfo_ms"]["p95"]) for each in results
    ]
    for flag in ("", "--markdown"):
        lines = tokenpace(f"{words} {flag}", status=1).out.splitlines()
        line = next(line for line in lines if line.lstrip("| ").startswith("gpu b"))
        assert ("394 ms" in line, "FAIL" in line) == (True, True)


def test_names_tags_and_errors_stay_text(tokenpace):
    tokenpace("runs import", hostile(tokenpace.folder / "h.jsonl"))
    assert list(slices(tokenpace("report --by model,note --json --where", f"model={HOSTILE}"))) == [
        (HOSTILE, HOSTILE)
    ]
    for words in ("report --by model,note --csv", "runs export --csv"):
        *_, row = csv.DictReader(io.StringIO(tokenpace(words).out))
        assert row["target"] == row["model"] == row["error"] == f"'{HOSTILE}"
        assert not [cell for cell in row.values() if cell.startswith(("=", "+", "-", "@"))]
    markdown = tokenpace("report --by note --markdown").out
    assert r"=1+1\</script\>\<img src=x onerror=alert(1)\>\|\[a\](http\://b)" in markdown
    assert "<img" not in markdown.replace(r"\<", "")


@pytest.mark.usefixtures("two_runs")
@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--by gpus", "Did you mean gpu"),
        ("--by tag:rack", "Their tags are gpu"),
        ("--since yesterday", "neither a time ago nor a date"),
        ("--since 1h --until 2h", "not after"),
        ("--json --csv", "Give one"),
        ("--budget ttft=3", "no unit"),
        ("--html runs.db", "database itself"),
        ("two.jsonl --html two.jsonl", "would overwrite"),
        ("--html no/page.html", "cannot write"),
    ],
)
def test_bad_usage(tokenpace, words, cause):
    done = tokenpace(f"report {words}", status=2)
    assert (cause in done.err, done.out) == (True, "")


def test_the_stored_command_has_no_secret(tokenpace, fast):
    url = fast.replace("//", "//me:hunter2@") + "/v1?key=hunter3"
    more = ["--header", "X-Key: hunter4", "--extra-body", '{"user":"hunter5"}', "--tag", "a=b c"]
    tokenpace(f"bench {url} --requests 1 --output-tokens 1 --html p.html", *more)
    (run,) = tokenpace("runs --json").json["runs"]
    masked = fast.replace("//", "//***@")
    assert run["command"] == (
        f"tokenpace bench '{masked}/v1?***' --header 'X-Key: ***' --extra-body '***'"
        " --output-tokens 1 --requests 1 --tag 'a=b c'"
    )
    assert not [path for path in tokenpace.folder.iterdir() if b"hunter" in path.read_bytes()]


def test_a_page_that_cannot_be_written_spares_the_result(tokenpace, fast):
    done = tokenpace(f"bench {fast} --requests 2 --output-tokens 1 --html /dev/full", status=4)
    assert ("First token" in done.out, len(tokenpace.records())) == (True, 2)
