"""The official SDKs through the gateway, natively and translated."""

import json
import os
import subprocess
from pathlib import Path

import anthropic
import openai
import pytest
from anthropic.types import message_create_params
from gateways import route
from google.genai import types as gemini
from openai.types.chat import completion_create_params
from servers import STREAM_HEAD, event
from test_sdks import typed

from scripts import engine
from scripts.harness import TEST_DATA, simulator

QUESTION = [{"role": "user", "content": "Answer in 6 words."}]
SCHEMA = {"type": "object", "properties": {"query": {"type": "string"}}}
GPT_TOOLS = [{"type": "function", "function": {"name": "search", "parameters": SCHEMA}}]
CLAUDE_TOOLS = [{"name": "search", "input_schema": SCHEMA}]
APIS = ["openai-chat", "anthropic", "gemini"]
STREAMS = TEST_DATA / "streams"
EXPECTED = json.loads((STREAMS / "expected.json").read_text()) if STREAMS.is_dir() else {}
PICTURE = "aGVsbG8="


@pytest.fixture(autouse=True)
def direct(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture(scope="module")
def url():
    with simulator(
        "--base-delay", "1ms", "--tpot", "0.1ms", "--reasoning", "5", "--model", "m"
    ) as address:
        yield address


def gpt(gateway, strict=True):
    return openai.OpenAI(
        base_url=f"{gateway.url}/v1", api_key="k", max_retries=0, _strict_response_validation=strict
    )


def claude(gateway):
    return anthropic.Anthropic(
        base_url=gateway.url, api_key="k", max_retries=0, _strict_response_validation=True
    )


def gpt_replies(sdk, **asked):
    with sdk.chat.completions.stream(
        model="m", stream_options={"include_usage": True}, **asked
    ) as stream:
        return [stream.get_final_completion(), sdk.chat.completions.create(model="m", **asked)]


def claude_replies(sdk, **asked):
    with sdk.messages.stream(model="m", max_tokens=99, **asked) as stream:
        return [stream.get_final_message(), sdk.messages.create(model="m", max_tokens=99, **asked)]


@pytest.mark.parametrize("api", APIS)
def test_openai_converses_and_calls_tools_at_any_target(serve, url, api):
    with gpt(serve(config=route([url], a=f'api = "{api}"'))) as sdk:
        for reply in gpt_replies(sdk, messages=QUESTION):
            (choice,) = reply.choices
            assert (len(choice.message.content.split()), choice.finish_reason) == (8, "stop")
            assert len(choice.message.reasoning_content.split()) == 5
            assert reply.usage.completion_tokens == 13
        for reply in gpt_replies(sdk, messages=QUESTION, tools=GPT_TOOLS):
            message = reply.choices[0].message
            (call,) = message.tool_calls
            assert (call.function.name, reply.choices[0].finish_reason) == ("search", "tool_calls")
            assert json.loads(call.function.arguments)
            result = {"role": "tool", "tool_call_id": call.id, "content": "found"}
            again = sdk.chat.completions.create(
                model="m", messages=[*QUESTION, message, result], tools=GPT_TOOLS
            )
            assert again.choices[0].message.content
        assert [model.id for model in sdk.models.list()] == ["m"]


@pytest.mark.parametrize("api", APIS)
def test_anthropic_converses_and_calls_tools_at_any_target(serve, url, api):
    with claude(serve(config=route([url], a=f'api = "{api}"'))) as sdk:
        for reply in claude_replies(sdk, messages=QUESTION):
            thinking, text = reply.content
            assert (len(thinking.thinking.split()), len(text.text.split())) == (5, 8)
            assert (reply.stop_reason, reply.usage.output_tokens) == ("end_turn", 13)
            assert reply.usage.input_tokens > 0
        for reply in claude_replies(sdk, messages=QUESTION, tools=CLAUDE_TOOLS):
            call = reply.content[-1]
            assert (call.name, reply.stop_reason, bool(call.input)) == ("search", "tool_use", True)
            result = [{"type": "tool_result", "tool_use_id": call.id, "content": "found"}]
            turns = [
                {"role": "assistant", "content": reply.content},
                {"role": "user", "content": result},
            ]
            again = sdk.messages.create(
                model="m", max_tokens=99, messages=QUESTION + turns, tools=CLAUDE_TOOLS
            )
            assert again.content[-1].text
        assert [model.id for model in sdk.models.list()] == ["m"]


@pytest.mark.filterwarnings("ignore:deprecated")
def test_the_other_calls_need_no_configuration(serve, url):
    gateway = serve(url)
    with gpt(gateway) as sdk, claude(gateway) as other:
        with sdk.responses.stream(model="m", input="Answer in 6 words.") as stream:
            assert stream.get_final_response().output_text
        assert sdk.completions.create(model="m", prompt="hi", max_tokens=20).choices[0].text
        assert other.messages.count_tokens(model="m", messages=QUESTION).input_tokens > 0
        assert [model.id for model in sdk.models.list()] == ["m"]


def use_from_node(gateway, required, model):
    modules = required(engine.find_node_modules(), "openai package for Node")
    script = Path(__file__).with_name("openai_client.cjs")
    env = os.environ | {"NODE_PATH": str(modules)}
    return json.loads(
        subprocess.check_output(["node", script, f"{gateway.url}/v1", model], env=env)
    )


@pytest.mark.parametrize("api", APIS)
def test_openai_for_node(serve, url, required, api):
    found = use_from_node(serve(config=route([url], a=f'api = "{api}"')), required, "m")
    assert len(found["streamed"].split()) == len(found["whole"].split()) == 8


def test_all_three_sdks_on_the_real_engine(serve, required):
    model, server = (
        required(engine.find_model(), "model"),
        required(engine.find_server(), "llama-server"),
    )
    question = [{"role": "user", "content": "What is the capital of France?"}]
    with (
        engine.serve(server, model, "--temp", "0", "--embeddings", "--pooling", "mean") as address,
        gpt(gateway := serve(address), False) as sdk,
    ):
        assert len(sdk.embeddings.create(model="m", input="hi").data[0].embedding) > 100
        assert gateway.stop()[0]["input_tokens"] > 0
    with engine.serve(server, model, "--temp", "0") as address:
        for gateway in (serve(address), serve(config=route([address]))):
            with (
                gpt(gateway, False) as sdk,
                anthropic.Anthropic(base_url=gateway.url, api_key="k") as other,
            ):
                assert all(
                    "Paris" in reply.choices[0].message.content
                    for reply in gpt_replies(sdk, messages=question)
                )
                assert all(
                    "Paris" in reply.content[0].text
                    for reply in claude_replies(other, messages=question)
                )
            assert use_from_node(gateway, required, "m")["streamed"]
            assert {record["status"] for record in gateway.stop()} == {"ok"}


@pytest.mark.parametrize(
    "name", [name for name in EXPECTED if EXPECTED[name]["dialect"] != "gemini"]
)
@pytest.mark.parametrize("targets", [1, 2])
def test_recordings_relay_unchanged(serve, upstream, name, targets):
    data, expected = (STREAMS / name).read_bytes(), EXPECTED[name]
    api = expected["dialect"]
    pieces = [data[at : at + 97] for at in range(0, len(data), 97)]
    own = f'api = "{api}"'
    # Every target fails alike, so a reply that arrives in one read is tried at both.
    gateway = serve(config=route([upstream([STREAM_HEAD, *pieces])] * targets, a=own, b=own))
    path = {"openai-chat": "chat/completions", "openai-responses": "responses"}.get(api, "messages")
    assert gateway.send({"model": "m", "stream": True}, f"/v1/{path}").body == data
    (record,) = gateway.stop()
    assert record["status"] == ("stream_error" if expected["ends_in_error"] else "ok")
    if expected["output_tokens"]:
        assert record["output_tokens"] == expected["output_tokens"]


@pytest.mark.parametrize(
    ("name", "client"),
    [
        (name, client)
        for name in EXPECTED
        for client in APIS[:2]
        if EXPECTED[name]["dialect"] in set(APIS) - {client}
    ],
)
def test_recordings_translate_to_streams_that_the_sdks_accept(serve, upstream, name, client):
    expected = EXPECTED[name]
    server = upstream(STREAM_HEAD + (STREAMS / name).read_bytes())
    gateway = serve(config=route([server], a=f'api = "{expected["dialect"]}"'))

    def counts():
        if client == "anthropic":
            with claude(gateway) as sdk:
                reply = claude_replies(sdk, messages=QUESTION)[0]
            assert reply.content
            return reply.usage.input_tokens + (
                reply.usage.cache_read_input_tokens or 0
            ), reply.usage.output_tokens
        with gpt(gateway) as sdk:
            reply = gpt_replies(sdk, messages=QUESTION)[0]
        assert reply.choices[0].message.content or reply.choices[0].message.tool_calls
        return reply.usage.prompt_tokens, reply.usage.completion_tokens

    if expected["ends_in_error"]:
        with pytest.raises(
            (anthropic.APIError, openai.APIError), match=r"Token limit|validation failed"
        ):
            counts()
    else:
        apart = expected["reasoning_tokens"] if expected["dialect"] == "gemini" else 0
        assert counts() == (expected["input_tokens"], expected["output_tokens"] + apart)


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize(
    ("fault", "said"),
    [("truncate", "no finish reason"), ("error-midway", "imulated"), ("rate-limit", "imulated")],
)
def test_each_sdk_raises_on_a_failure(serve, api, fault, said):
    with simulator(
        "--base-delay", "1ms", "--tpot", "1ms", "--model", "m", "--fault", fault
    ) as address:
        gateway = serve(f"{address} --api {api}")
        limited = fault == "rate-limit"
        with (
            gpt(gateway) as sdk,
            pytest.raises(openai.RateLimitError if limited else openai.APIError, match=said),
        ):
            list(sdk.chat.completions.create(model="m", messages=QUESTION, stream=True))
        with (
            claude(gateway) as sdk,
            pytest.raises(anthropic.RateLimitError if limited else anthropic.APIError, match=said),
        ):
            list(sdk.messages.create(model="m", messages=QUESTION, max_tokens=99, stream=True))


def test_a_bare_url_that_lacks_anthropics_api_is_translated_to(serve, upstream):
    calls = [
        event(tool_calls=[{"index": index, "id": f"c{index}", "function": {"name": "search"}}])
        for index in (0, 1)
    ] + [
        event(tool_calls=[{"index": index, "function": {"arguments": text}}])
        for index, text in ((1, '{"query"'), (0, '{"query":"a"}'), (1, ':"b"}'))
    ]
    stream = STREAM_HEAD + b"".join(calls) + b"data: [DONE]\n\n"
    server = upstream(lambda head, _: b"HTTP/1.0 404 X\r\n\r\n" if "/messages" in head else stream)
    with claude(serve(server.address)) as sdk:
        for reply in claude_replies(sdk, messages=QUESTION, tools=CLAUDE_TOOLS):
            assert [(call.id, call.input["query"]) for call in reply.content] == [
                ("c0", "a"),
                ("c1", "b"),
            ]
    assert (len(server.seen), server.header("authorization")) == (3, "Bearer k")


def test_translated_requests_fit_the_providers_own_types(serve, upstream):
    server = upstream()
    tables = "".join(
        f'[targets.{api}]\nurl = "{server.address}"\napi = "{api}"\nmodel = "x"\n' for api in APIS
    )
    gateway = serve(config=tables)
    image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PICTURE}"}}
    call = {
        "id": "c",
        "type": "function",
        "function": {"name": "search", "arguments": '{"query": "q"}'},
    }
    asked = {
        "messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": [{"type": "text", "text": "What?"}, image]},
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "c", "content": "found"},
        ],
        "tools": GPT_TOOLS,
        "tool_choice": "required",
        "reasoning_effort": "low",
        "response_format": {"type": "json_schema", "json_schema": {"name": "a", "schema": SCHEMA}},
        "stop": "END",
    }
    gateway.send({"model": "anthropic", **asked})
    for_claude = server.body
    typed(message_create_params.MessageCreateParamsNonStreaming)(for_claude)
    assert for_claude["messages"][0]["content"][1]["source"]["data"] == PICTURE

    gateway.send(for_claude | {"model": "openai-chat"}, "/v1/messages")
    typed(completion_create_params.CompletionCreateParamsNonStreaming)(server.body)
    assert server.body["messages"][1] == asked["messages"][1]
    assert server.body["messages"][2]["tool_calls"] == [call]

    gateway.send({"model": "gemini", **asked})
    for_gemini = server.body
    gateway.send(for_claude | {"model": "gemini"}, "/v1/messages")
    assert for_gemini["contents"] == server.body["contents"]
    contents = [
        gemini.Content.model_validate_json(json.dumps(each)) for each in for_gemini["contents"]
    ]
    assert contents[0].parts[1].inline_data.data == b"hello"
    assert contents[2].parts[0].function_response.name == "search"
    gemini.GenerationConfig.model_validate(for_gemini["generationConfig"])
    gemini.Tool.model_validate(for_gemini["tools"][0])
    gemini.ToolConfig.model_validate(for_gemini["toolConfig"])

    refused = gateway.send({"model": "anthropic", **asked, "logit_bias": {"1": 1}})
    assert (refused.status, "logit_bias" in refused.json["error"]["message"]) == (400, True)
    gateway.send({"model": "gemini", "input": "a"}, "/v1/responses")
    assert server.body["contents"] == [{"role": "user", "parts": [{"text": "a"}]}]
