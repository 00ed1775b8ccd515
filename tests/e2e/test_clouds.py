"""Vertex AI, keys that a command gives, and parameters in the form that a model takes."""

import contextlib
import json
from urllib.parse import unquote

import anthropic
import pytest
from gateways import DONE, HI, closing, route, until
from google import genai
from google.oauth2.credentials import Credentials
from servers import STREAM_HEAD, event

ONCE = "--requests 1 --warmup 0 --output-tokens 3 --input-tokens 20 --yes"
# It prints made-up-token-1, then made-up-token-2, and so on.
COUNTING = (
    'api_key_command = ["/bin/sh", "-c", "echo >>runs; echo made-up-token-$(($(wc -l <runs)))"]'
)
ANSWER = STREAM_HEAD + event(content="hi") + DONE
TOOL = {"type": "function", "function": {"name": "f", "parameters": {"type": "object"}}}


def refusal(status, message="No."):
    return closing(status, {"error": {"message": message}})


def runs_of_command(tokenpace):
    path = tokenpace.folder / "runs"
    return len(path.read_text()) if path.exists() else 0


def last_call(server):
    return (
        unquote(server.seen[-1][0].split(" HTTP/")[0]),
        server.header("authorization"),
        server.body,
    )


def count_tokens(tokenpace):
    (tokenpace.folder / "prompt.txt").write_text("hi")
    tokenpace("tokens prompt.txt --target m")


def vertex(server, model):
    return (
        f'[targets.m]\nprovider = "vertex"\nurl = "http://{server.address}"\nmodel = "{model}"\n'
        'project = "p"\nregion = "us-east5"\napi_key_command = ["/bin/echo", "made-up"]\n'
    )


@pytest.fixture
def refusing(upstream):
    server = upstream(refusal(400))
    server.address = server.address.removeprefix("http://")
    return server


def test_claude_on_vertex_is_asked_as_anthropics_sdk_asks(tokenpace, serve, refusing):
    model = "claude-haiku-4-5@20251001"
    gateway = serve(config=vertex(refusing, model))
    own = anthropic.AnthropicVertex(
        base_url=f"http://{refusing.address}/v1",
        access_token="made-up",
        project_id="p",
        region="us-east5",
    )
    through = anthropic.Anthropic(base_url=gateway.url, api_key="k")

    def calls(sdk, name):
        for ask in (
            lambda: sdk.messages.count_tokens(model=name, messages=HI),
            lambda: sdk.messages.create(model=name, messages=HI, max_tokens=5),
            lambda: sdk.messages.create(model=name, messages=HI, max_tokens=5, stream=True),
        ):
            with pytest.raises(anthropic.BadRequestError):
                ask()
            yield last_call(refusing)

    with own, through:
        expected = list(calls(own, model))
        assert list(calls(through, "m")) == expected
    for ask in (gateway.chat, lambda: tokenpace(f"bench m {ONCE}", status=4)):
        ask()
        line, key, body = last_call(refusing)
        assert (line, key) == expected[2][:2]
        assert body.keys() == expected[2][2].keys()
        assert body["anthropic_version"] == "vertex-2023-10-16"
    count_tokens(tokenpace)
    line, key, body = last_call(refusing)
    assert (line, key, body.keys()) == (*expected[0][:2], expected[0][2].keys())


def test_gemini_on_vertex_is_asked_as_googles_sdk_asks(tokenpace, serve, refusing):
    gateway = serve(config=vertex(refusing, "gemini-2.5-flash"))
    with genai.Client(
        vertexai=True,
        project="p",
        location="us-east5",
        credentials=Credentials("made-up"),
        http_options={"base_url": f"http://{refusing.address}", "api_version": "v1"},
    ) as sdk:
        with contextlib.suppress(genai.errors.ClientError):
            list(sdk.models.generate_content_stream(model="gemini-2.5-flash", contents="hi"))
        streamed = last_call(refusing)
        with contextlib.suppress(genai.errors.ClientError):
            sdk.models.count_tokens(model="gemini-2.5-flash", contents="hi")
        counted = last_call(refusing)
    gateway.chat()
    assert last_call(refusing)[:2] == streamed[:2]
    assert refusing.body["contents"] == streamed[2]["contents"]
    tokenpace(f"bench m {ONCE}", status=4)
    assert last_call(refusing)[:2] == streamed[:2]
    count_tokens(tokenpace)
    assert last_call(refusing) == counted


def test_a_request_with_an_expired_key_is_sent_again_with_a_fresh_one(tokenpace, serve, upstream):
    server = upstream(lambda head, _: refusal(401) if "token-1" in head else ANSWER)
    gateway = serve(config=route([server], a=COUNTING))
    assert runs_of_command(tokenpace) == 1
    assert gateway.chat(headers={"Authorization": "Bearer clients"}).text == "hi"
    assert server.header("authorization") == "Bearer made-up-token-2"
    assert "clients" not in server.seen[-1][0]
    assert [record["status"] for record in gateway.stop()] == ["ok"]


def test_a_key_that_is_always_refused_is_masked_and_seldom_fetched(tokenpace, serve, upstream):
    server = upstream(lambda head, _: refusal(401, head))
    gateway = serve(config=route([server], a=COUNTING))
    replies = [gateway.chat() for _ in range(20)]
    assert replies[0].status == 401
    assert "Bearer ***" in replies[0].body.decode()
    assert 2 <= runs_of_command(tokenpace) < 10
    shown = [str(gateway.stop()), gateway.log.read_text(), *(str(each.body) for each in replies)]
    assert not any("made-up-token" in text for text in shown)


def test_a_long_run_goes_on_with_each_fresh_key(tokenpace, upstream):
    server = upstream(lambda head, _: refusal(500, head) if "token-2" in head else ANSWER)
    config = route([server], a=f'{COUNTING}\napi_key_refresh = "1s"')
    (tokenpace.folder / "tokenpace.toml").write_text(config)
    process = tokenpace.start("bench a --rate 20 --duration 100s --output-tokens 3 --warmup 0")
    until(lambda: any("token-3" in head for head, _ in server.seen))
    process.terminate()
    shown = "".join(process.communicate(timeout=120)) + json.dumps(tokenpace.records())
    assert "made-up-token" not in shown


def test_a_command_runs_only_for_a_target_that_will_be_called(tokenpace, upstream):
    server = upstream()
    (tokenpace.folder / "tokenpace.toml").write_text(route([server, server], a=COUNTING))
    for words in (f"bench b {ONCE}", "report last", "runs", "serve --check", "bench a --dry-run"):
        tokenpace(words)
    assert runs_of_command(tokenpace) == 0


@pytest.mark.parametrize("words", ["bench a", "serve --listen 127.0.0.1:0"])
def test_a_command_that_fails_at_first_is_an_error(tokenpace, upstream, words):
    server = upstream()
    failing = 'api_key_command = ["/bin/sh", "-c", "echo hidden; echo hidden >&2; exit 7"]'
    (tokenpace.folder / "tokenpace.toml").write_text(route([server], a=failing))
    done = tokenpace(words, status=2)
    assert "exited with status 7" in done.err
    assert "hidden" not in done.err + done.out
    assert not server.seen


def named_model(server, model, settings):
    return f'[targets.m]\nurl = "{server.address}"\nmodel = "{model}"\n{settings}\n'


def test_a_targets_effort_is_a_budget_for_a_model_that_takes_one(serve, refusing):
    settings = 'api = "anthropic"\nreasoning = "low"'
    gateway = serve(config=named_model(refusing, "claude-haiku-4-5", settings))
    for path in ("/v1/messages", "/v1/chat/completions"):
        reply = gateway.send({"model": "m", "messages": HI, "max_tokens": 4000}, path)
        assert refusing.body["thinking"] == {"type": "enabled", "budget_tokens": 1024}
        assert "output_config" not in refusing.body
        assert "thinking_budget" in reply.applied


def test_sampling_that_a_model_lacks_is_left_out_only_of_a_translation(serve, refusing):
    gateway = serve(config=named_model(refusing, "claude-opus-5", 'api = "anthropic"'))
    assert "drop_temperature" in gateway.chat(temperature=0.5).applied
    assert "temperature" not in refusing.body
    gateway.send({"model": "m", "messages": HI, "temperature": 0.5}, "/v1/messages")
    assert refusing.body["temperature"] == 0.5


def test_tools_with_an_effort_go_to_the_responses_api_where_the_model_needs_it(serve, refusing):
    gateway = serve(
        config=named_model(refusing, "gpt-5.4", 'provider = "openai"\nreasoning = "low"')
    )
    gateway.chat()
    assert last_call(refusing)[0] == "POST /v1/chat/completions"
    assert "responses_api" in gateway.chat(tools=[TOOL]).applied
    assert last_call(refusing)[0] == "POST /v1/responses"
    assert refusing.body["reasoning"]["effort"] == "low"


def test_a_result_is_labelled_with_the_effort_that_the_model_took(tokenpace, upstream):
    no = refusal(400, "'max' is not supported. Supported values are: 'low', 'medium' and 'high'.")
    server = upstream(lambda _, body: no if b'"max"' in body else ANSWER)
    done = tokenpace(f"bench {server.address} --model m --reasoning max {ONCE} --json")
    assert server.body["reasoning_effort"] == "high"
    assert done.result["conditions"]["reasoning"] == "high"
    assert "left_out" in done.warnings
