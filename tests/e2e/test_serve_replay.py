"""A cache hit equals the original in every field, as the official SDKs read them, or is a miss."""

import contextlib
import json

import anthropic
import openai
import pytest
from gateways import HI, Upstream, closing, route, until
from servers import STREAM_HEAD

CITATION = {
    "type": "char_location",
    "cited_text": "blue",
    "document_index": 0,
    "document_title": "Sky",
    "start_char_index": 0,
    "end_char_index": 4,
}
MESSAGE = {
    "id": "msg_1",
    "type": "message",
    "role": "assistant",
    "model": "claude",
    "content": [
        {"type": "thinking", "thinking": "Let me\nsee 🙂", "signature": "c2ln"},
        {"type": "redacted_thinking", "data": "c2VjcmV0"},
        {"type": "thinking", "thinking": "", "signature": "b21pdHRlZA=="},
        {"type": "text", "text": "It is blue.", "citations": [CITATION, CITATION]},
        {"type": "text", "text": "Look:"},
        {"type": "tool_use", "id": "toolu_1", "name": "f", "input": {"q": 'a "b"', "n": 2**60}},
    ],
    "stop_reason": "stop_sequence",
    "stop_sequence": "END",
    "usage": {"input_tokens": 9, "output_tokens": 7, "service_tier": "priority"},
    "never_heard_of": {"a": [1]},
}
TOKEN = {"token": "a", "logprob": -0.25, "bytes": [97], "top_logprobs": []}
CALL = {"id": "call_1", "type": "function", "function": {"name": "f", "arguments": '{"q": 1}'}}
COMPLETION = {
    "id": "chatcmpl-1",
    "object": "chat.completion",
    "created": 1790000000,
    "model": "gpt",
    "system_fingerprint": "fp_1",
    "service_tier": "flex",
    "choices": [
        {
            "index": 0,
            "message": {"role": "assistant", "content": "ab", "reasoning_content": "Hm, so."},
            "logprobs": {"content": [TOKEN, TOKEN]},
            "finish_reason": "stop",
        },
        {
            "index": 1,
            "message": {"role": "assistant", "tool_calls": [CALL | {"extra_content": {"s": "x"}}]},
            "finish_reason": "tool_calls",
        },
        {"index": 2, "message": {"role": "assistant", "refusal": "No."}, "finish_reason": "stop"},
    ],
    "usage": {
        "prompt_tokens": 9,
        "completion_tokens": 7,
        "total_tokens": 16,
        "completion_tokens_details": {"audio_tokens": 0, "reasoning_tokens": 3},
    },
}


def halves(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]]


def message_events():
    usage = MESSAGE["usage"] | {"output_tokens": 1}
    empty = {"content": [], "stop_reason": None, "stop_sequence": None, "usage": usage}
    yield {"type": "message_start", "message": MESSAGE | empty}
    yield {"type": "ping"}
    for index, block in enumerate(MESSAGE["content"]):
        start, deltas = dict(block), []
        for citation in start.pop("citations", []):
            deltas.append({"type": "citations_delta", "citation": citation})
        for name in ("text", "thinking", "signature"):
            if name in block:
                parts = [block[name]] if name == "signature" else halves(block[name])
                start[name] = ""
                deltas += [{"type": f"{name}_delta", name: part} for part in parts]
        if "input" in block:
            start["input"] = {}
            parts = halves(json.dumps(block["input"]))
            deltas += [{"type": "input_json_delta", "partial_json": part} for part in parts]
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": "stop_sequence", "stop_sequence": "END"}
    yield {"type": "message_delta", "delta": ending, "usage": {"output_tokens": 7}}
    yield {"type": "message_stop"}


def completion_events():
    def chunk(*choices, usage=None):
        kind = {"object": "chat.completion.chunk"}
        return COMPLETION | kind | {"choices": list(choices), "usage": usage}

    def part(index, finish_reason=None, logprobs=None, **delta):
        choice = {"index": index, "delta": delta, "logprobs": logprobs}
        return chunk(choice | {"finish_reason": finish_reason})

    yield from (part(index, role="assistant") for index in range(3))
    yield from (part(0, reasoning_content=text) for text in halves("Hm, so."))
    yield from (part(0, content=text, logprobs={"content": [TOKEN]}) for text in "ab")
    opening = {"index": 0, "function": {"name": "f", "arguments": ""}, "extra_content": {"s": "x"}}
    yield part(1, tool_calls=[CALL | opening])
    for text in halves(CALL["function"]["arguments"]):
        yield part(1, tool_calls=[{"index": 0, "function": {"arguments": text}}])
    yield from (part(2, refusal=text) for text in halves("No."))
    yield from (part(each["index"], each["finish_reason"]) for each in COMPLETION["choices"])
    yield chunk(usage=COMPLETION["usage"])


def stream_of(events):
    def spelled(each):
        name = f"event: {each['type']}\n" if "type" in each else ""
        return f"{name}data: {json.dumps(each)}\n\n"

    done = "" if "type" in events[0] else "data: [DONE]\n\n"
    return STREAM_HEAD + ("".join(map(spelled, events)) + done).encode()


def either(whole, events):
    def script(_, body):
        if json.loads(body).get("stream"):
            return stream_of(events)
        return closing(200, json.dumps(whole, indent=2).encode())

    return script


def from_claude(gateway, stream):
    client = anthropic.Anthropic(base_url=gateway.url, api_key="k", max_retries=0)
    asked = {"model": "m", "messages": HI, "max_tokens": 300}
    if not stream:
        return client.messages.create(**asked).model_dump(exclude_none=True)
    with client.messages.stream(**asked) as events:
        return events.get_final_message().model_dump(exclude_none=True)


def from_gpt(gateway, stream):
    client = openai.OpenAI(base_url=f"{gateway.url}/v1", api_key="k", max_retries=0)
    asked = {"model": "m", "messages": HI, "n": 3, "logprobs": True}
    if not stream:
        return client.chat.completions.create(**asked).model_dump(exclude_none=True)
    with client.chat.completions.stream(**asked, stream_options={"include_usage": True}) as events:
        reply = events.get_final_completion().model_dump(exclude_none=True)
    del reply["choices"][1]["message"]["tool_calls"][0]["index"]
    return reply


@pytest.fixture(autouse=True)
def direct(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.mark.parametrize("stream_first", [False, True])
@pytest.mark.parametrize(
    ("api", "client", "whole", "events"),
    [
        ("anthropic", from_claude, MESSAGE, message_events),
        ("openai-chat", from_gpt, COMPLETION, completion_events),
    ],
    ids=["messages", "chat"],
)
def test_a_hit_in_the_other_form_has_every_field(
    serve, upstream, api, client, whole, events, stream_first
):
    model = upstream(either(whole, list(events())))
    gateway = serve(config=route([model], "cache = {}", a=f'api = "{api}"'))
    assert client(gateway, stream_first) == whole
    assert client(gateway, not stream_first) == whole
    assert len(model.seen) == 1


def test_a_stream_with_parts_of_unknown_meaning_is_not_joined(serve, upstream):
    messages = list(message_events())
    novel = {"type": "novel_delta", "novel": "x"}
    messages.insert(3, {"type": "content_block_delta", "index": 0, "delta": novel})
    model = upstream(either(MESSAGE, messages))
    gateway = serve(config=route([model], "cache = {}", a='api = "anthropic"'))
    for stream in (True, True, False):
        from_claude(gateway, stream)
    assert len(model.seen) == 2

    chunks = list(completion_events())
    for each in chunks[3:5]:
        each["choices"][0]["delta"]["novel"] = "ha"
    model = upstream(either(COMPLETION, chunks))
    gateway.reload(route([model], "cache = {}"))
    for stream in (True, True, False):
        from_gpt(gateway, stream)
    assert len(model.seen) == 2


@pytest.mark.parametrize(("sent", "calls"), [(None, 1), (-len(b"data: [DONE]\n\n"), 2)])
def test_a_stream_is_kept_if_its_client_left_only_at_its_last_event(serve, upstream, sent, calls):
    stream = stream_of(list(completion_events()))
    model = upstream([stream[:sent], Upstream.HANG])
    gateway = serve(config=route([model], "cache = {}"))
    for _ in range(2):
        link = gateway.begin(stream_options={"include_usage": True})
        with contextlib.closing(link), link.getresponse() as reply:
            events = stream[len(STREAM_HEAD) : sent]
            assert reply.read(len(events)) == events
        until(lambda: model.left)
    assert len(model.seen) == calls


def test_a_response_never_comes_with_another_requests_labels(serve, upstream):
    def script(_, body):
        output = [{"type": "message", "content": [{"type": "output_text", "text": "hi"}]}]
        reply = {"id": "resp_1", "object": "response", "status": "completed", "output": output}
        return closing(200, reply | {"metadata": json.loads(body)["metadata"]})

    gateway = serve(config=route([upstream(script)], "cache = {}"))
    replies = [
        gateway.send({"model": "m", "input": "hi", "metadata": {"for": name}}, "/v1/responses")
        for name in "aba"
    ]
    assert [each.json["metadata"]["for"] for each in replies] == list("aba")
    assert [each.cache for each in replies] == ["miss", "miss", "hit"]


def test_clients_that_share_only_a_placeholder_credential_share_no_answer(serve, upstream):
    gateway = serve(config=route([upstream()], "cache = {}"))
    sent = [{"Authorization": "Bearer none", "api-key": key * 32} for key in "aba"]
    assert [gateway.chat(headers=each).cache for each in sent] == ["miss", "miss", "hit"]


def test_a_ping_keeps_the_requests_cache_settings(serve, upstream):
    model = upstream(closing(200, MESSAGE))
    warm = 'keep_warm = { every = "200ms", models = false }'
    gateway = serve(config=route([model], warm, a='api = "anthropic"'))
    settings = {"cache_control": {"type": "ephemeral", "ttl": "1h"}, "inference_geo": "us"}
    asked = {"model": "m", "system": "Be brief. " * 500, "messages": HI, "max_tokens": 9}
    for _ in range(2):
        gateway.send(asked | settings, "/v1/messages")
    until(lambda: len(model.seen) > 2)
    assert model.body["max_tokens"] == 1
    assert settings.items() <= model.body.items()
