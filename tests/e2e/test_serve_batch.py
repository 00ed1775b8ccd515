"""OpenAI's files and batches, through its own SDK."""

import contextlib
import json
import sqlite3
import threading
import time
from pathlib import Path

import openai
import pytest
from gateways import closing, route, said, saying, until

CHAT = "/v1/chat/completions"
echo = saying(lambda request: request["messages"][-1]["content"])


@pytest.fixture(autouse=True)
def direct(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


def sdk(gateway, key="k"):
    return openai.OpenAI(
        base_url=f"{gateway.url}/v1", api_key=key, max_retries=0, _strict_response_validation=True
    )


def line(number, **changes):
    body = {"model": "m", "messages": [said("user", f"q{number}")]}
    request = {"custom_id": f"r{number}", "method": "POST", "url": CHAT, "body": body}
    return json.dumps(request | changes) + "\n"


def submit(client, lines, **more):
    text = "".join(map(line, range(lines)) if isinstance(lines, int) else lines)
    file = client.files.create(file=("in.jsonl", text.encode()), purpose="batch")
    return client.batches.create(
        input_file_id=file.id, endpoint=CHAT, completion_window="24h", **more
    )


def ended(client, job):
    def done():
        now = client.batches.retrieve(job.id)
        return now.status in ("completed", "failed", "cancelled", "expired") and now

    return until(done)


def results(client, file):
    return [json.loads(each) for each in client.files.content(file).text.splitlines()]


def answers(client, job):
    return sorted(
        (each["custom_id"], each["response"]["body"]["choices"][0]["message"]["content"])
        for each in results(client, job.output_file_id)
    )


def expected(count):
    return sorted((f"r{number}", f"q{number}") for number in range(count))


def test_a_batch_from_upload_to_deletion(serve, upstream):
    def script(head, body):
        return closing(400, {"error": {"message": "no"}}) if b"q9" in body else echo(head, body)

    gateway = serve(config=route([upstream(script)], "batch = {}"))
    client = sdk(gateway)
    job = ended(client, submit(client, 10, metadata={"for": "tests"}))
    counts = job.request_counts
    assert (job.status, counts.total, counts.completed, counts.failed) == ("completed", 10, 9, 1)
    assert (answers(client, job), job.metadata) == (expected(9), {"for": "tests"})
    (refused,) = results(client, job.error_file_id)
    assert (refused["custom_id"], refused["response"]["status_code"]) == ("r9", 400)
    assert client.files.content(job.input_file_id).text == "".join(map(line, range(10)))
    assert client.files.retrieve(job.input_file_id).filename == "in.jsonl"
    assert len(client.files.list().data) == 3
    later = [submit(client, 1).id for _ in range(2)]
    assert [each.id for each in client.batches.list(limit=1)] == [*reversed(later), job.id]
    assert client.files.delete(job.output_file_id).deleted
    with pytest.raises(openai.NotFoundError):
        client.files.content(job.output_file_id)
    first = gateway.stop()[0]
    assert (first["priority"], first["applied"]) == ("batch", "batch")


def test_another_key_sees_none_of_it(serve, upstream):
    gateway = serve(config=route([upstream(echo)], "batch = {}"))
    job, other = submit(sdk(gateway), 1), sdk(gateway, "other")
    assert other.batches.list().data == other.files.list().data == []
    for call in (other.batches.retrieve, other.batches.cancel):
        with pytest.raises(openai.NotFoundError):
            call(job.id)
    with pytest.raises(openai.NotFoundError):
        other.files.content(job.input_file_id)


def test_a_bad_file_fails_with_its_lines_and_sends_nothing(serve, upstream):
    model = upstream(echo)
    client = sdk(serve(config=route([model], "batch = {}")))
    job = submit(client, [line(0), "{\n", "\n", line(0), line(1, url="/v1/embeddings")])
    assert job.status == "failed"
    assert [(each.line, each.code) for each in job.errors.data] == [
        (2, "invalid_json_line"),
        (4, "duplicate_custom_id"),
        (5, "invalid_url"),
    ]
    assert not model.seen


def test_no_result_is_lost_or_doubled_by_kills(serve, upstream):
    def slowly(head, body):
        time.sleep(0.01)
        return echo(head, body)

    model = upstream(slowly)
    config = route([model], "batch = {}")
    gateway = serve(config=config)
    job = submit(sdk(gateway), 300)
    for sent in (1, 40, 100, 170, 290):
        until(lambda sent=sent: len(model.seen) >= sent)
        gateway.process.kill()
        gateway.process.wait()
        gateway = serve(config=config)
    job = ended(sdk(gateway), job)
    assert answers(sdk(gateway), job) == expected(300)
    assert len(model.seen) <= 300 + 5 * 8


def test_a_file_of_format_1_opens_whole_and_its_open_job_goes_on(serve, upstream, tokenpace):
    with contextlib.closing(sqlite3.connect(f"{tokenpace.db}-batches")) as stored:
        stored.executescript((Path(__file__).parent / "format_1" / "batches.sql").read_text())
        stored.executescript("UPDATE jobs SET created_at = unixepoch() WHERE ended_at IS NULL")
    model = upstream(echo)
    client = sdk(serve(config=route([model], "batch = {}")))
    half_done, done = client.batches.list().data
    assert (answers(client, done), done.metadata) == (expected(2), {"for": "tests"})
    assert client.files.content(done.input_file_id).text == line(0) + line(1)
    assert answers(client, ended(client, half_done)) == expected(4)
    assert len(model.seen) == 2


def test_two_gateways_on_one_store_send_each_request_once(serve, upstream):
    model = upstream(echo)
    clients = [sdk(serve(config=route([model], "batch = {}"))) for _ in range(2)]
    job = ended(clients[0], submit(clients[1], 50))
    assert (answers(clients[0], job), len(model.seen)) == (expected(50), 50)


def test_it_leaves_a_slot_for_live_traffic_and_can_be_cancelled(serve, upstream):
    gate = threading.Event()
    model = upstream(lambda head, body: [gate] * (b'"q' in body) + echo(head, body))
    gateway = serve(config=route([model], "batch = {}", a="max_concurrency = 4"))
    client = sdk(gateway)
    job = submit(client, 20)
    until(lambda: len(model.seen) == 3)
    assert gateway.chat().text == "hi"
    assert client.batches.cancel(job.id).status == "cancelling"
    gate.set()
    job = ended(client, job)
    assert (job.status, answers(client, job), len(model.seen)) == ("cancelled", expected(3), 4)


def test_a_busy_target_is_waited_for(serve, upstream):
    model = upstream(closing(503, {"error": {"message": "busy"}}))
    client = sdk(serve(config=route([model], "batch = {}")))
    job = submit(client, 2)
    until(lambda: len(model.seen) >= 4)
    model.script = echo
    assert answers(client, ended(client, job)) == expected(2)


def test_a_job_is_handed_to_the_provider_once_whatever_kills_the_gateway(
    serve, upstream, tokenpace
):
    gate = threading.Event()
    model = upstream(saying(lambda request: request["messages"][-1]["content"], gate))
    provider = serve("--db provider.db", config=route([model], "batch = {}"))
    target = 'api_key_env = "KEY"\nprice = { input = 1, output = 4 }'
    config = route([provider.url], 'batch = { via = "provider" }', a=target)
    gateway = serve(config=config, env={"KEY": "theirs"})
    job = submit(sdk(gateway), 5)
    until(lambda: model.seen)
    gateway.process.kill()
    gateway.process.wait()
    gateway = serve(config=config, env={"KEY": "theirs"})
    gate.set()
    assert answers(sdk(gateway), ended(sdk(gateway), job)) == expected(5)
    assert len(sdk(provider, "theirs").batches.list().data) == 1
    until(lambda: not sdk(provider, "theirs").files.list().data)
    (record,) = gateway.stop()
    assert record["cost_usd"] == record["saved_usd"] == pytest.approx(5 * 0.00104 / 2)
