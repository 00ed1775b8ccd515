"""A key's dollar limits and its routes."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from gateways import FINISH, Upstream, closing, route, saying, until
from servers import STREAM_HEAD, event
from test_serve_batch import AT_PROVIDER, ended, results, sdk, submit
from test_serve_cluster import in_touch

PRICE = "price = { input = 0, output = 1000 }"  # a cent for each of the scripted replies
ENV = {"WEB_KEY": "the-web-key", "APP_KEY": "the-app-key"}
WEB, APP = ({"Authorization": f"Bearer {key}"} for key in ENV.values())


def keys(settings):
    return f'[keys.app]\nkey_env = "APP_KEY"\n[keys.web]\nkey_env = "WEB_KEY"\n{settings}\n'


def ask(gateway, key=WEB, **more):
    reply = gateway.chat(headers=key, **{"stream": False, "max_tokens": 10} | more)
    return reply.json["error"]["code"] if reply.status != 200 else "ok"


def spent(gateway, key=WEB):
    return round(gateway.metric("tokenpace_tenant_spent_usd", key, tenant="web"), 6)


@pytest.mark.parametrize(("setting", "period"), [("daily", "day"), ("monthly", "month")])
def test_a_key_stops_at_its_limit_and_is_announced_once(serve, upstream, setting, period):
    server, hook = upstream(saying("hi")), upstream(closing(200, {}))
    config = route([server], a=PRICE) + keys(f"max_{setting}_cost = 0.05")
    gateway = serve(f"--webhook http://{hook.address}", config, ENV)
    assert [ask(gateway) for _ in range(6)] == ["ok"] * 5 + ["insufficient_quota"]
    refused = gateway.chat(headers=WEB)
    assert refused.status == 429
    assert f"of its $0.050 for this {period} (UTC)" in refused.json["error"]["message"]
    assert (len(server.seen), spent(gateway), spent(gateway, APP)) == (5, 0.05, 0)
    assert ask(gateway, APP) == "ok"
    assert gateway.send(path="/v1/files", headers=WEB).status != 429

    until(lambda: hook.seen)
    gateway.stop()
    first, last = (json.loads(body) for _, body in hook.seen)
    assert (first["event"], first["tenant"], first["period"]) == ("spend_near_limit", "web", period)
    assert first["limit_usd"] == 0.05
    assert last["event"] == "no_longer_watched"


def test_spend_outlasts_a_restart_and_counts_from_before_the_limit_was_set(serve, upstream):
    target = route([upstream(saying("hi"))], a=PRICE)
    first = serve(config=target + keys(""), env=ENV)
    assert [ask(first), ask(first)] == ["ok", "ok"]
    first.stop()
    second = serve(config=target + keys("max_daily_cost = 0.04"), env=ENV)
    assert ask(second) == "ok"

    beside = serve(env=ENV)
    until(lambda: spent(beside) == 0.03)
    for gateway in (second, beside):
        gateway.process.kill()
    third = serve(env=ENV)
    assert [ask(third), ask(third)] == ["ok", "insufficient_quota"]


def test_open_requests_reserve_what_they_may_cost(serve, upstream):
    gate = threading.Event()
    server = upstream(saying("hi", gate))
    gateway = serve(config=route([server], a=PRICE) + keys("max_daily_cost = 1"), env=ENV)
    link = gateway.begin(headers=WEB, stream=False, max_tokens=1000)
    until(lambda: server.seen)
    assert ask(gateway) == "spend_reserved"
    gate.set()
    assert link.getresponse().status == 200
    link.close()
    until(lambda: spent(gateway) == 0.01)
    assert ask(gateway) == "ok"


def test_a_stream_is_charged_by_its_usage_though_its_client_did_not_ask_for_it(serve, upstream):
    def reasoning(_, body):
        usage = {"choices": [], "usage": {"prompt_tokens": 9, "completion_tokens": 500}}
        counts = f"data: {json.dumps(usage)}\n\n".encode() if b"include_usage" in body else b""
        return STREAM_HEAD + event(content="hi") + FINISH + counts + b"data: [DONE]\n\n"

    config = route([upstream(reasoning)], a=PRICE) + keys("max_daily_cost = 1")
    gateway = serve(config=config, env=ENV)
    reply = gateway.chat(headers=WEB)
    assert (reply.text, b"usage" in reply.body) == ("hi", False)
    assert until(lambda: spent(gateway)) == 0.5


def test_a_client_that_leaves_before_the_usage_is_charged_and_a_failure_is_not(serve, upstream):
    server = upstream(closing(500, {}))
    gateway = serve(config=route([server], a=PRICE) + keys("max_daily_cost = 1"), env=ENV)
    assert gateway.chat(headers=WEB).status == 500
    server.script = [STREAM_HEAD + event(content="one") * 3, Upstream.HANG]
    link = gateway.begin(headers=WEB, max_tokens=3)
    with link.getresponse() as reply:
        reply.read(1)
    link.close()
    assert 0.003 <= until(lambda: spent(gateway)) <= 0.006


def test_64_callers_on_two_replicas_pass_a_limit_by_at_most_two_percent(serve, upstream, redis):
    server = upstream(saying("hi"))
    config = route([server], a=PRICE) + keys("max_daily_cost = 2")
    pair = [serve(f"--cluster {redis.url} --db {n}.db", config, ENV) for n in range(2)]
    in_touch(*pair)

    def call_until_refused(number):
        while ask(pair[number % 2]) != "insufficient_quota":
            pass

    with ThreadPoolExecutor(64) as pool:
        list(pool.map(call_until_refused, range(64)))
    total = len(server.seen) / 100
    print(f"${total} of $2")
    assert 2 <= total <= 2.04

    # A replica with an empty store learns it from Redis.
    for gateway in pair:
        gateway.process.terminate()
        gateway.process.wait(120)
    new = serve(f"--cluster {redis.url} --db new.db", config, ENV)
    assert (spent(new), ask(new)) == (total, "insufficient_quota")


def test_a_key_with_a_limit_cannot_use_what_has_no_price(tokenpace, serve, upstream):
    server = upstream(saying("hi"))
    config = route([server, server], a=PRICE) + keys("max_daily_cost = 1")
    (tokenpace.folder / "tokenpace.toml").write_text(config)
    error = tokenpace("serve --check", env=ENV, status=2).err
    assert "the key web has a dollar limit, so it cannot use b on the route m" in error

    config = route([server], a=PRICE) + '[routes.default]\ntargets = ["a"]\n'
    gateway = serve(config=config + keys("max_daily_cost = 1"), env=ENV)
    assert "web (standard; $1.00 a day)" in tokenpace("serve --check", env=ENV).out
    for path in ("/v1/images/generations", "/v1/batches", "/v1/responses/compact", "/v1/x"):
        reply = gateway.send({"model": "m"}, path, WEB)
        assert (reply.status, reply.json["error"]["code"]) == (403, "price_required")
    later = {"model": "m", "input": "hi", "background": True}
    assert gateway.send(later, "/v1/responses", WEB).status == 403
    assert not server.seen
    assert gateway.send({"model": "m"}, "/v1/images/generations", APP).status == 200


def test_a_batch_waits_at_the_limit_and_cannot_go_to_a_provider(serve, upstream):
    server = upstream(saying("hi"))
    limit = keys("max_daily_cost = 0.03")
    gateway = serve(config=route([server], "batch = {}", a=PRICE) + limit, env=ENV)
    client = sdk(gateway, ENV["WEB_KEY"])
    job = submit(client, 5)
    until(lambda: client.batches.retrieve(job.id).request_counts.completed == 3)
    assert (ask(gateway), len(server.seen)) == ("insufficient_quota", 3)
    gateway.reload(route([server], "batch = {}", a=PRICE) + keys("max_daily_cost = 1"))
    assert ended(client, job).request_counts.completed == 5

    priced = f'{PRICE}\napi_key_env = "APP_KEY"'
    gateway.reload(route([server], AT_PROVIDER, a=priced) + keys("max_daily_cost = 1"))
    [line] = results(client, ended(client, submit(client, 1)).error_file_id)
    assert (line["response"]["status_code"], len(server.seen)) == (403, 5)


def test_a_key_uses_and_sees_only_its_routes(tokenpace, serve, upstream):
    server = upstream(saying("hi"))
    config = route([server]) + '[routes.secret]\ntargets = ["a"]\n'
    gateway = serve(config=config + keys('routes = ["m"]'), env=ENV)
    assert [ask(gateway), ask(gateway, APP, model="secret")] == ["ok", "ok"]
    for path in ("/chat/completions", "/embeddings", "/images/generations", "/messages"):
        reply = gateway.send({"model": "secret", "messages": []}, f"/v1{path}", WEB)
        assert reply.status == 403
        assert "Its routes are m." in reply.json["error"]["message"]
    assert len(server.seen) == 2
    for reply in (gateway.chat("other", WEB), gateway.send(path="/metrics", headers=WEB)):
        assert b'route="secret"' not in reply.body
        assert b", secret" not in reply.body
    assert [each["id"] for each in gateway.send(path="/v1/models", headers=WEB).json["data"]] == [
        "m"
    ]
    gateway.configure(config + keys('routes = ["secrets"]'))
    assert "The nearest is secret" in tokenpace("serve --check", env=ENV, status=2).err
