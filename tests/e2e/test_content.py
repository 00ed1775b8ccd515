"""Prompts and answers stay out of all that is stored, logged or shown, whoever quotes them."""

import base64
import contextlib
import json
import os
import pty
import urllib.parse

import pytest
from gateways import closing, route, said, until
from servers import GOOD_STREAM, STREAM_HEAD, answering, event

from scripts import engine

CHAT = "/v1/chat/completions"
WORD = "zebrafinch"
PROMPT = f'My {WORD} said "é"\nand left'
ENCODED = base64.b64encode(PROMPT.encode()).decode()
QUOTES = f"{PROMPT!r} {PROMPT[:11]}... {urllib.parse.quote(PROMPT)} {ENCODED}"
PYDANTIC = {"detail": [{"type": "string_type", "msg": "Bad", "input": PROMPT}]}
VLLM = {"object": "error", "message": QUOTES, "type": "BadRequestError", "code": 400}


def data(value):
    return b"data: " + json.dumps(value).encode() + b"\n\n"


# Each reply, and the error that is kept of it.
REPLIES = [
    (closing(400, VLLM), "HTTP 400 (BadRequestError, 400)"),
    (closing(422, PYDANTIC), "HTTP 422 (string_type)"),
    (closing(400, {"error": {"message": QUOTES, "type": WORD, "code": PROMPT}}), "HTTP 400"),
    (
        closing(400, {"error": {"message": f"{QUOTES} is over the maximum context length"}}),
        "HTTP 400: over the context length",
    ),
    (closing(500, QUOTES.encode()), "HTTP 500"),
    (closing(502, f"<html><title>{QUOTES}</title>".encode()), "HTTP 502"),
    (closing(307, b"", f"Location: /{WORD}\r\n"), "HTTP 307"),
    (
        STREAM_HEAD
        + event(content=PROMPT)
        + data({"error": {"message": QUOTES, "type": "api_error"}}),
        "the server sent an error (api_error)",
    ),
    (closing(200, {"echo": PROMPT}), "the reply is not one of the openai-chat API"),
    (
        closing(200, b"x", f"Content-Encoding: {WORD}\r\n"),
        None,
    ),
    (
        STREAM_HEAD
        + data({"id": PROMPT, "model": PROMPT, "choices": [{"delta": {"content": PROMPT}}]})
        + data({"choices": [{"delta": {}, "finish_reason": WORD}]})
        + b"data: [DONE]\n\n",
        None,
    ),
]


def assert_clean(*texts):
    for text in texts:
        text = text if isinstance(text, bytes) else str(text).encode()
        assert WORD[:8].encode() not in text.lower()
        assert ENCODED[:16].encode() not in text


def stored(tokenpace):
    """With the log, which holds the newest records while the store is open."""
    files = [tokenpace.db, tokenpace.db.with_name("runs.db-wal")]
    return b"".join(file.read_bytes() for file in files if file.exists())


@pytest.fixture
def traced(serve, upstream):
    """A gateway that tells all it can. On leaving, nothing that it told may hold content."""

    @contextlib.contextmanager
    def start(config):
        collector = upstream(closing(200, {}))
        gateway = serve(f"--log requests --otlp http://{collector.address}", config)
        yield gateway
        pages = [gateway.send(path=path).body for path in ("/metrics", "/data.json", "/")]
        assert_clean(*pages, stored(gateway.tokenpace))
        gateway.records = gateway.stop()
        assert collector.seen
        assert_clean(gateway.log.read_text(), collector.seen, stored(gateway.tokenpace))

    return start


def test_a_gateway_keeps_only_what_tells_causes_apart(traced, upstream):
    # A target for each, so that none is ejected.
    config = "".join(
        f'[routes.r{index}]\ntargets = ["{upstream(reply).address}"]\n'
        for index, (reply, _) in enumerate(REPLIES)
    )
    with traced(config) as gateway:
        replies = [gateway.ask(PROMPT, f"r{index}") for index in range(len(REPLIES))]
        gateway.tokenpace.wait_for_records(len(REPLIES))
    assert [record["error"] for record in gateway.records] == [error for _, error in REPLIES]
    assert (replies[0].json, replies[1].json) == (VLLM, PYDANTIC)
    assert replies[7].events[-1]["error"]["message"] == QUOTES
    last = gateway.records[-1]
    assert (last["response_id"], last["model"], last["finish_reason"]) == (None, "r10", "other")


def test_a_translated_error_reaches_the_client_whole(traced, upstream):
    message = f"{WORD} " * 500 + "end"
    with traced(
        route([upstream(closing(400, {"error": {"message": message}}))], a='api = "anthropic"')
    ) as gateway:
        assert message in gateway.ask(PROMPT).json["error"]["message"]


def test_the_gateways_own_refusals_do_not_keep_what_they_quote(traced, upstream):
    with traced(route([upstream()], a='api = "anthropic"')) as gateway:
        replies = [
            gateway.chat(PROMPT),
            gateway.chat(headers={"x-tokenpace-budget": WORD}),
            gateway.chat(messages=[said("user", [{"type": WORD}])]),
        ]
        assert all(WORD in reply.body.decode() for reply in replies)
    codes = ["404 (model_not_found)", "400 (invalid_budget)", "400 (untranslatable)"]
    assert [record["error"] for record in gateway.records] == [f"HTTP {code}" for code in codes]


def test_prose_in_place_of_a_model_is_kept_apart_by_its_hash(traced, upstream):
    with traced(f'[routes.default]\ntargets = ["{upstream().address}"]\n') as gateway:
        for model in (PROMPT, PROMPT + " again", "org/llama-3.1:8b"):
            assert gateway.chat(model).status == 200
    one, other, plain = (record["conditions"]["model"] for record in gateway.records)
    assert (one != other, plain) == (True, "org/llama-3.1:8b")


def test_calls_that_have_no_client_keep_none_either(traced, upstream):
    refusing = upstream(closing(400, VLLM))
    config = route([refusing], "batch = {}") + (
        f'[targets.p]\nurl = "{refusing.address}"\nmodel = "m"\n[routes.split]\ntargets = ["a"]\n'
        'disaggregate = { protocol = "vllm", prefill = ["p"], min_tokens = 1 }\n'
        '[routes.cached]\ntargets = ["a"]\n'
        'cache = { mode = "semantic", embedder = "p", deadline = "1m" }\n'
    )
    body = {"model": "m", "messages": [said("user", PROMPT)]}
    line = json.dumps({"custom_id": "a", "method": "POST", "url": CHAT, "body": body})
    with traced(config) as gateway:
        for name in ("split", "cached"):
            assert WORD in gateway.ask(PROMPT, name).body.decode()
        form = (
            '--b\r\nContent-Disposition: form-data; name="purpose"\r\n\r\nbatch\r\n--b\r\n'
            f'Content-Disposition: form-data; name="file"; filename="f"\r\n\r\n{line}\r\n--b--\r\n'
        )
        kind = {"Content-Type": "multipart/form-data; boundary=b"}
        file = gateway.send(form.encode(), "/v1/files", kind).json["id"]
        job = {"input_file_id": file, "endpoint": CHAT, "completion_window": "24h"}
        path = "/v1/batches/" + gateway.send(job, "/v1/batches").json["id"]
        errors = until(lambda: gateway.send(path=path).json["error_file_id"])
        assert WORD in gateway.send(path=f"/v1/files/{errors}/content").body.decode()
    assert len(gateway.records) >= 4


@pytest.fixture
def quoting(tmp_path):
    """The words for a server that fails each of the user's prompts in the next way."""
    (tmp_path / "p.jsonl").write_text((json.dumps({"prompt": PROMPT}) + "\n") * 20)
    asked = []

    def chat(_head, request):
        if WORD not in json.dumps(request):
            return GOOD_STREAM
        asked.append(request)
        return REPLIES[len(asked) % len(REPLIES)][0]

    with answering(chat, [{"id": "m"}]) as address:
        yield f"{address} --prompts p.jsonl"


def test_bench_keeps_none_of_the_users_prompts(tokenpace, quoting):
    process = tokenpace.start(f"bench {quoting} --requests 14 --records r.jsonl --html r.html")
    assert_clean(*process.communicate(), stored(tokenpace))
    assert_clean(*((tokenpace.folder / name).read_text() for name in ("r.jsonl", "r.html")))
    assert "HTTP 422 (string_type)" in {record["error"] for record in tokenpace.records()}


def test_bench_shows_a_terminal_the_first_error_in_full(tokenpace, quoting):
    ours, theirs = pty.openpty()
    process = tokenpace.start(f"bench {quoting} --requests 3", stderr=theirs)
    os.close(theirs)
    shown = b""
    with contextlib.suppress(OSError), os.fdopen(ours, "rb", buffering=0) as terminal:
        while more := terminal.read(4096):
            shown += more
    assert WORD.encode() in shown
    process.wait(120)
    assert_clean(stored(tokenpace))


def test_a_watch_keeps_none_of_them_and_alerts_without_them(tokenpace, quoting, upstream):
    hook = upstream(closing(200, {}))
    words = f"watch {quoting} --every 10ms --listen :0 --webhook http://{hook.address}"
    process = tokenpace.start(words)
    url = process.stdout.readline().strip()
    until(lambda: hook.seen)
    tokenpace.wait_for_records(len(REPLIES))
    pages = [engine.DIRECT.open(url + path).read() for path in ("/", "/data.json", "/metrics")]
    process.terminate()
    assert_clean(*pages, *process.communicate(), hook.seen, stored(tokenpace))


def test_a_gateway_goes_on_in_a_new_file_when_its_store_is_deleted(serve, upstream, tokenpace):
    gateway = serve(upstream().address, umask=0)
    gateway.chat()
    tokenpace.wait_for_records(1)
    tokenpace.db.unlink()
    for _ in range(3):
        gateway.chat()
    assert until(lambda: gateway.logged("store_replaced"))[0]["records_in_old_file"] == 1
    assert {file.stat().st_mode & 0o777 for file in tokenpace.folder.glob("runs.db*")} == {0o600}
    assert [record["id"] for record in gateway.stop()] == [1, 2, 3]


def test_a_watch_goes_on_in_a_new_file_and_is_still_the_only_one(tokenpace, fast):
    words = f"watch {fast} --every 50ms --output-tokens 2 --listen :0"
    process = tokenpace.start(words)
    url = process.stdout.readline().strip()
    tokenpace.wait_for_records(2)
    run = tokenpace.records()[0]["run"]
    for file in list(tokenpace.folder.glob("runs.db*")):
        file.unlink()
    until(lambda: "deleted or replaced" in process.stderr.readline())
    tokenpace.wait_for_records(2)
    assert "already running" in tokenpace(words, status=2).err
    assert engine.DIRECT.open(f"{url}/data.json").status == 200
    first = tokenpace.records()[0]
    assert (first["run"], first["id"] >= 2) == (run, True)
