"""What the gateway's page and metrics show to each key."""

import json
import re
import shutil
import subprocess
import urllib.parse
from pathlib import Path

import pytest
from gateways import closing, route, saying, until
from test_serve_batch import AT_PROVIDER, Provider, ended, sdk, submit

from scripts import engine

DEPLOY = Path(__file__).parents[2] / "deploy"
NAMES = ("alice", "bob", "ops")
ENV = {name.upper(): f"key-of-{name}-0123456789" for name in NAMES}
KEYS = "".join(f'[keys.{name}]\nkey_env = "{name.upper()}"\n' for name in NAMES) + "admin = true\n"
ALICE, BOB, OPS = ({"Authorization": f"Bearer {key}"} for key in ENV.values())


def page_with(gateway, key, requests):
    def stored():
        page = gateway.send(path="/data.json", headers=key).json
        return sum(result["requests"] for result in page["summary"]["results"]) == requests and page

    return until(stored)


def any_model(server, settings=""):
    return (
        f'[targets.a]\nurl = "{server.address}"\n'
        f'[routes.default]\ntargets = ["a"]\nbudget = "ttft=60s"\n{settings}\n{KEYS}'
    )


def test_a_key_sees_its_own_traffic_and_an_admin_sees_all(serve, upstream):
    def script(head, body):
        return closing(404, {}) if b"bobs-missing" in body else saying("hi")(head, body)

    more = '[routes.bobs-route]\ntargets = ["a"]\n'
    gateway = serve(
        "--tag for=bobs-team", config=any_model(upstream(script), "cache = {}") + more, env=ENV
    )
    bobs = {
        **BOB,
        "x-tokenpace-spans": "bobs-span;dur=5",
        "x-tokenpace-budget": "ttft=54321ms",
        "traceparent": f"00-{'b0b0' * 8}-b7ad6b7169203331-01",
    }
    for model in ("bobs-model", "bobs-missing", "bobs-route"):
        gateway.chat(model, bobs)
    alices = {**ALICE, "x-tokenpace-spans": "alices-span;dur=5"}
    assert [gateway.chat("alices-model", alices).status for _ in range(2)] == [200, 200]

    everyones, own = page_with(gateway, OPS, 5), page_with(gateway, ALICE, 2)
    texts = {
        name: "".join(
            gateway.send(path=path, headers=key).body.decode()
            for path in ("/", "/data.json", "/metrics")
        )
        for name, key in (("alice", ALICE), ("ops", OPS))
    }
    of_bob = ["bobs-model", "bobs-missing", "bobs-route", "bobs-span", "bobs-team", "b0b0b0b0"]
    shared = [
        "queued",
        "in_flight",
        "target_ejected",
        "passed_through",
        "turned_away",
        "cache_bytes",
    ]
    for word in [*of_bob, "54321ms", *(f"tokenpace_{name}" for name in shared)]:
        assert (word in texts["ops"], word in texts["alice"]) == (True, False), word
    assert all("alices-span" in text and "alices-model" in text for text in texts.values())

    (tile,) = own["live"]["selection"]["routes"]
    assert [tile[name] for name in ("requests", "met", "failed")] == [2, 2, 0]
    assert (own["live"]["routes"], own["live"]["targets"], own["commands"]) == ([], [], [])
    # The run's ids would tell how many requests the others have sent.
    assert [task["task"] for task in own["summary"]["tasks"]] == [1, 0]
    assert [task["task"] for task in everyones["summary"]["tasks"]] == [4, 3, 0]
    assert [gateway.metric("tokenpace_requests_total", key) for key in (ALICE, BOB, OPS)] == [
        2,
        3,
        5,
    ]


def test_a_keys_figures_are_an_admins_where_all_the_traffic_is_its_own(serve, upstream):
    gateway = serve(config=any_model(upstream()), env=ENV)
    for _ in range(70):
        gateway.chat(headers=ALICE)
    own, everyones = page_with(gateway, ALICE, 70), page_with(gateway, OPS, 70)
    for part in ("headline", "summary", "views", "warnings"):
        assert own[part] == everyones[part]
    assert page_with(gateway, BOB, 0)["headline"]["word"] == "READY"


def test_a_key_that_stops_being_an_admin_sees_only_its_own_at_once(serve, upstream):
    config = any_model(upstream())
    gateway = serve(config=config, env=ENV)
    for key in (ALICE, ALICE, OPS):
        gateway.chat(headers=key)
    page_with(gateway, OPS, 3)
    gateway.reload(config.replace("admin = true", ""))
    assert (
        gateway.send(path="/data.json", headers=OPS).json["live"]["selection"]["all"]["requests"]
        == 1
    )
    assert gateway.metric("tokenpace_requests_total", OPS) == 1


def test_one_keys_odd_names_crowd_out_nothing_of_anothers(tokenpace, serve, upstream):
    gateway = serve(config=any_model(upstream()), env=ENV)
    gateway.chat(headers={**ALICE, "x-tokenpace-spans": "alices-span;dur=5"})
    for index in range(210):
        odd = {
            "x-tokenpace-tags": ",".join(f"tag{index}-{each}=1" for each in range(5)),
            "x-tokenpace-spans": "bobs-span;dur=5",
        }
        gateway.chat(f"odd-{index}", {**BOB, **odd})
    late = {"x-tokenpace-budget": "ttft=0.001ms", "x-tokenpace-tags": "team=search"}
    gateway.chat("mine", {**ALICE, **late})

    for key, requests in ((ALICE, 2), (OPS, 212)):
        assert gateway.metric("tokenpace_budget_requests_total", key, outcome="missed") == 1
        summary = page_with(gateway, key, requests)["summary"]
        assert "alices-span" in json.dumps(summary["tasks"])
        assert [r["clauses"][0]["misses"] for r in summary["results"]] == [1, 0]
    gateway.stop()
    report = tokenpace("report last --json").json
    (mine,) = (r for r in report["results"] if r["conditions"]["model"] == "mine")
    assert mine["clauses"][0]["misses"] == 1
    assert "alices-span" in json.dumps(report["tasks"])
    (tagged,) = tokenpace("report last --where team=search --json").json["results"]
    assert tagged["requests"] == 1


def test_a_providers_batch_counts_for_the_key_that_made_it(serve, upstream):
    gateway = serve(config=route([upstream(Provider())], AT_PROVIDER) + KEYS, env=ENV)
    client = sdk(gateway, ENV["ALICE"])
    ended(client, submit(client, 2))
    until(lambda: gateway.metric("tokenpace_applied_total", OPS, technique="batch"))
    assert [gateway.metric("tokenpace_applied_total", key) for key in (ALICE, BOB)] == [1, 0]


def test_unused_routes_and_targets_have_no_series(serve, upstream):
    server = upstream()
    unused = "".join(
        f'[targets.unused{i}]\nurl = "{server.address}"\n'
        f'[routes.unused{i}]\ntargets = ["unused{i}"]\nbudget = "chat"\ncache = {{}}\n'
        for i in range(5)
    )
    gateway = serve(config=route([server]) + unused)
    gateway.chat()
    text = gateway.send(path="/metrics").body.decode()
    assert "unused" not in text
    assert 'tokenpace_queued{route="m"} 0' in text
    assert 'tokenpace_in_flight{target="a"} 0' in text


@pytest.mark.slow
def test_prometheus_scrapes_every_key_with_the_files_in_deploy(
    tokenpace, serve, upstream, required
):
    prometheus, promtool = (
        str(required(engine.find_program(name, "prometheus"), name))
        for name in ("prometheus", "promtool")
    )
    config = (DEPLOY / "tokenpace.toml").read_text()
    gateway = serve(
        config=config.replace("http://127.0.0.1:8000", upstream().address),
        env={"APP_KEY": ENV["ALICE"], "ADMIN_KEY": ENV["OPS"]},
    )
    gateway.chat(headers=ALICE)
    for key in (ALICE, OPS):
        text = gateway.send(path="/metrics", headers=key).body
        subprocess.run([promtool, "check", "metrics"], input=text, check=True)
    cases = Path(__file__).with_name("prometheus-gateway-rules-test.yml")
    subprocess.run([promtool, "test", "rules", cases], check=True)

    folder = tokenpace.folder
    scrape = (DEPLOY / "prometheus-gateway.yml").read_text().replace("30s", "1s")
    (folder / "prometheus.yml").write_text(scrape.replace(":4000", f":{gateway.port}"))
    (folder / "tokenpace-admin.key").write_text(ENV["OPS"] + "\n")
    shutil.copy(DEPLOY / "prometheus-gateway-rules.yml", folder)
    address = f"127.0.0.1:{engine.free_port()}"
    command = [
        prometheus,
        f"--config.file={folder}/prometheus.yml",
        f"--storage.tsdb.path={folder}/tsdb",
        f"--web.listen-address={address}",
    ]

    def query(expression):
        url = f"http://{address}/api/v1/query?{urllib.parse.urlencode({'query': expression})}"
        return json.load(engine.DIRECT.open(url))["data"]["result"]

    with engine.running(command, lambda: engine.is_healthy(f"http://{address}/-/ready")):
        assert until(lambda: query("sum(tokenpace_requests_total)"))[0]["value"][1] == "1"
        rules = (DEPLOY / "prometheus-gateway-rules.yml").read_text()
        for name in set(re.findall(r"tokenpace[_:][\w:]+", rules)):
            until(lambda name=name: query(name))
