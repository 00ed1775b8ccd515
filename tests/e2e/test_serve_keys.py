"""What a key owns, which paths it may use, and that its limits hold on all of them."""

import anthropic
import openai
import pytest
from gateways import closing, route, until
from provider import Provider, form

from scripts.engine import free_port

KEYS = """
[keys.ops]
key_env = "OPS_KEY"
admin = true
[keys.web]
key_env = "WEB_KEY"
"""
ENV = {"OPS_KEY": "the-ops-key", "WEB_KEY": "the-web-key", "UP_KEY": "the-provider-key"}
OPS, WEB = ({"Authorization": f"Bearer the-{name}-key"} for name in ("ops", "web"))
OWN_KEY = 'api_key_env = "UP_KEY"'


def respond(gateway, headers=WEB, **fields):
    return gateway.send({"model": "m", "input": "hi", **fields}, "/v1/responses", headers)


def test_other_paths_need_an_admin_where_the_targets_own_key_is_used(serve, upstream):
    server = upstream(Provider())
    gateway = serve(config=route([server], a=OWN_KEY) + KEYS, env=ENV)
    refused = gateway.send(path="/v1/usage", headers=WEB)
    assert (refused.status, server.seen) == (403, [])
    assert "admin = true" in refused.json["error"]["message"]
    assert gateway.send(path="/v1/usage", headers=OPS).status == 200

    gateway.reload(route([server]) + KEYS)
    assert gateway.send(path="/props", headers=WEB).status == 200
    assert gateway.send(path="/slots", headers=WEB).status == 403


def test_what_was_made_elsewhere_is_for_admins_and_for_keys_that_it_is_shared_with(serve, upstream):
    provider = Provider()
    old = provider.keep("files", "file-", "a handbook")["id"]
    config = route([upstream(provider)], a=OWN_KEY) + KEYS
    gateway = serve(config=config, env=ENV)
    store = gateway.send({"file_ids": [old]}, "/v1/vector_stores", OPS).json["id"]
    search = [{"type": "file_search", "vector_store_ids": [store]}]
    assert gateway.send(path=f"/v1/files/{old}", headers=WEB).status == 404
    assert respond(gateway, tools=search).status == 404

    gateway.reload(config + f'shared_ids = ["{old}", "{store}"]')
    assert gateway.send(path=f"/v1/files/{old}", headers=WEB).status == 200
    assert gateway.send(path=f"/v1/files/{old}", headers=WEB, method="DELETE").status == 404
    made = respond(gateway, tools=search).json["id"]
    assert gateway.send(path=f"/v1/responses/{made}", headers=OPS).status == 404


def test_a_reply_that_repeats_an_id_does_not_make_it_the_callers(serve, upstream):
    server = upstream(closing(200, {"id": "resp_old", "status": "completed", "output": []}))
    gateway = serve(config=route([server]) + KEYS, env=ENV)
    assert respond(gateway, request_id="resp_old").status == 200
    assert gateway.send(path="/v1/responses/resp_old", headers=WEB).status == 404

    server.script = closing(200, {"id": "file-1"})
    body, headers = form(file="x")
    assert gateway.send(body, "/v1/files", WEB | headers).status == 200
    server.script = closing(200, {"output_file_id": "file-old"})
    assert gateway.send(path="/v1/files/file-1/content/", headers=WEB).status == 200
    assert gateway.send(path="/v1/files/file-old", headers=WEB).status == 404


def test_the_sdk_pages_through_its_own_files_alone(serve, upstream):
    gateway = serve(config=route([upstream(Provider())], a=OWN_KEY) + KEYS, env=ENV)
    web, ops = (
        openai.OpenAI(base_url=f"{gateway.url}/v1", api_key=ENV[name], max_retries=0)
        for name in ("WEB_KEY", "OPS_KEY")
    )
    mine = []
    for _ in range(5):
        mine.append(web.files.create(file=b"x", purpose="user_data").id)
        for _ in range(4):
            ops.files.create(file=b"y", purpose="user_data")
    assert [file.id for file in web.files.list(limit=2)] == mine[::-1]


@pytest.mark.parametrize("keys", ["", KEYS], ids=["no keys", "keys"])
def test_a_crash_loses_neither_the_owner_nor_the_target(serve, upstream, keys):
    first, second = upstream(closing(500, {})), upstream(Provider())
    gateway = serve(config=route([first, second]) + keys, env=ENV)
    made = [respond(gateway).json["id"] for _ in range(5)]
    gateway.process.kill()
    gateway.process.wait()

    first.script = Provider()
    gateway = serve(env=ENV)
    for name in made:
        assert respond(gateway, previous_response_id=name).target == "b"
        assert respond(gateway, OPS, previous_response_id=name).status == (404 if keys else 200)


def test_replicas_with_empty_disks_know_every_id_at_once(serve, redis, upstream):
    config = route([upstream(closing(500, {})), upstream(Provider())]) + KEYS
    pair = [serve(f"--cluster {redis.url} --db {name}.db", config, ENV) for name in "ab"]
    latest = respond(pair[0]).json["id"]
    for turn in range(1, 20):
        reply = until(lambda: accepted(respond(pair[turn % 2], previous_response_id=latest)))  # noqa: B023
        latest = reply.json["id"]
    for each in pair:
        each.process.terminate()
        each.process.wait()

    late = serve(f"--cluster {redis.url} --db c.db", env=ENV)
    assert respond(late, previous_response_id=latest).status == 200
    assert respond(late, OPS, previous_response_id=latest).status == 404


def accepted(reply):
    return reply.status == 200 and reply


def test_redis_is_given_the_ids_that_it_lacks(serve, redis, upstream):
    alone = serve("--db a.db", route([upstream(Provider())]) + KEYS, ENV)
    made = respond(alone).json["id"]
    other = serve(f"--cluster {redis.url} --db b.db", env=ENV)
    serve(f"--cluster {redis.url} --db a.db", env=ENV)
    assert until(lambda: accepted(respond(other, previous_response_id=made)))


def test_tokens_count_on_paths_that_are_passed_through(serve, upstream):
    server = upstream(closing(200, {"prompt_eval_count": 10, "eval_count": 5_000}))
    gateway = serve(config=route([server]) + KEYS + "tpm = 1000", env=ENV)
    short = {"model": "m", "prompt": "hi"}
    assert [gateway.send(short, "/api/generate", WEB).status for _ in range(2)] == [200, 429]

    server.script = closing(200, {})
    gateway = serve(env=ENV)
    long = {"model": "m", "prompt": "word " * 4_000}
    assert [gateway.send(long, "/api/generate", WEB).status for _ in range(2)] == [200, 429]


def test_reads_count_as_requests_and_a_targets_cap_holds_for_any_model_call(serve, upstream):
    server = upstream([upstream().HANG])
    config = route([server], "max_queue = 1", a="max_concurrency = 1") + KEYS + "rpm = 1"
    gateway = serve(config=config, env=ENV)
    links = [gateway.open({"model": "m"}, "/api/chat", OPS) for _ in range(2)]
    until(lambda: gateway.metric("tokenpace_queued", OPS) == 1 and server.seen)
    assert len(server.seen) == 1
    server.script = closing(200, {})
    for link in links:
        link.close()
    until(lambda: gateway.metric("tokenpace_in_flight", OPS) == 0)
    assert [gateway.send(path="/api/version", headers=WEB).status for _ in range(2)] == [200, 429]


def test_an_upload_goes_to_the_route_that_its_form_names(serve, upstream):
    chat, speech = upstream(), upstream(closing(200, {"text": "hello"}))
    config = (
        f'[targets.w]\nurl = "{speech.address}"\nmodel = "whisper"\n[routes.stt]\ntargets = ["w"]'
    )
    gateway = serve(chat.address, config)
    body, headers = form(file="RIFF", model="stt")
    assert gateway.send(body, "/v1/audio/transcriptions", headers).json == {"text": "hello"}
    assert (chat.seen, speech.seen[0][1]) == ([], form(file="RIFF", model="whisper")[0])


def test_what_a_providers_batch_makes_belongs_to_its_key(serve, upstream):
    replies = {
        "POST /v1/batches": {"id": "batch_1"},
        "GET /v1/batches/batch_1": {"id": "batch_1", "output_file_id": "file-out"},
        "GET /v1/files/file-out/content": {"response": {"body": {"id": "resp_1"}}},
        "GET /v1/responses/resp_1/input_items": {"data": [{"id": "msg_1"}, {"id": "file-old"}]},
    }
    server = upstream(lambda head, _: closing(200, replies.get(head.split(" HTTP")[0], {})))
    gateway = serve(config=route([server], a=OWN_KEY) + KEYS, env=ENV)
    for method, path in map(str.split, replies):
        assert gateway.send(b"", path, WEB | {"OpenAI-Project": "other"}, method).status == 200
    assert server.header("openai-project") is None
    assert gateway.send({"input": [{"id": "msg_1"}]}, "/v1/responses/compact", WEB).status == 200
    assert gateway.send(path="/v1/files/file-old", headers=WEB).status == 404
    assert gateway.send(path="/v1/responses/resp_1", headers=OPS).status == 404


def test_anthropics_sdk_fetches_results_and_lists_files_through_the_gateway(serve, upstream):
    elsewhere = upstream()
    url = f"http://{elsewhere.address}/v1/messages/batches/msgbatch_1/results"
    made = {"id": "msgbatch_1", "results_url": url}
    replies = {"/results": {"custom_id": "a"}, "GET /v1/files": {"data": [{"id": "file_1"}]}}
    replies["POST /v1/files"] = {"id": "file_1"}

    def answer(head, _):
        return closing(200, next((v for k, v in replies.items() if k in head), made))

    config = route([upstream(answer)], a=f'{OWN_KEY}\napi = "anthropic"')
    config += f'[routes.bulk]\ntargets = ["{elsewhere.address}"]\nbatch = {{}}\n'
    gateway = serve(config=config.replace("routes.m]", "routes.default]") + KEYS, env=ENV)
    client = anthropic.Anthropic(base_url=gateway.url, api_key=ENV["WEB_KEY"], max_retries=0)
    batch = client.messages.batches.create(requests=[])
    assert [line.custom_id for line in client.messages.batches.results(batch.id)] == ["a"]
    client.files.upload(file=b"x")
    assert [file.id for file in client.files.list()] == ["file_1"]
    assert elsewhere.seen == []


def test_without_redis_an_unknown_id_may_be_asked_for_again(serve, upstream):
    config = route([upstream(Provider())]) + KEYS
    gateway = serve(f"--cluster redis://127.0.0.1:{free_port()}", config, ENV)
    assert respond(gateway, previous_response_id=respond(gateway).json["id"]).status == 200
    assert respond(gateway, previous_response_id="resp_of_another_replica").status == 503
