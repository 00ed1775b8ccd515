"""Every flag of `serve` and `watch` has its effect with no environment variable set, not even HOME.

A test says which flags it covers, and fails unless it really gave them.
"""

import base64
import collections
import http.client
import json
import re
import select
import signal
import ssl
import subprocess
import threading
import time
import urllib.error
import urllib.request
from pathlib import Path

import pytest
from call_servers import posted_to, tone, wav
from gateways import DONE, Upstream, closing, read, route, said, saying, until
from made_up_traces import request, span, trace
from servers import STREAM_HEAD, answering, event, response
from voice_server import VoiceServer

from scripts import engine
from scripts.harness import self_signed, simulator
from scripts.redis_server import Redis

COVERED = collections.defaultdict(set)
# 127.0.0.1 in a spelling that is not taken for loopback, so that no test opens a port to others.
ELSEWHERE = "0x7f000001:0"
BASIC = "Basic " + base64.b64encode(b"anyone:made-up-key").decode()
PRICES = json.dumps({"m": {"input_cost_per_token": 1e-6, "output_cost_per_token": 2e-6}})


def covers(commands, flags):
    for command in commands.split():
        COVERED[command] |= set(flags.split())
    cases = [(command, flags) for command in commands.split()]
    return pytest.mark.parametrize("command", cases, ids=commands.split(), indirect=True)


class Command:
    def __init__(self, name, tokenpace, serve):
        self.name, self.tokenpace, self.gateway = name, tokenpace, serve

    def serve(self, words, **options):
        return self.gateway(f"--db runs.db {words}", **options)

    def watch(self, words, *more, **options):
        usual = {"--listen": ":0", "--every": "20ms", "--output-tokens": "2"}
        rest = " ".join(f"{flag} {value}" for flag, value in usual.items() if flag not in words)
        return self.tokenpace.start(f"watch --db runs.db {rest} {words}", *more, **options)

    def records(self):
        lines = self.tokenpace("runs export last --db runs.db").out.splitlines()
        return [json.loads(line) for line in lines]

    def stop(self, gateway):
        gateway.process.terminate()
        assert gateway.process.wait(120) == 0
        return self.records()

    def probes(self, words, status=0, **options):
        self.tokenpace.finish(self.watch(words, **options), status)
        return self.records()

    def call(self, words, status=0, **options):
        """The record of one request that the command makes."""
        if self.name == "watch":
            return self.probes(f"{words} --requests 1", status, **options)[-1]
        gateway = self.serve(words, **options)
        gateway.chat(max_tokens=2, stream=False)
        return self.stop(gateway)[-1]


@pytest.fixture
def command(request, tokenpace, serve):
    name, flags = request.param
    del tokenpace.env["HOME"], tokenpace.env["TOKENPACE_DB"]
    assert all(name.endswith("SAN_OPTIONS") or name == "LD_LIBRARY_PATH" for name in tokenpace.env)
    yield Command(name, tokenpace, serve)
    given = {word for each in tokenpace.started if each.args[1] == name for word in each.args}
    assert set(flags.split()) <= given or not given


@pytest.fixture
def model():
    """A server of the model "m", which notes each call's head and body."""
    seen = []

    def chat(head, request):
        seen.append((head.lower(), request))
        return saying("hi")(head, json.dumps(request))[0]

    with answering(chat, [{"id": "m"}]) as address:
        yield address, seen


def status_of(url, **headers):
    try:
        with engine.DIRECT.open(urllib.request.Request(url, headers=headers)) as reply:
            return reply.status
    except urllib.error.HTTPError as error:
        return error.code


def local(url):
    return "http://127.0.0.1:" + url.strip().rpartition(":")[2]


@pytest.mark.parametrize("name", ["serve", "watch"])
def test_every_flag_in_the_help_is_covered(tokenpace, name):
    listed = re.findall(r"^  (--[\w-]+)", tokenpace(f"{name} --help").out, re.MULTILINE)
    assert set(listed) == COVERED[name]


@covers(
    "serve watch", "--model --reasoning --header --extra-body --api-key-env --region --tag --db"
)
def test_what_is_sent_and_how_it_is_labelled(command, model):
    address, seen = model
    record = command.call(
        f'{address} --model big --reasoning low --header X-Team:a --extra-body {{"top_k":7}} '
        "--api-key-env MY_KEY --region eu --tag build=7",
        env={"MY_KEY": "made-up-key"},
    )
    head, body = seen[-1]
    assert (body["model"], body["reasoning_effort"], body["top_k"]) == ("big", "low", 7)
    assert {"x-team: a", "authorization: bearer made-up-key"} <= set(head.split("\r\n"))
    assert (record["region"], record["tags"]) == ("eu", {"build": "7"})


@covers("serve watch", "--api")
def test_the_api(command, upstream):
    server = upstream(closing(400, {}))
    command.call(f"{server.address} --model m --api anthropic", status=4)
    assert server.seen[-1][0].startswith("POST /v1/messages ")


@covers("serve watch", "--config --budget --listen")
def test_a_named_target_a_budget_and_an_address(command, model):
    (command.tokenpace.folder / "my.toml").write_text(f'[targets.mine]\nurl = "{model[0]}"\n')
    words = "mine --config my.toml --budget ttft=1m"
    record = command.call(words)
    assert (record["target"], record["conditions"]["budget"]) == ("mine", "ttft=1m")
    address = f"127.0.0.1:{engine.free_port()}"
    process = command.tokenpace.start(f"{command.name} {words} --db runs.db --listen {address}")
    assert process.stdout.readline() == f"http://{address}\n"
    assert status_of(f"http://{address}/healthz") == 200


@covers("serve watch", "--ca-file --insecure --http")
def test_tls_to_the_target(command, tmp_path):
    certificate, key = self_signed(tmp_path, "IP:127.0.0.1")
    with simulator("--model", "m", "--tls-cert", certificate, "--tls-key", key) as url:
        assert "bad certificate" in command.call(url, status=4)["error"]
        assert command.call(f"{url} --ca-file {certificate} --http 1.1")["status"] == "ok"
        assert command.call(f"{url} --insecure --tag a=1")["status"] == "ok"
        assert "HTTP/2" in command.call(f"{url} --insecure --http 2 --tag a=2", status=4)["error"]


@covers("serve watch", "--price --prices")
def test_prices(command, tmp_path):
    (tmp_path / "prices.json").write_text(PRICES)
    with simulator("--base-delay", "1ms", "--model", "m") as url:
        for index, words in enumerate(["--price input=1,output=2", "--prices prices.json"]):
            record = command.call(f"{url} --model m {words} --tag way={index}")
            cost = (record["input_tokens"] + 2 * record["output_tokens"]) / 1e6
            assert record["cost_usd"] == pytest.approx(cost)


@covers("serve watch", "--no-keys --allow-host")
def test_beyond_loopback_takes_a_key_or_consent(command, model):
    tokenpace = command.tokenpace
    words = f"{command.name} {model[0]} --db runs.db --listen {ELSEWHERE}"
    assert "--no-keys" in tokenpace(words, status=2).err
    process = tokenpace.start(f"{words} --no-keys --allow-host Llm.example.com")
    url = local(process.stdout.readline()) + "/metrics"
    hosts = ["llm.example.com", "watch.internal", "10.1.2.3:80", "other.example.com"]
    assert [status_of(url, Host=host) for host in hosts] == [200, 200, 200, 403]


@covers("watch", "--config")
def test_a_key_opens_the_page_of_a_watch(command, model):
    (command.tokenpace.folder / "my.toml").write_text('[keys.ops]\nkey_env = "OPS"\n')
    words = f"{model[0]} --config my.toml"
    assert command.call(words)["status"] == "ok", "on loopback, its variable is not needed"
    process = command.watch(f"{words} --listen {ELSEWHERE}", env={"OPS": "made-up-key"})
    url = local(process.stdout.readline())
    for path in ("/", "/data.json", "/metrics"):
        given = ["", "Bearer made-up-ke", "Bearer made-up-key", "Basic OmFueQ==", BASIC]
        statuses = [status_of(url + path, Authorization=each) for each in given]
        assert statuses == [401, 401, 200, 401, 200]
    assert status_of(f"{url}/healthz") == 200


@covers("serve watch", "--retention")
def test_old_records_are_pruned(command, model):
    if command.name == "serve":
        command.serve(f"{model[0]} --retention 1s").chat()
    else:
        url = command.watch(f"{model[0]} --retention 1s --every 1h").stdout.readline().strip()
        until(lambda: b'"status":"ok"' in engine.DIRECT.open(f"{url}/data.json").read())

    def stored():
        runs = command.tokenpace("runs --json --db runs.db").json["runs"]
        return sum(run["requests"] for run in runs)

    until(lambda: command.tokenpace("runs --json --db runs.db").json["runs"])
    until(lambda: stored() == 0)


@covers("serve", "--check")
def test_a_check_serves_nothing(command, model):
    assert "is valid" in command.tokenpace(f"serve {model[0]} --db runs.db --check").out
    assert not (command.tokenpace.folder / "runs.db").exists()


@covers("serve", "--otlp --log")
def test_traces_and_the_log(command, model, upstream):
    collector = upstream(closing(200, {}))
    gateway = command.serve(f"{model[0]} --otlp http://{collector.address} --log requests")
    gateway.chat()
    command.stop(gateway)
    assert collector.seen[0][0].startswith("POST /v1/traces ")
    assert [line["status"] for line in gateway.logged("request")] == ["ok"]


@covers("serve", "--webhook")
def test_an_ejection_reaches_the_webhook(command, upstream):
    hook, server = upstream(closing(200, {})), upstream(closing(500, {}))
    gateway = command.serve(f"{server.address} --webhook http://{hook.address}")
    for _ in range(6):
        gateway.chat()
    until(lambda: any(json.loads(body)["event"] == "target_ejected" for _, body in hook.seen))


@covers("serve", "--attribute")
def test_an_attribute_of_a_span_is_kept(command, model):
    gateway = command.serve(f"{model[0]} --attribute app.plan")
    spans = trace(0, span("answer", 0, 900, attributes={"app.plan": "free"}))
    reply = gateway.send(request(spans), "/v1/traces", {"Content-Type": "application/json"})
    assert reply.status == 200
    assert "app.plan=free" in command.stop(gateway)[0]["request_tags"]


@covers("serve", "--threads")
def test_threads(command, model):
    def threads_with(count):
        process = command.serve(f"{model[0]} --threads {count}").process
        tasks = Path(f"/proc/{process.pid}/task")
        return len(list(tasks.iterdir())) if tasks.exists() else pytest.skip("this needs Linux")

    assert threads_with(9) >= threads_with(1) + 6


@covers("serve", "--drain-timeout")
def test_a_drain_is_cut_short(command, upstream):
    server = upstream([STREAM_HEAD + event(content="hi"), Upstream.HANG])
    gateway = command.serve(f"{server.address} --drain-timeout 100ms")
    reply = gateway.begin().getresponse()
    assert command.stop(gateway)[0]["error"] == "the gateway was shut down"
    assert b"shutting_down" in reply.read()


@covers("serve", "--tls-cert --tls-key")
def test_https(command, model, tmp_path):
    certificate, key = self_signed(tmp_path, "IP:127.0.0.1")
    gateway = command.serve(f"{model[0]} --tls-cert {certificate} --tls-key {key}")
    context = ssl.create_default_context(cafile=certificate)
    link = http.client.HTTPSConnection("127.0.0.1", gateway.port, context=context)
    link.request("GET", "/healthz")
    assert read(link).status == 200


@covers("serve", "--max-body --max-connections --client-timeout")
def test_limits_on_clients(command, model, upstream):
    gateway = command.serve(f"{model[0]} --max-body 200 --client-timeout 500ms")
    assert gateway.ask("x" * 200).status == 413
    began = time.monotonic()
    assert gateway.raw(b"POST /v1/chat/completions HTTP/1.1\r\n").split()[1] == b"408"
    assert time.monotonic() - began < 29, "the default is 30 s"
    gate = threading.Event()
    server = upstream([gate, STREAM_HEAD + event(content="hi") + DONE])
    gateway = command.serve(f"{server.address} --max-connections 1")
    first = gateway.begin()
    until(lambda: server.seen)
    assert gateway.chat().status == 503
    gate.set()
    assert read(first).status == 200


@covers("serve", "--max-buffered")
def test_the_memory_for_bodies(command, upstream):
    gate = threading.Event()
    server = upstream(saying("hi", gate))
    gateway = command.serve(f"{server.address} --max-body 1000000 --max-buffered 4000000")
    links = [gateway.begin(messages=[said("user", "x" * 900_000)]) for _ in range(6)]
    until(lambda: select.select([link.sock for link in links], [], [], 0)[0])
    gate.set()
    assert {read(link).status for link in links} == {200, 503}


@covers("serve", "--rpm --tpm")
def test_a_quota_holds_requests_back(command, upstream):
    for words in ("--rpm 1", "--tpm 1100"):
        server = upstream(saying("hi"))
        gateway = command.serve(f"{server.address} {words}")
        fields = {"messages": [said("user", "word " * 800)], "max_tokens": 10, "stream": False}
        assert gateway.chat(**fields).status == 200
        waiting = gateway.begin(**fields)
        until(lambda gateway=gateway: gateway.metric("tokenpace_queued") == 1)
        assert len(server.seen) == 1
        waiting.close()


@covers("serve", "--cluster --cluster-ca-file")
def test_a_cluster(command, model, required, tmp_path):
    required(Redis.find(), "redis-server")
    certificate, key = self_signed(tmp_path)
    flags = ["--tls-cert-file", certificate, "--tls-key-file", key, "--tls-auth-clients", "no"]
    with Redis(*flags, tls=True) as redis:
        words = f"--cluster {redis.url} --cluster-ca-file {certificate}"
        gateway = command.serve(words, config=route([model[0]]))
        until(lambda: gateway.metric("tokenpace_cluster_up") == 1)


@covers("watch", "--every --requests --name --duration --connections")
def test_the_schedule_and_its_end(command, fast):
    first = command.probes(f"{fast} --name mine --every 30ms --requests 2")
    assert [(each["conditions"]["every_ms"], each["connection"]) for each in first] == [
        (30, "reused")
    ] * 2
    later = command.probes(f"{fast} --name mine --connections cold --requests 1")
    assert [(each["run"], each["connection"]) for each in later[2:]] == [(first[0]["run"], "new")]
    assert command.watch(f"{fast} --every 1h --duration 300ms").wait(120) in (0, 4)


@covers("watch", "--input-tokens --output-tokens --reasoning-allowance --no-stream --seed")
def test_the_shape_of_a_probe(command, model):
    address, seen = model
    command.call(
        f"{address} --input-tokens 60 --output-tokens 5 --reasoning-allowance 30 --no-stream"
    )
    body = seen[-1][1]
    assert (body.get("max_tokens") or body["max_completion_tokens"]) == 35
    assert not body.get("stream")
    assert command.records()[0]["asked_input_tokens"] == 60

    def lengths(seed, name):
        words = f"{address} --input-tokens 50..900 --seed {seed} --name {name} --requests 3"
        return [each["asked_input_tokens"] for each in command.probes(words)]

    assert lengths(1, "a") == lengths(1, "b") != lengths(2, "c")


@covers("watch", "--cache --cache-share")
def test_a_warm_cache(command, fast):
    record = command.call(f"{fast} --cache warm --cache-share 60% --input-tokens 2000")
    assert record["cached_tokens"] / record["input_tokens"] == pytest.approx(0.6, abs=0.05)


@covers("watch", "--prompts --prompt-column --encoding")
def test_the_users_prompts(command, model):
    (command.tokenpace.folder / "p.csv").write_text("left,right\nno,привет\n", "koi8-r")
    command.call(f"{model[0]} --prompts p.csv --prompt-column right --encoding koi8-r")
    assert model[1][-1][1]["messages"][-1]["content"].endswith("привет")


@covers("watch", "--timeout")
def test_a_timeout(command, upstream):
    server = upstream(lambda head, _: [Upstream.HANG] if "POST" in head else closing(404, {}))
    record = command.call(f"{server.address} --model m --timeout 200ms", status=4)
    assert record["error"] == "no token within 200 ms"


@covers("watch", "--webhook --shift")
def test_a_shift_reaches_the_webhook(command, upstream):
    delay, asked = [0], []

    def chat(head, request):
        time.sleep(delay[0])
        asked.append(request["model"])
        return saying("hi")(head, json.dumps(request))[0]

    hook, deaf = upstream(closing(200, {})), upstream(closing(200, {}))
    with answering(chat, [{"id": "m"}]) as address:
        watches = [
            command.watch(
                f"{address} --model {name} {words} --every 5ms", stderr=subprocess.DEVNULL
            )
            for name, words in [
                ("a", f"--shift 50% --webhook http://{hook.address}"),
                ("b", f"--shift 100000% --webhook http://{deaf.address}"),
            ]
        ]
        until(lambda: min(map(asked.count, "ab")) > 40)
        delay[0] = 0.08
        until(lambda: hook.seen)
        for process in watches:
            process.send_signal(signal.SIGINT)
            process.wait(120)
    assert (json.loads(hook.seen[0][1])["event"], deaf.seen) == ("latency_shifted", [])


@covers("watch", "--audio --voice --sample-rate --images --image-size --batch-size --dimensions")
def test_other_kinds_of_call(command):
    def probe(words):
        command.tokenpace(f"watch --db runs.db --listen :0 --every 20ms --requests 1 {words}")
        return command.records()[-1]

    (command.tokenpace.folder / "a.wav").write_bytes(wav(tone(200)))
    assert probe("sim/stt --audio a.wav")["input_audio_ms"] == 200
    assert probe("sim/embed --batch-size 3")["batch_size"] == 3
    images = "--images 1 --image-size 448x448 --input-tokens 44 --output-tokens 1"
    assert probe(f"sim/fast {images}")["input_tokens"] == pytest.approx(300, abs=1)
    with posted_to(lambda *_: response(200, tone(100))) as (address, seen):
        record = probe(f"{address}/v1/audio/speech --voice v --sample-rate 8000")
        assert (seen[-1][1]["voice"], record["output_audio_ms"]) == ("v", pytest.approx(200))
        (command.tokenpace.folder / "tokenpace.toml").write_text(
            f'[targets.db]\nurl = "{address}"\napi = "http"\nbody = "{{embedding}}"\n'
        )
        probe("db --dimensions 5")
    assert len(seen[-1][1]) == 5


@covers("watch", "--turn-detection --turn-silence --system")
def test_a_realtime_sessions_settings(command):
    (command.tokenpace.folder / "a.wav").write_bytes(wav(tone(200)))
    watch = "watch --db runs.db --listen :0 --every 20ms --requests 1 --audio a.wav"
    with VoiceServer() as server:
        command.tokenpace(f"{watch} {server.target} --turn-silence 240ms --system Hush")
        assert all(word in json.dumps(server.sessions[-1].setup) for word in ("240", "Hush"))
        command.tokenpace(f"{watch} {server.target} --turn-detection manual")
        assert '"turn_detection": null' in json.dumps(server.sessions[-1].setup)


@covers("watch", "--max-cost --max-daily-cost --yes")
def test_spend(command, fast):
    tokenpace, priced = command.tokenpace, f"{fast} --price input=1000,output=1000"
    assert "--max-cost" in tokenpace.finish(command.watch(f"{priced} --max-cost 3"), 0).err
    assert 0 < sum(each["cost_usd"] for each in command.records()) <= 3
    refused = tokenpace.finish(command.watch(f"{priced} --max-daily-cost 0.01 --name b"), 2)
    assert "does not cover one probe" in refused.err
    (tokenpace.folder / "tokenpace.toml").write_text(
        f'[targets.paid]\nprovider = "openai"\nurl = "{fast}"\nmodel = "sim/fast"\n'
    )
    env = {"OPENAI_API_KEY": "made-up-key"}
    assert "--yes" in tokenpace.finish(command.watch("paid", env=env), 2).err
    assert command.call("paid --yes", env=env)["status"] == "ok"
