"""Responses clients in front of an engine that has chat alone, and counting tokens across APIs."""

import json

import anthropic
import openai
import pytest
from gateways import HI, closing, route, said, saying

KEYS = '[keys.web]\nkey_env = "WEB"\n[keys.ops]\nkey_env = "OPS"\n'
SECRETS = {"WEB": "key-of-the-web", "OPS": "key-of-the-ops"}
NO_PATH = closing(404, {"detail": "Not Found"})


def chat_only(head, body):
    if not head.startswith("POST /v1/chat/completions"):
        return NO_PATH
    return saying(lambda request: f"answer {len(request['messages'])}")(head, body)


def client(gateway, key="unused-key"):
    return openai.OpenAI(base_url=f"{gateway.url}/v1", api_key=key, max_retries=0)


def paths(server):
    return [head.split()[1] for head, _ in server.seen]


def test_an_engine_without_responses_is_asked_in_chat(serve, upstream):
    engine = upstream(chat_only)
    with client(serve(engine.address)) as sdk:
        assert sdk.responses.create(model="m", input="hi").output_text == "answer 1"
    assert paths(engine) == ["/v1/responses", "/v1/chat/completions"]


def test_only_api_never_tries_the_clients_own(serve, upstream):
    engine = upstream(chat_only)
    with client(serve(config=route([engine], a="only_api = true"))) as sdk:
        sdk.responses.create(model="m", input="hi")
    assert paths(engine) == ["/v1/chat/completions"]


def test_a_404_about_a_response_is_the_answer(serve, upstream):
    server = upstream(closing(404, {"error": {"message": "Previous response 'resp_1' not found."}}))
    reply = serve(config=route([server])).send(
        {"model": "m", "input": "hi", "previous_response_id": "resp_1"}, "/v1/responses"
    )
    assert (reply.status, paths(server)) == (404, ["/v1/responses"])


@pytest.mark.parametrize("stream", [False, True])
def test_a_stored_conversation_goes_on(serve, upstream, stream):
    engine = upstream(chat_only)
    gateway = serve(config=route([engine], "store_responses = {}") + KEYS, env=SECRETS)
    previous = openai.omit
    with client(gateway, SECRETS["WEB"]) as sdk:
        for words in ["one", "two", "three"]:
            reply = sdk.responses.create(
                model="m", input=words, previous_response_id=previous, stream=stream
            )
            previous = (list(reply)[-1].response if stream else reply).id
    assert [message["content"] for message in engine.body["messages"]] == [
        *["one", "answer 1", "two", "answer 3", "three"]
    ]
    with client(gateway, SECRETS["OPS"]) as sdk, pytest.raises(openai.BadRequestError) as refusal:
        sdk.responses.create(model="m", input="four", previous_response_id=previous)
    assert refusal.value.code == "previous_response_not_found"


def test_an_item_is_found_by_its_reference(serve, upstream):
    engine = upstream(chat_only)
    with client(serve(config=route([engine], "store_responses = {}"))) as sdk:
        item = sdk.responses.create(model="m", input="hi").output[0]
        reference = {"type": "item_reference", "id": item.id}
        sdk.responses.create(model="m", input=[*HI, reference, *HI])
    assert engine.body["messages"] == [*HI, said("assistant", "answer 1"), *HI]


def test_a_stored_conversation_is_counted(serve, upstream):
    engine = upstream(chat_only)
    with client(serve(config=route([engine], "store_responses = {}"))) as sdk:
        first = sdk.responses.create(model="m", input="word " * 800)
        count = sdk.responses.input_tokens.count(
            model="m", input="hi", previous_response_id=first.id
        )
    assert count.input_tokens > 1000


def test_a_prompt_that_is_blocked_is_not_to_be_retried(serve, upstream):
    server = upstream(closing(200, {"promptFeedback": {"blockReason": "SAFETY"}}))
    reply = serve(config=route([server], a='api = "gemini"')).chat(stream=False)
    assert (reply.status, reply.json["error"]["code"]) == (400, "content_filter")


def test_nothing_is_kept_where_the_client_says_so(serve, upstream):
    with client(serve(config=route([upstream(chat_only)], "store_responses = {}"))) as sdk:
        first = sdk.responses.create(model="m", input="hi", store=False)
        with pytest.raises(openai.BadRequestError, match="nothing under the id"):
            sdk.responses.create(model="m", input="hi", previous_response_id=first.id)


def test_without_a_store_the_refusal_names_the_setting(serve, upstream):
    with client(serve(upstream(chat_only).address)) as sdk:
        for previous in ["resp_1", sdk.responses.create(model="m", input="hi").id]:
            with pytest.raises(openai.BadRequestError, match="store_responses"):
                sdk.responses.create(model="m", input="hi", previous_response_id=previous)


def test_a_hosted_tool_is_dropped_only_by_the_setting_that_its_refusal_names(serve, upstream):
    engine = upstream(chat_only)
    gateway = serve(config=route([engine]))
    request = {"model": "m", "input": "hi", "tools": [{"type": "web_search"}]}
    setting = 'drop_tools = ["web_search"]'
    assert setting in gateway.send(request, "/v1/responses").json["error"]["message"]
    gateway.reload(route([engine], setting))
    assert gateway.send(request, "/v1/responses").status == 200
    assert "tools" not in engine.body


@pytest.mark.parametrize(
    ("api", "path", "member"),
    [
        ("openai-chat", "/tokenize", "count"),
        ("openai-responses", "/v1/responses/input_tokens", "input_tokens"),
        ("gemini", "/v1beta/models/m:countTokens", "totalTokens"),
    ],
)
def test_tokens_are_counted_by_the_targets_own_counter(serve, upstream, api, path, member):
    server = upstream(closing(200, {member: 321}))
    gateway = serve(config=route([server], a=f'api = "{api}"'))
    with anthropic.Anthropic(base_url=gateway.url, api_key="unused-key") as sdk:
        count = sdk.messages.count_tokens(model="m", system="Be brief.", messages=HI)
    assert (count.input_tokens, paths(server)) == (321, [path])
    assert "Be brief." in json.dumps(server.body)


@pytest.mark.parametrize(
    ("path", "field"),
    [("/v1/messages/count_tokens", "messages"), ("/v1/responses/input_tokens", "input")],
)
def test_a_count_that_no_target_made_is_marked_as_an_estimate(serve, upstream, path, field):
    gateway = serve(upstream(chat_only).address)
    reply = gateway.send({"model": "m", field: [said("user", "word " * 800)]}, path)
    assert 1000 <= reply.json["input_tokens"] <= 1030
    assert reply.applied == {"estimate"}


def test_a_counters_error_is_no_estimate(serve, upstream):
    server = upstream(closing(401, {"error": {"message": "Bad key."}}))
    gateway = serve(config=route([server], a='api = "gemini"'))
    reply = gateway.send({"model": "m", "messages": HI}, "/v1/messages/count_tokens")
    assert (reply.status, reply.json["error"]["type"]) == (401, "authentication_error")
