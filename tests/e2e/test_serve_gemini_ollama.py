"""Gemini's and Ollama's clients through the gateway."""

import contextlib
import http.client
import json
import threading

import ollama
import pytest
from gateways import DONE, HI, PREAMBLE, closing, route, saying
from google import genai
from servers import STREAM_HEAD, event, serving

from scripts.harness import simulator

CONTENTS = {"contents": [{"role": "user", "parts": [{"text": "hi"}]}]}
CHAT = {"model": "m", "messages": HI}
WHOLE = "/v1beta/models/m:generateContent"
ARRAY = "/v1beta/models/m:streamGenerateContent"
EVENTS = ARRAY + "?alt=sse"
JSON_HEAD = b"HTTP/1.0 200 OK\r\nContent-Type: application/json\r\n\r\n"
LINES_HEAD = b"HTTP/1.0 200 OK\r\nContent-Type: application/x-ndjson\r\n\r\n"
FIRST_LINE = b'{"message": {"role": "assistant", "content": "hi"}, "done": false}\n'
LAST_LINE = b'{"message": {"content": ""}, "done": true, "done_reason": "stop", "eval_count": 1}\n'
ITEM = b'{\n "candidates": [{"content": {"parts": [{"text": "hi"}]}}]\n}'
LAST_ITEM = b'{"candidates": [{"content": {"parts": [{"text": "!"}]}, "finishReason": "STOP"}]}'
GEMINI, OLLAMA = 'api = "gemini"', 'api = "ollama"'
ONLY_CHAT = "only_api = true"
WEB, OPS = "web-key-0123456789", "ops-key-0123456789"
KEYS = '[keys.web]\nkey_env = "WEB"\n[keys.ops]\nkey_env = "OPS"\nadmin = true\n'


@pytest.fixture(autouse=True)
def direct(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture(scope="module")
def url():
    flags = ["--base-delay", "1ms", "--tpot", "0.1ms", "--reasoning", "5", "--model", "m"]
    with simulator(*flags) as address:
        yield address


def gemini_client(gateway):
    return genai.Client(api_key="made-up", vertexai=False, http_options={"base_url": gateway.url})


def paths(server):
    return [head.split()[1] for head, _ in server.seen]


def chat_engine(head, body):
    """An engine with OpenAI's chat API and no other."""
    if " /v1/models " in head:
        return closing(200, {"data": [{"id": "small"}]})
    if " /v1/chat/completions " in head:
        return saying("hello")(head, body)
    return closing(404, {"detail": "Not Found"})


@pytest.mark.parametrize("api", ["ollama", "openai-chat", "anthropic", "gemini"])
def test_ollamas_client_converses_and_calls_tools_at_any_target(serve, url, api):
    gateway = serve(config=route([url], a=f'api = "{api}"\n{ONLY_CHAT}'))
    tools = [{"type": "function", "function": {"name": "search", "parameters": {}}}]
    with ollama.Client(gateway.url) as sdk:
        *lines, last = sdk.chat("m", HI, stream=True, options={"num_ctx": 4096})
        assert (last.done, last.done_reason) == (True, "stop")
        assert len("".join(line.message.thinking or "" for line in lines).split()) == 5
        answer = "".join(line.message.content for line in lines)
        assert last.eval_count == 5 + len(answer.split()) + answer.count(".")
        asked = sdk.chat("m", HI, tools=tools).message
        assert [call.function.name for call in asked.tool_calls] == ["search"]
        result = {"role": "tool", "tool_name": "search", "content": "found"}
        assert sdk.chat("m", [*HI, asked, result], tools=tools).done
        assert [model.model for model in sdk.list().models] == ["m"]
    assert [(each["api"], each["status"]) for each in gateway.stop()] == [("ollama", "ok")] * 3


@pytest.mark.parametrize("api", ["gemini", "openai-chat"])
def test_geminis_client_is_served_and_recorded(serve, url, api):
    gateway = serve(config=route([url], a=f'api = "{api}"'))
    with gemini_client(gateway) as sdk:
        chunks = list(sdk.models.generate_content_stream(model="m", contents="hi"))
        assert chunks[-1].candidates[0].finish_reason == "STOP"
        assert sdk.models.generate_content(model="m", contents="hi").text
        assert [model.name for model in sdk.models.list()] == ["models/m"]
        assert sdk.models.count_tokens(model="m", contents="hi there").total_tokens > 0
        assert sdk.models.get(model="m").name == "models/m"
    assert [(each["api"], each["status"]) for each in gateway.stop()] == [("gemini", "ok")] * 2


def test_both_clients_start_and_chat_at_a_bare_chat_engine(serve, upstream):
    gateway = serve(upstream(chat_engine).address)
    with ollama.Client(gateway.url) as sdk:
        assert [model.model for model in sdk.list().models] == ["small"]
        assert "completion" in sdk.show("small").capabilities
        assert sdk.chat("small").done_reason == "load"
        assert sdk.chat("small", HI).message.content == "hello"
    assert gateway.send(path="/api/version").json["version"]
    with gemini_client(gateway) as sdk:
        assert [model.name for model in sdk.models.list()] == ["models/small"]
        assert sdk.models.generate_content(model="small", contents="hi").text == "hello"
    items = gateway.send(CONTENTS, ARRAY).json
    assert items[0]["candidates"][0]["content"]["parts"] == [{"text": "hello"}]
    assert items[-1]["candidates"][0]["finishReason"] == "STOP"
    assert [each["status"] for each in gateway.stop()] == ["ok"] * 3


@pytest.mark.parametrize("api", [OLLAMA, "", None])
def test_ollamas_bytes_pass_unchanged(serve, upstream, api):
    server = upstream(LINES_HEAD + FIRST_LINE + LAST_LINE)
    gateway = serve(server.address) if api is None else serve(config=route([server], a=api))
    body = b'{"model": "m",  "messages": [{"role": "user"}], "options": {"mirostat": 2}}'
    assert gateway.send(body, "/api/chat").body == FIRST_LINE + LAST_LINE
    assert (paths(server), server.seen[0][1]) == (["/api/chat"], body)

    server.script = closing(404, {"error": "model 'm' not found"})
    assert gateway.send({"model": "m"}, "/api/show").status == 404
    server.script = closing(200, {"done": True, "done_reason": "unload"})
    assert gateway.send({"model": "m", "keep_alive": 0}, "/api/chat").status == 200
    assert [(each["status"], each["output_tokens"]) for each in gateway.stop()] == [("ok", 1)]


def test_geminis_bytes_pass_unchanged_but_for_the_model_and_the_place_of_the_key(serve, upstream):
    array = b"[" + ITEM + b"\n,\r\n" + LAST_ITEM + b"\n]"
    server = upstream(JSON_HEAD + array)
    gateway = serve(config=route([server], a=GEMINI).replace('model = "m"', 'model = "flash"'))
    reply = gateway.send(CONTENTS, "/v1/models/m:streamGenerateContent?key=my-own-key&a=b")
    assert (reply.body, server.seen[0][1]) == (array, json.dumps(CONTENTS).encode())
    assert server.header("x-goog-api-key") == "my-own-key"
    gateway.send({"requests": [{"model": "models/m"}] * 2}, "/v1beta/models/m:batchEmbedContents")
    assert server.body == {"requests": [{"model": "models/flash"}] * 2}
    assert paths(server) == [
        "/v1/models/flash:streamGenerateContent?a=b",
        "/v1beta/models/flash:batchEmbedContents",
    ]
    assert [(each["status"], each["api"], each["batch_size"]) for each in gateway.stop()] == [
        ("ok", "gemini", None),
        ("ok", "openai-embeddings", 2),
    ]


def test_a_broken_stream_never_looks_complete(serve, upstream):
    server = upstream(LINES_HEAD + FIRST_LINE + LAST_LINE[:20])
    gateway = serve(server.address)
    with ollama.Client(gateway.url) as sdk:
        lines = sdk.chat("m", HI, stream=True)
        assert next(lines).message.content == "hi"
        with pytest.raises(ollama.ResponseError, match="no finish reason"):
            next(lines)
    server.script = JSON_HEAD + b"[" + ITEM + b"]"
    with pytest.raises(http.client.IncompleteRead) as cut:
        gateway.send(CONTENTS, ARRAY)
    assert cut.value.partial == b"[" + ITEM
    server.script = STREAM_HEAD + b"data: " + ITEM.replace(b"\n", b"") + b"\r\n\r\n"
    with gemini_client(gateway) as sdk, pytest.raises(genai.errors.ServerError):
        list(sdk.models.generate_content_stream(model="m", contents="hi"))
    assert [each["status"] for each in gateway.stop()] == ["truncated"] * 3


@pytest.mark.parametrize(
    ("body", "path", "beat"),
    [(CHAT, "/api/chat", b" "), (CONTENTS, ARRAY, b"\n"), (CONTENTS, EVENTS, b"\n")],
)
def test_a_heartbeat_is_white_space_for_clients_that_fail_on_a_comment(serve, body, path, beat):
    heard = threading.Event()

    def keep_alive_until_heard(_head, _body, link):
        link.sendall(STREAM_HEAD)
        while not heard.wait(0.05):
            link.sendall(PREAMBLE)
        link.sendall(event(content="hi") + DONE)

    with serving(keep_alive_until_heard) as address:
        gateway = serve(config=route([address], 'timeout = "100s"', a=ONLY_CHAT))
        with contextlib.closing(gateway.open(body, path)) as link:
            reply = link.getresponse()
            first = reply.read(1)
            heard.set()
            rest = reply.read().lstrip(beat)
    assert first == beat
    assert json.loads(rest if path == ARRAY else rest.removeprefix(b"data: ").splitlines()[0])


def test_the_cache_keeps_models_and_forms_apart(serve, upstream):
    server = upstream(saying(lambda request: request["model"]))
    target = f'[targets.a]\nurl = "{server.address}"\n{ONLY_CHAT}\n'
    gateway = serve(config=target + '[routes.default]\ntargets = ["a"]\ncache = {}')
    asked = [(CONTENTS, path) for path in (WHOLE, WHOLE.replace("/m:", "/n:"), ARRAY, EVENTS)]
    for body, path in [*asked, (CHAT, "/api/chat")]:
        first, again = gateway.send(body, path), gateway.send(body, path)
        assert (first.cache, again.cache, again.body) == ("miss", "hit", first.body)
        assert again.headers["content-type"] == first.headers["content-type"]
    assert [each["status"] for each in gateway.stop()] == ["ok"] * 10


@pytest.mark.parametrize(("body", "path"), [(CHAT, "/api/chat"), (CONTENTS, ARRAY)])
def test_a_cascade_refines_a_stream_of_any_form(serve, upstream, body, path):
    fast, strong = upstream(saying("It is Sydney.")), upstream(saying("Canberra, since 1913."))
    tiers = 'cascade = { fast = ["a"], strong = ["b"] }'
    gateway = serve(config=route([fast, strong], tiers, a=ONLY_CHAT, b=ONLY_CHAT))
    reply = gateway.send(body, path)
    assert b"Sydney" in reply.body
    refined = gateway.send(path="/refinements/" + reply.headers["x-tokenpace-refinement"]).json
    assert (refined["status"], refined["text"]) == ("refined", "Canberra, since 1913.")


def test_a_key_in_the_query_goes_no_further_and_reaches_nothing_of_anothers(serve, upstream):
    server = upstream(closing(200, {"name": "cachedContents/abc"}))
    config = route([server], a=GEMINI) + KEYS
    gateway = serve("--log requests", config, {"WEB": WEB, "OPS": OPS})
    assert gateway.send({}, f"/v1beta/cachedContents?key={WEB}").status == 403
    assert gateway.send({}, f"/v1beta/cachedContents?key={OPS}").status == 200
    server.script = closing(200, LAST_ITEM)
    cached = CONTENTS | {"cachedContent": "cachedContents/abc"}
    stored = {"contents": [{"parts": [{"fileData": {"fileUri": "files/abc"}}]}]}
    assert gateway.send(cached, f"{WHOLE}?key={OPS}").status == 200
    for body in (cached, stored):
        assert gateway.send(body, WHOLE, {"x-goog-api-key": WEB}).status == 404
    large = CONTENTS | {"labels": {"a": "b " * 50_000}}
    assert gateway.send(large, f"{WHOLE}?key={WEB}").status == 200
    assert gateway.send(path=f"/v1/models?key={WEB}").json["models"]
    refused = gateway.send(CONTENTS, f"{WHOLE}?key=wrong")
    assert refused.json["error"]["status"] == "UNAUTHENTICATED"
    everything = f"{server.seen} {gateway.stop()} {gateway.log.read_text()}"
    assert len(server.seen) == 3
    assert WEB not in everything
    assert OPS not in everything
