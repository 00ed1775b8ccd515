"""The providers' own SDKs read the simulator's replies, and their types take our requests."""

import json
from collections.abc import Iterator

import anthropic
import openai
import pydantic
import pytest
from anthropic.types import message_create_params
from google import genai
from google.genai import types as gemini
from openai.types import completion_create_params
from openai.types.chat import completion_create_params as chat_create_params
from openai.types.responses import response_create_params
from servers import relay

from scripts.harness import simulator

MODEL = "sim/fast"
QUESTION = "Answer in 6 words."
MESSAGES = [{"role": "user", "content": QUESTION}]
SCHEMA = {"type": "object", "properties": {"query": {"type": "string"}}}
FUNCTION = {"name": "search", "description": "Looks it up.", "parameters": SCHEMA}
REASONING, ANSWER = 5, 8


@pytest.fixture(scope="module")
def url():
    quick = ["--base-delay", "1ms", "--tpot", "0.1ms", "--reasoning", str(REASONING)]
    with simulator(*quick) as address:
        yield address


@pytest.fixture(autouse=True)
def direct(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def gpt(url):
    with openai.OpenAI(base_url=f"{url}/v1", api_key="k", _strict_response_validation=True) as sdk:
        yield sdk


@pytest.fixture
def claude(url):
    with anthropic.Anthropic(base_url=url, api_key="k", _strict_response_validation=True) as sdk:
        yield sdk


def test_openai_reads_chat(gpt):
    usage = {"include_usage": True}
    with gpt.chat.completions.stream(model=MODEL, messages=MESSAGES, stream_options=usage) as s:
        streamed = s.get_final_completion()
    for reply in streamed, gpt.chat.completions.create(model=MODEL, messages=MESSAGES):
        message = reply.choices[0].message
        assert len(message.content.split()) == ANSWER
        assert len(message.reasoning_content.split()) == REASONING
        assert reply.usage.completion_tokens == REASONING + ANSWER

    tools = [{"type": "function", "function": FUNCTION}]
    with gpt.chat.completions.stream(model=MODEL, messages=MESSAGES, tools=tools) as stream:
        [choice] = stream.get_final_completion().choices
    [call] = choice.message.tool_calls
    assert (choice.finish_reason, call.function.name) == ("tool_calls", "search")
    assert json.loads(call.function.arguments)
    assert [model.id for model in gpt.models.list()] == [MODEL]


@pytest.mark.filterwarnings("ignore:deprecated")
def test_openai_reads_completions(url):
    # Its type has no room for the null finish_reason that OpenAI's own streams carry.
    with openai.OpenAI(base_url=f"{url}/v1", api_key="k") as sdk:
        whole = sdk.completions.create(model=MODEL, prompt=QUESTION)
        chunks = list(sdk.completions.create(model=MODEL, prompt=QUESTION, stream=True))
    assert "".join(chunk.choices[0].text for chunk in chunks) == whole.choices[0].text != ""
    assert chunks[-1].choices[0].finish_reason == "stop"
    assert whole.usage.completion_tokens == REASONING + ANSWER


def test_openai_reads_responses(gpt):
    with gpt.responses.stream(model=MODEL, input=QUESTION) as stream:
        deltas = [event.delta for event in stream if event.type == "response.output_text.delta"]
        streamed = stream.get_final_response()
    for reply in streamed, gpt.responses.create(model=MODEL, input=QUESTION):
        assert [item.type for item in reply.output] == ["reasoning", "message"]
        assert (reply.output_text, len(deltas)) == ("".join(deltas), ANSWER)
        assert reply.usage.output_tokens_details.reasoning_tokens == REASONING

    tools = [{"type": "function", "strict": False, **FUNCTION}]
    with gpt.responses.stream(model=MODEL, input=QUESTION, tools=tools) as stream:
        call = stream.get_final_response().output[-1]
    assert (call.type, call.name) == ("function_call", "search")
    assert json.loads(call.arguments)


def test_anthropic_reads_messages(claude):
    request = {"model": MODEL, "max_tokens": 100, "messages": MESSAGES}
    with claude.messages.stream(**request) as stream:
        streamed = stream.get_final_message()
    for reply in streamed, claude.messages.create(**request):
        thought, answer = reply.content
        assert (len(thought.thinking.split()), len(answer.text.split())) == (REASONING, ANSWER)
        assert (reply.usage.output_tokens, reply.stop_reason) == (REASONING + ANSWER, "end_turn")

    with claude.messages.stream(**request, tools=[{"name": "search", "input_schema": SCHEMA}]) as s:
        reply = s.get_final_message()
    assert (reply.stop_reason, reply.content[-1].name) == ("tool_use", "search")
    assert reply.content[-1].input


def test_google_reads_gemini(url):
    def parts(replies):
        return [part for reply in replies for part in reply.candidates[0].content.parts]

    with genai.Client(api_key="k", http_options={"base_url": url}) as sdk:
        request = {"model": MODEL, "contents": QUESTION}
        streamed = list(sdk.models.generate_content_stream(**request))
        for replies in streamed, [sdk.models.generate_content(**request)]:
            words = {True: 0, False: 0}
            for part in parts(replies):
                words[bool(part.thought)] += len(part.text.split())
            assert words == {True: REASONING, False: ANSWER}
            usage = replies[-1].usage_metadata
            assert (usage.thoughts_token_count, usage.candidates_token_count) == (REASONING, ANSWER)

        assert [model.name for model in sdk.models.list()] == [f"models/{MODEL}"]
        config = {"tools": [{"function_declarations": [FUNCTION]}]}
        called = parts(sdk.models.generate_content_stream(**request, config=config))
    assert [part.function_call.name for part in called if part.function_call] == ["search"]


def test_each_sdk_reads_an_error_in_a_stream():
    with (
        simulator("--base-delay", "1ms", "--tpot", "0", "--fault", "error-midway") as url,
        openai.OpenAI(base_url=f"{url}/v1", api_key="k") as gpt,
        anthropic.Anthropic(base_url=url, api_key="k") as claude,
    ):
        with pytest.raises(openai.APIError, match="imulated"):
            list(gpt.chat.completions.create(model=MODEL, messages=MESSAGES, stream=True))
        with pytest.raises(anthropic.APIError, match="imulated"):
            list(claude.messages.create(model=MODEL, max_tokens=9, messages=MESSAGES, stream=True))


def whole(value):
    """pydantic checks an Iterable only as it is read."""
    if isinstance(value, dict):
        return {name: whole(member) for name, member in value.items()}
    return [whole(item) for item in value] if isinstance(value, list | Iterator) else value


def typed(params):
    adapter = pydantic.TypeAdapter(params)

    def check(body):
        # A member that the type does not know is dropped, and so shows as a difference.
        assert whole(adapter.validate_python(body)) == body

    return check


def check_gemini(body):
    for content in [*body.pop("contents"), body.pop("systemInstruction", {})]:
        gemini.Content.model_validate(content)
    for tool in body.pop("tools", []):
        gemini.Tool.model_validate(tool)
    gemini.GenerationConfig.model_validate(body.pop("generationConfig"))
    assert body == {}


CHECKS = {
    "openai-chat": lambda: typed(chat_create_params.CompletionCreateParams),
    "openai-completions": lambda: typed(completion_create_params.CompletionCreateParams),
    "openai-responses": lambda: typed(response_create_params.ResponseCreateParams),
    "anthropic": lambda: typed(message_create_params.MessageCreateParams),
    "gemini": lambda: check_gemini,
}
CALL = {
    "id": "c1",
    "type": "function",
    "function": {"name": "search", "arguments": '{"query":"a"}'},
}
WITH_TOOLS = {
    "messages": [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Look up a."},
        {"role": "assistant", "tool_calls": [CALL]},
        {"role": "tool", "tool_call_id": "c1", "content": "It is a letter."},
    ],
    "tools": [{"type": "function", "function": FUNCTION}],
    "stop": ["END"],
}


@pytest.mark.parametrize("api", CHECKS)
def test_our_requests_match_the_sdks_types(tokenpace, url, api):
    (tokenpace.folder / "tools.jsonl").write_text(json.dumps(WITH_TOOLS))
    workloads = ["--requests 1", "--cache warm --turns 2 --tasks 1", "--no-stream --requests 1"]
    if api != "openai-completions":
        workloads += ["--prompts tools.jsonl", "--reasoning low --requests 1"]
    provider = api.partition("-")[0]
    seen = []
    with relay(url, seen) as address:
        variables = ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL")
        env = dict.fromkeys(variables, f"http://{address}") | {f"{provider.upper()}_API_KEY": "k"}
        for flags in workloads:
            tokenpace(f"bench {provider}/{MODEL} --api {api} --output-tokens 4 {flags}", env=env)
    check = CHECKS[api]()
    assert len(seen) > len(workloads)
    for _, body in seen:
        check(body)


def test_the_type_check_can_fail():
    check = CHECKS["anthropic"]()
    good = {"model": "m", "max_tokens": 1, "messages": MESSAGES}
    check(good)
    for bad in ({"ignore_eos": True}, {"messages": [{"role": "tool", "content": "x"}]}):
        with pytest.raises((AssertionError, pydantic.ValidationError)):
            check(good | bad)
