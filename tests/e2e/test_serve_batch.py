"""OpenAI's files and batches, through its own SDK."""

import contextlib
import json
import socketserver
import sqlite3
import threading
import time
from functools import partial
from pathlib import Path

import openai
import pytest
from gateways import closing, route, said, saying, until
from servers import listening, read_request, response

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


def submit(client, lines, endpoint=CHAT, **more):
    text = "".join(map(line, range(lines)) if isinstance(lines, int) else lines)
    file = client.files.create(file=("in.jsonl", text.encode()), purpose="batch")
    return client.batches.create(
        input_file_id=file.id, endpoint=endpoint, completion_window="24h", **more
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


KEYS = {"A": "a" * 32, "B": "b" * 32}
AT_PROVIDER = 'batch = { via = "provider" }'


def keys(a="", b=""):
    return f'[keys.a]\nkey_env = "A"\n{a}\n[keys.b]\nkey_env = "B"\n{b}\n'


class Provider:
    """A batch API whose jobs end at once, unless `status` says otherwise."""

    def __init__(self):
        self.uploads, self.jobs, self.cancelled = [], [], []
        self.status = "completed"
        self.on_creation = lambda reply: reply

    def __call__(self, head, body):
        method, target, _ = head.split(" ", 2)
        path, _, query = target.removeprefix("/v1").partition("?")
        if (method, path) == ("POST", "/files"):
            lines = [each for each in body.splitlines() if each.startswith(b"{")]
            self.uploads.append([json.loads(each) for each in lines])
            return self.reply({"id": f"file-{len(self.uploads)}"})
        if (method, path) == ("POST", "/batches"):
            return self.on_creation(self.reply(self.add(json.loads(body)["input_file_id"])))
        if path == "/batches":
            after = query.partition("after=batch_")[2]
            left = self.jobs[: int(after or len(self.jobs))][::-1]
            return self.reply({"data": left[:100], "has_more": len(left) > 100})
        if path.endswith("/cancel"):
            self.cancelled.append(path)
        if path.endswith("/content"):
            return self.reply("".join(map(self.result, self.uploads[-1])).encode())
        return self.reply({"status": self.status, "output_file_id": "file-out"})

    def add(self, file):
        made = {"id": f"batch_{len(self.jobs)}", "created_at": int(time.time())}
        self.jobs.append(made | {"input_file_id": file})
        return made

    @staticmethod
    def reply(body):
        return response(200, body)

    @staticmethod
    def result(request, **more):
        choices = [{"message": each} for each in request["body"].get("messages", [])]
        body = more | {"choices": choices, "pad": "x" * 1000}
        answer = {"status_code": 200, "body": body}
        return json.dumps({"custom_id": request["custom_id"], "response": answer}) + "\n"


@contextlib.contextmanager
def keeping_alive(provider):
    """Serves it on connections that stay open until it has no reply."""

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            with contextlib.suppress(OSError):
                while (request := read_request(self.rfile))[0] and (reply := provider(*request)):
                    self.wfile.write(reply)

    with listening(Handler) as address:
        yield address


@pytest.fixture
def provider():
    made = Provider()
    with keeping_alive(made) as made.address:
        yield made


@pytest.mark.parametrize("crash", [False, True])
def test_a_creation_whose_reply_is_lost_is_found_behind_newer_batches(serve, provider, crash):
    config = route([provider], AT_PROVIDER)
    gateway = first = serve(config=config)

    def lose(_):
        for _ in range(250):
            provider.add("file-other")
        if crash:
            first.process.kill()

    provider.on_creation = lose
    with contextlib.suppress(openai.APIConnectionError):
        submit(sdk(gateway), 1500)
    if crash:
        first.process.wait(120)
        gateway = serve(config=config)
    (job,) = sdk(gateway).batches.list().data
    assert answers(sdk(gateway), ended(sdk(gateway), job)) == expected(1500)
    assert [each["input_file_id"] for each in provider.jobs].count("file-1") == 1


def test_a_creation_that_is_listed_late_is_not_repeated(serve, provider):
    late = []
    provider.on_creation = lambda _: late.append(provider.jobs.pop())
    client = sdk(serve(config=route([provider], AT_PROVIDER)))
    job = submit(client, 2)
    until(lambda: late)
    time.sleep(1.5)
    provider.jobs += late
    assert (answers(client, ended(client, job)), len(late)) == (expected(2), 1)


@pytest.mark.parametrize("limit", ["rpm = 2", "tpm = 20"])
def test_lines_wait_for_their_keys_limits_and_hold_up_no_other_key(serve, upstream, limit):
    model = upstream(echo)
    gateway = serve(config=route([model], "batch = {}") + keys(limit), env=KEYS)
    slow, quick = sdk(gateway, KEYS["A"]), sdk(gateway, KEYS["B"])
    job = submit(slow, 300)
    until(lambda: slow.batches.retrieve(job.id).request_counts.completed)
    assert answers(quick, ended(quick, submit(quick, 20))) == expected(20)
    counts = slow.batches.retrieve(job.id).request_counts
    assert (counts.completed < 6, counts.failed) == (True, 0)
    gateway.reload(route([model], "batch = {}") + keys())
    assert answers(slow, ended(slow, job)) == expected(300)


def test_a_batch_leaves_its_key_room_for_live_requests(serve, upstream):
    gate = threading.Event()
    model = upstream(lambda head, body: [gate] * (b'"q' in body) + echo(head, body))
    config = route([model], "batch = {}") + keys("rpm = 10\nmax_concurrency = 2")
    gateway = serve(config=config, env=KEYS)
    submit(sdk(gateway, KEYS["A"]), 300)
    until(lambda: model.seen)
    live = {"Authorization": f"Bearer {KEYS['A']}"}
    assert gateway.chat(headers=live).status == 200
    gate.set()
    until(lambda: len(model.seen) >= 5)
    assert gateway.chat(headers=live).status == 200


def test_a_job_goes_to_the_provider_only_within_its_keys_limits(serve, provider):
    gateway = serve(config=route([provider], AT_PROVIDER) + keys("rpm = 2"), env=KEYS)
    slow, quick = sdk(gateway, KEYS["A"]), sdk(gateway, KEYS["B"])
    job = submit(slow, 300)
    ended(quick, submit(quick, 3))
    assert [len(each) for each in provider.uploads] == [3]
    gateway.reload(route([provider], AT_PROVIDER) + keys())
    assert answers(slow, ended(slow, job)) == expected(300)


def test_a_removed_keys_job_is_cancelled_at_the_provider(serve, provider):
    provider.status = "in_progress"
    config = route([provider], AT_PROVIDER)
    gateway = serve(config=config + keys(), env=KEYS)
    submit(sdk(gateway, KEYS["A"]), 3)
    until(lambda: provider.jobs)
    gateway.reload(config + '[keys.b]\nkey_env = "B"\n')
    assert until(lambda: provider.cancelled)[0] == "/batches/batch_0/cancel"


def test_a_later_tenant_shares_the_slots_with_a_long_batch(serve, upstream):
    turns = threading.Semaphore(0)

    def script(head, body):
        turns.acquire(timeout=120)
        return echo(head, body)

    model = upstream(script)
    gateway = serve(config=route([model], "batch = { concurrency = 1 }") + keys(), env=KEYS)
    first, second = sdk(gateway, KEYS["A"]), sdk(gateway, KEYS["B"])
    for _ in range(3):
        submit(first, 100)
    until(lambda: model.seen)
    job = submit(second, 5)
    # Far fewer than the 300 that came first. A slot that frees at a bad moment can skip a turn.
    turns.release(40)
    assert answers(second, ended(second, job)) == expected(5)
    turns.release(300)


def test_no_header_takes_a_call_past_the_lane(serve, upstream):
    model = upstream(echo)
    gateway = serve(config=route([model], "batch = {}") + keys(b="admin = true"), env=KEYS)
    job = submit(sdk(gateway, KEYS["A"]), 1)
    headers = {"x-api-key": KEYS["B"], "anthropic-version": "2023-06-01"}
    for path in ("/v1/batches", "/v1/files"):
        assert gateway.send(path=path, headers=headers).json["data"] == []
    assert gateway.send(b"", f"/v1/batches/{job.id}/cancel", headers).status == 404
    assert all(CHAT in head for head, _ in model.seen)


def test_a_reload_that_cannot_start_the_lane_changes_nothing(serve, upstream, tokenpace):
    old, new = upstream(saying("old")), upstream(saying("new"))
    gateway = serve(config=route([old]), env=KEYS)
    lock = Path(f"{tokenpace.db}-batches-lock")
    lock.mkdir()
    gateway.reload(route([new], "batch = {}") + keys(), "reload_failed")
    assert gateway.chat().text == "old"
    lock.rmdir()
    gateway.reload(route([new], "batch = {}"))
    assert ended(sdk(gateway), submit(sdk(gateway), 1)).request_counts.completed == 1


def test_a_line_that_names_another_keys_id_is_not_sent_to_the_provider(serve, provider):
    provider.result = lambda request: Provider.result(request, id="resp_0123456789abcdef")
    client = partial(sdk, serve(config=route([provider], AT_PROVIDER) + keys(), env=KEYS))

    def run(key, *bodies):
        lines = [
            line(number, url="/v1/responses", body={"model": "m", "input": "hi"} | body)
            for number, body in enumerate(bodies)
        ]
        job = ended(client(key), submit(client(key), lines, endpoint="/v1/responses"))
        errors = results(client(key), job.error_file_id) if job.error_file_id else []
        return job.request_counts.completed, [each["response"]["status_code"] for each in errors]

    follow_up = {"previous_response_id": "resp_0123456789abcdef"}
    assert run(KEYS["A"], {}) == (1, [])
    assert run(KEYS["A"], follow_up) == (1, [])
    assert run(KEYS["B"], follow_up) == (0, [404])
    assert run(KEYS["B"], follow_up, {}) == (1, [404])
    assert [len(each) for each in provider.uploads] == [1, 1, 1]
