"""Google's own client through the gateway, translated, and Gemini's failures."""

import json

import pydantic
import pytest
from gateways import closing, route
from google import genai
from google.genai import types
from servers import STREAM_HEAD, event

DONE = b"data: [DONE]\n\n"
THOUGHTS = {"include_thoughts": True}


@pytest.fixture(autouse=True)
def direct(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


def client(gateway):
    return genai.Client(api_key="made-up", vertexai=False, http_options={"base_url": gateway.url})


def weather(city: str) -> str:
    """Says what the weather is."""
    return f"sunny in {city}"


def stream_of(*events):
    return STREAM_HEAD + b"".join(
        b"data: " + json.dumps(each).encode() + b"\n\n" for each in events
    )


def chat_engine(_, body):
    """Reasons and calls the tool for two cities, one after the other, and then answers."""
    request = json.loads(body)
    step = sum(message["role"] == "tool" for message in request["messages"])
    arguments = json.dumps({"city": ["Zürich", "Oslo", ""][step]})
    call = {"index": 0, "id": f"c{step}", "function": {"name": "weather", "arguments": arguments}}
    said = {"tool_calls": [call]} if step < 2 else {"content": "Both are sunny."}
    if not request["stream"]:
        message = {"role": "assistant", "reasoning_content": f"Step {step}.", **said}
        return closing(200, {"choices": [{"message": message, "finish_reason": "stop"}]})
    deltas = [{"reasoning_content": "Step "}, {"reasoning_content": f"{step}."}, said]
    if step < 2:
        call["function"]["arguments"] = arguments[:12]
        deltas.append({"tool_calls": [{"index": 0, "function": {"arguments": arguments[12:]}}]})
    return STREAM_HEAD + b"".join(event(**delta) for delta in deltas) + DONE


@pytest.mark.parametrize("streamed", [True, False])
def test_a_tool_loop_runs_on_a_chat_engine(serve, upstream, streamed):
    server = upstream(chat_engine)
    gateway = serve(config=route([server], a='api = "openai-chat"\nonly_api = true'))
    with client(gateway) as sdk:
        chat = sdk.chats.create(model="m", config={"tools": [weather]})
        if streamed:
            parts = [part for reply in chat.send_message_stream("Where?") for part in reply.parts]
        else:
            parts = chat.send_message("Where?").parts
    assert "".join(part.text or "" for part in parts) == "Both are sunny."
    _, first, result, second, _ = server.body["messages"]
    assert json.loads(first["tool_calls"][0]["function"]["arguments"]) == {"city": "Zürich"}
    assert (result["tool_call_id"], "sunny in Zürich" in result["content"]) == ("c0", True)
    assert [each["reasoning_content"] for each in (first, second)] == ["Step 0.", "Step 1."]
    assert [each["status"] for each in gateway.stop()] == ["ok"] * 3


def test_claudes_signature_returns_to_claude_and_never_reaches_gemini(serve, upstream):
    blocks = [
        {"type": "thinking", "thinking": "Is it ~~~???", "signature": "c2ln+/=="},
        {"type": "tool_use", "id": "toolu_1", "name": "weather", "input": {"city": "Oslo"}},
    ]
    usage = {"input_tokens": 9, "output_tokens": 4}
    message = {"type": "message", "content": blocks, "stop_reason": "tool_use", "usage": usage}
    answer = {"candidates": [{"content": {"parts": [{"text": "Hi"}]}, "finishReason": "STOP"}]}
    servers = {
        "anthropic": upstream(closing(200, message)),
        "gemini": upstream(closing(200, answer)),
    }
    tables = "".join(
        f'[targets.{api}]\nurl = "{server.address}"\napi = "{api}"\nmodel = "x"\nonly_api = true\n'
        for api, server in servers.items()
    )
    config = {
        "tools": [{"function_declarations": [{"name": "weather"}]}],
        "thinking_config": THOUGHTS,
    }
    with client(serve(config=tables)) as sdk:
        reply = sdk.models.generate_content(model="anthropic", contents="Where?", config=config)
        assert (reply.parts[0].thought, reply.function_calls[0].args) == (True, {"city": "Oslo"})
        assert reply.usage_metadata.total_token_count == 13
        result = types.Part.from_function_response(name="weather", response={"output": "sunny"})
        history = ["Where?", reply.candidates[0].content, result]
        for api in servers:
            sdk.models.generate_content(model=api, contents=history, config=config)
    assert servers["anthropic"].body["messages"][1]["content"] == blocks
    (call,) = servers["gemini"].body["contents"][1]["parts"]
    assert call["thoughtSignature"] == "skip_thought_signature_validator"


def test_a_schema_and_a_picture_arrive_in_the_targets_form(serve, upstream):
    class Answer(pydantic.BaseModel):
        count: int | None
        names: list[str] = pydantic.Field(max_length=3)

    message = {"role": "assistant", "content": '{"count": null, "names": ["a"]}'}
    server = upstream(closing(200, {"choices": [{"message": message, "finish_reason": "stop"}]}))
    picture = types.Part.from_bytes(data=b"\xff\xfe\xfd\xfb", mime_type="image/png")
    config = {"response_mime_type": "application/json", "response_schema": Answer, "top_k": 3}
    with client(serve(config=route([server], a="only_api = true"))) as sdk:
        reply = sdk.models.generate_content(model="m", contents=["Who?", picture], config=config)
        with pytest.raises(genai.errors.ClientError, match=r"INVALID_ARGUMENT.*drop_tools"):
            sdk.models.generate_content(
                model="m", contents="Who?", config={"tools": [{"google_search": {}}]}
            )
    assert reply.parsed == Answer(count=None, names=["a"])
    properties = server.body["response_format"]["json_schema"]["schema"]["properties"]
    assert (properties["count"]["type"], properties["names"]["maxItems"]) == (
        ["integer", "null"],
        3,
    )
    image = server.body["messages"][0]["content"][1]["image_url"]
    assert image["url"] == "data:image/png;base64,//79+w=="


def test_a_malformed_call_is_a_failure_relayed_translated_and_benchmarked(
    serve, upstream, tokenpace
):
    server = upstream(
        stream_of(
            {"candidates": [{"content": {"parts": [{"text": "Let me"}]}}]},
            {"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]},
        )
    )
    gateway = serve(config=route([server], a='api = "gemini"'))
    with client(gateway) as sdk:
        replies = list(sdk.models.generate_content_stream(model="m", contents="Hi"))
    assert replies[-1].candidates[0].finish_reason == types.FinishReason.MALFORMED_FUNCTION_CALL
    translated = gateway.send(
        {"model": "m", "messages": [{"role": "user", "content": "Hi"}], "stream": True}
    )
    assert b"MALFORMED_FUNCTION_CALL" in translated.body
    assert [each["status"] for each in gateway.stop()] == ["stream_error"] * 2

    done = tokenpace(f"bench {server.address} --api gemini --model m --requests 2", status=4)
    assert "MALFORMED_FUNCTION_CALL" in done.out + done.err
