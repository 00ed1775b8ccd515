"""A watch against servers that change under it, a webhook, and a real Prometheus."""

import contextlib
import json
import os
import re
import resource
import sqlite3
import subprocess
import time
import urllib.error
import urllib.parse
import urllib.request
from datetime import datetime, timedelta

import pytest
from made_up import HOSTILE
from prometheus_client.parser import text_string_to_metric_families
from servers import GOOD_STREAM, answering, response, serving

from scripts import engine
from scripts.harness import ROOT, simulator

QUICKLY = "--every 20ms --output-tokens 2 --listen :0"


def until(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def start(tokenpace, words, *more, **options):
    process = tokenpace.start(
        f"watch {words} {QUICKLY}", *more, stderr=subprocess.DEVNULL, **options
    )
    return process, process.stdout.readline().strip()


def get(url, **headers):
    with engine.DIRECT.open(urllib.request.Request(url, headers=headers)) as reply:
        return reply.read().decode()


def samples(url, name):
    families = text_string_to_metric_families(get(f"{url}/metrics"))
    return [sample for family in families for sample in family.samples if sample.name == name]


def total(url, name="tokenpace_requests_total", **labels):
    return sum(
        sample.value for sample in samples(url, name) if labels.items() <= sample.labels.items()
    )


def more_probes(url, count=30):
    enough = total(url) + count
    until(lambda: total(url) >= enough)


class Moody:
    """A model server, and a webhook, that do as they are set to."""

    def __init__(self, stack):
        self.failing, self.delay, self.hook_status = False, 0, 200
        self.calls, self.taken, self.asked = [], [], 0
        self.server = stack.enter_context(answering(self.chat))
        self.hook = f"http://{stack.enter_context(serving(self.webhook))}/hook?token=hunter2"

    def chat(self, _head, _request):
        self.asked += 1
        time.sleep(self.delay)
        return (
            response(500, {"error": {"message": "<!channel> down"}})
            if self.failing
            else GOOD_STREAM
        )

    def webhook(self, head, body, link):
        assert head.startswith("POST /hook?token=hunter2 ")
        status = self.hook_status
        self.calls.append(json.loads(body))
        if status == 200:
            self.taken.append(self.calls[-1]["event"])
        link.sendall(response(status, b""))


@pytest.fixture
def moody():
    with contextlib.ExitStack() as stack:
        yield Moody(stack)


def test_an_outage_is_one_call_and_its_end_another_even_across_kills(tokenpace, moody):
    words = f"{moody.server} --budget ttft=10s --shift 10000% --webhook {moody.hook}"
    watch, url = start(tokenpace, words)
    more_probes(url)
    moody.failing = True
    until(lambda: moody.calls)
    more_probes(url)
    watch.kill()
    assert "ALERT" in tokenpace.finish(watch, -9).out

    watch, url = start(tokenpace, words)
    more_probes(url)
    assert total(url, "tokenpace_budget_broken") == 1
    moody.failing = False
    until(lambda: len(moody.calls) > 1)
    more_probes(url)
    broken, recovered = moody.calls
    assert [(call["event"], call["status"]) for call in moody.calls] == [
        ("budget_broken", "firing"),
        ("recovered", "resolved"),
    ]
    assert (broken["target"], recovered["since"]) == (moody.server, broken["since"])
    assert broken["since"] < broken["at"]
    assert ("<!channel>" in broken["message"], "<" in broken["text"]) == (True, False)

    watch.terminate()
    tokenpace.finish(watch, 130)
    assert len(tokenpace("runs --json").json["runs"]) == 1
    records = tokenpace.records()
    assert [record["position"] for record in records] == list(range(len(records)))
    assert not [path for path in tokenpace.folder.iterdir() if b"hunter2" in path.read_bytes()]


def test_a_slowdown_is_one_call_and_its_end_another(tokenpace, moody):
    # A busy machine cannot make a target four times slower for sixteen probes on end.
    moody.delay = 0.05
    _, url = start(tokenpace, f"{moody.server} --shift 300%", env={"TOKENPACE_WEBHOOK": moody.hook})
    more_probes(url)
    moody.delay = 0.6
    until(lambda: moody.calls)
    moody.delay = 0.05
    until(lambda: len(moody.calls) > 1)
    assert moody.taken == ["latency_shifted", "recovered"]
    assert moody.calls[0]["now_ms"] >= 600 > moody.calls[0]["usual_ms"]


def test_an_alert_waits_for_its_webhook_through_a_restart(tokenpace, moody):
    moody.failing, moody.hook_status = True, 503
    words = f"{moody.server} --webhook {moody.hook}"
    watch, url = start(tokenpace, words)
    until(lambda: len(moody.calls) > 1)
    assert total(url, "tokenpace_webhook_failing") == 1
    watch.kill()
    watch.wait()
    moody.hook_status = 200
    _, url = start(tokenpace, words)
    until(lambda: moody.taken)
    more_probes(url, 5)
    assert (moody.taken, len({call["id"] for call in moody.calls})) == (["budget_broken"], 1)


def test_a_new_webhook_hears_of_an_open_incident_and_a_dropped_target_ends_it(
    tokenpace, moody, fast
):
    moody.failing = True
    watch, url = start(tokenpace, f"{moody.server} --name w")
    until(lambda: total(url, "tokenpace_budget_broken"))
    for target, calls in [(moody.server, 1), (fast, 2), (fast, 2)]:
        watch.terminate()
        watch.wait()
        watch, url = start(tokenpace, f"{target} --name w --shift 10000% --webhook {moody.hook}")
        until(lambda calls=calls: len(moody.taken) >= calls)
        more_probes(url, 3)
    assert moody.taken == ["budget_broken", "no_longer_watched"]


def test_a_watch_that_is_always_refused_says_that_it_measures_nothing(tokenpace):
    refusal = response(429, {"error": {"message": "Rate limit reached"}})
    with answering(lambda *_: refusal) as server:
        _, url = start(tokenpace, f"{server} --model m")
        until(lambda: total(url, "tokenpace_probes_refused"))
        assert json.loads(get(f"{url}/data.json"))["headline"]["word"] == "NOT MEASURED"


def test_a_target_that_hangs_holds_up_no_other(tokenpace, moody, fast):
    moody.delay = 600
    watch, url = start(tokenpace, f"{moody.server} {fast}")
    more_probes(url, 5)
    watch.terminate()
    tokenpace.finish(watch, 130)


def test_a_hang_is_announced_while_its_probes_are_open_and_probing_goes_on(tokenpace, moody):
    words = f"{moody.server} --budget ttft=1s --shift 10000% --timeout 10m --webhook {moody.hook}"
    watch, url = start(tokenpace, words)
    more_probes(url, 3)
    moody.delay = 600
    until(lambda: moody.calls)
    # The probe that took the first one's place may not have reached the server yet.
    until(lambda: total(url, status="timeout") > 2)
    moody.delay = 0
    until(lambda: len(moody.calls) > 1)
    assert moody.taken == ["budget_broken", "recovered"]

    watch.terminate()
    tokenpace.finish(watch, 130)
    hung = sorted(r["started_at"] for r in tokenpace.records() if r["status"] != "ok")
    since, first = (datetime.fromisoformat(at) for at in (moody.calls[0]["since"], hung[0]))
    assert abs(since - first) < timedelta(seconds=1)
    assert len(hung) > 16


def test_an_engine_that_is_only_slow_gets_one_probe_at_a_time(tokenpace):
    with simulator("--slots", "1", "--base-delay", "10ms", "--tpot", "400ms") as url:
        tokenpace(f"watch {url} {QUICKLY} --budget total=100ms --requests 2")
    first, second = sorted(tokenpace.records(), key=lambda record: record["started_at"])
    sent, next_sent = (datetime.fromisoformat(each["started_at"]) for each in (first, second))
    assert next_sent - sent >= timedelta(milliseconds=first["total_ms"])


def test_a_kill_in_mid_probe_forgets_no_money(tokenpace, moody):
    moody.delay = 600
    watch, _ = start(tokenpace, f"{moody.server} --price 1000,0 --max-daily-cost 1000")
    until(lambda: moody.asked)
    watch.kill()
    watch.wait()
    with contextlib.closing(sqlite3.connect(tokenpace.db)) as store:
        (state,) = store.execute("SELECT value FROM watch_state WHERE name = 'watch'").fetchone()
    assert json.loads(state)["today_usd"] >= 0.5


def test_a_full_disk_stops_no_probe(tokenpace, fast):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200 * 1024, 200 * 1024))

    watch, url = start(tokenpace, fast, preexec_fn=limit)
    until(lambda: total(url, "tokenpace_store_failing"))
    more_probes(url, 5)
    assert "not being stored" in get(url)
    assert watch.poll() is None


def test_it_listens_on_loopback_and_answers_no_other_name(tokenpace, fast):
    _, url = start(tokenpace, fast)
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+", url)
    assert get(f"{url}/healthz", Host="localhost:4001") == "ok\n"
    with pytest.raises(urllib.error.HTTPError, match="403"):
        get(url, Host="example.com")
    assert "already running" in tokenpace(f"watch {fast} {QUICKLY}", status=2).err
    assert "cannot listen" in tokenpace(f"watch {fast} --listen {url[7:]}", status=2).err


def test_limits_end_it_and_its_records_can_be_reported(tokenpace, fast):
    tokenpace(f"watch {fast} sim/fast {QUICKLY} --requests 3 --name mine")
    assert (
        "continuing after 3 probes"
        in tokenpace(f"watch {fast} {QUICKLY} --requests 2 --name mine").err
    )
    results = tokenpace("report last --json").json["results"]
    assert [(result["requests"], result["failed"]) for result in results] == [(5, 0), (3, 0)]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "needs a target"),
        ("sim/fast sim/fast", "given twice"),
        ("sim/fast --every 5", "no unit"),
        ("sim/fast --webhook hunter2", "not an http"),
        ("sim/fast --max-daily-cost 1", "price is known"),
        ("sim/fast --price 1,1 --max-daily-cost 0.0000001", "does not cover one probe"),
        ("openai/m", "agree to no cap with --yes"),
        ("sim/fast --concurrency 2", "no flag"),
    ],
)
def test_bad_usage(tokenpace, words, cause):
    # Were the hosted one not refused, it could reach only a closed port of this machine's.
    env = {"OPENAI_API_KEY": "k", "https_proxy": f"http://127.0.0.1:{engine.free_port()}"}
    error = tokenpace(f"watch {words} --listen :0", env=env, status=2).err
    assert (cause in error, "hunter2" in error) == (True, False)


@pytest.fixture(scope="module")
def promtool(required):
    program = required(engine.find_program("promtool", "prometheus"), "promtool")
    return lambda *words, **options: subprocess.run(
        [program, *words], check=True, text=True, **options
    )


def test_promtool_accepts_the_metrics_whatever_the_names(tokenpace, moody, promtool):
    _, url = start(
        tokenpace,
        f"{moody.server} --budget voice --price 1,1",
        "--model",
        HOSTILE,
        "--region",
        HOSTILE,
    )
    more_probes(url, 3)
    moody.failing = True
    until(
        lambda: total(
            url, "gen_ai_client_operation_duration_seconds_count", error_type="http_error"
        )
    )
    promtool("check", "metrics", input=get(f"{url}/metrics"))
    (first,) = samples(url, "gen_ai_server_time_to_first_token_seconds_count")
    assert (first.labels["gen_ai_request_model"], first.labels["region"]) == (HOSTILE, HOSTILE)
    assert first.value == total(url, status="ok")


def test_promtool_accepts_the_rules_and_they_fire_when_they_should(promtool):
    promtool("check", "config", ROOT / "deploy" / "prometheus.yml")
    promtool("test", "rules", ROOT / "tests" / "e2e" / "prometheus-rules-test.yml")


def test_prometheus_scrapes_it_fires_the_rule_and_fills_the_dashboard(
    tokenpace, required, fast, moody
):
    moody.failing = True
    _, url = start(
        tokenpace, f"{fast} {moody.server} --budget ttft=10s --price 1,1 --max-daily-cost 1000"
    )
    config = (
        (ROOT / "deploy" / "prometheus.yml")
        .read_text()
        .replace("30s", "1s")
        .replace("127.0.0.1:4001", url[7:])
    )
    (tokenpace.folder / "prometheus.yml").write_text(config)
    os.symlink(ROOT / "deploy" / "prometheus-rules.yml", tokenpace.folder / "prometheus-rules.yml")
    address = f"127.0.0.1:{engine.free_port()}"
    command = [
        str(required(engine.find_program("prometheus", "prometheus"), "Prometheus")),
        f"--config.file={tokenpace.folder}/prometheus.yml",
        f"--storage.tsdb.path={tokenpace.folder}/tsdb",
        f"--web.listen-address={address}",
    ]

    def query(expression):
        return json.loads(
            get(f"http://{address}/api/v1/query?{urllib.parse.urlencode({'query': expression})}")
        )["data"]["result"]

    with engine.running(command, lambda: engine.is_healthy(f"http://{address}/-/ready")):
        (alert,) = until(
            lambda: query('ALERTS{alertname="LatencyBudgetBroken", alertstate="firing"}')
        )
        assert alert["metric"]["target"] == moody.server
        for panel in json.loads((ROOT / "deploy" / "grafana-dashboard.json").read_text())["panels"]:
            for target in panel["targets"]:
                expression = target["expr"].replace("$target", ".*").replace("$window", "5m")
                until(lambda expression=expression: query(expression))
        rules = (ROOT / "deploy" / "prometheus-rules.yml").read_text()
        assert all(query(name) for name in re.findall(r"tokenpace_\w+", rules))
