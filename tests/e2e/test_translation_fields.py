"""Every field of the official SDKs' types is carried, refused by name, or listed as dropped.

A field is carried if changing it changes what the target is sent.
"""

import contextlib
import functools
import http.client
import json
import re
import socketserver
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Required

import ollama._types as ollama
import pytest
from anthropic.types.beta import BetaMessage, message_create_params
from google.genai import types as genai
from openai.types import chat, responses
from sdk_types import (
    ABSENT,
    CALL_IDS,
    SCHEMAS,
    TOOL_NAMES,
    choices,
    fields,
    is_object,
    item_of,
    members,
    samples,
    smallest,
    tags,
)
from servers import listening, read_request, response
from typing_extensions import TypedDict

MANUAL = (Path(__file__).parents[2] / "docs/reference/translation.md").read_text()
CALLS = list(zip(CALL_IDS, TOOL_NAMES, strict=True))
HI = {"role": "user", "content": "hi"}
PICTURE = {"inlineData": {"mimeType": "image/png", "data": "YWJj"}}


def hints(kind, *less):
    return {name: hint for name, (hint, _) in fields(kind).items() if name not in less}


def in_each_role(kind, roles, **given):
    """These SDKs have one type for all roles, though what a message holds depends on its role."""
    variants = [
        TypedDict(role, hints(kind) | given | {"role": Required[Literal[role]]}, total=False)
        for role in roles
    ]
    return list[functools.reduce(lambda a, b: a | b, variants)]


def gemini_fields():
    """The SDK takes a flat config, and sends some of it under generationConfig."""
    for_the_sdk = (
        "httpOptions shouldReturnHttpResponse automaticFunctionCalling automaticContinuation"
    )
    flat = hints(genai.GenerateContentConfig, *for_the_sdk.split())
    inner = hints(genai.GenerationConfig) | {"imageConfig": flat["imageConfig"]}
    return {name: hint for name, hint in flat.items() if name not in inner} | {
        "contents": in_each_role(genai.Content, ["user", "model"]),
        "systemInstruction": genai.Content,
        "tools": list[genai.Tool],
        "generationConfig": TypedDict("GenerationConfig", inner, total=False),
    }


@dataclass
class Client:
    path: str
    fields: dict
    turns: str
    question: dict
    calls: list  # earlier turns, which a tool's result can answer
    tools: list
    also: dict = field(default_factory=dict)  # what a type needs, though the SDK does not say so


CLIENTS = {
    "Chat": Client(
        "/v1/chat/completions",
        hints(chat.completion_create_params.CompletionCreateParamsNonStreaming),
        "messages",
        HI,
        [
            {
                "role": "assistant",
                "tool_calls": [{"id": i, "function": {"name": name}} for i, name in CALLS],
                "function_call": {"name": "f"},
            }
        ],
        [{"type": "function", "function": {"name": name}} for name in TOOL_NAMES],
        {"FileFile": ["file_data"], "JSONSchema": ["schema"]},
    ),
    "Responses": Client(
        "/v1/responses",
        hints(responses.response_create_params.ResponseCreateParamsNonStreaming),
        "input",
        HI,
        [
            {"type": "function_call", "call_id": i, "name": name, "arguments": "{}"}
            for i, name in CALLS
        ],
        [{"type": "function", "name": name} for name in TOOL_NAMES],
        {
            "ResponseInputImageParam": ["image_url"],
            "ResponseInputImageContentParam": ["image_url"],
            "ResponseInputFileParam": ["file_data"],
            "ResponseInputFileContentParam": ["file_data"],
            "FunctionCallOutput": ["call_id"],
            "ToolSearchToolParam": {"execution": "client"},
            "ToolSearchCall": {"execution": "client", "call_id": "c3"},
            "ResponseToolSearchOutputItemParamParam": {"execution": "client", "call_id": "c1"},
        },
    ),
    "Anthropic": Client(
        "/v1/messages",
        # The SDK sends the last three as headers.
        hints(
            message_create_params.MessageCreateParamsNonStreaming,
            *("betas", "user_profile_id", "workspace_id"),
        ),
        "messages",
        HI,
        [
            {
                "role": "assistant",
                "content": [{"type": "tool_use", "id": i, "name": name} for i, name in CALLS],
            }
        ],
        [{"name": name, "input_schema": SCHEMAS[0]} for name in TOOL_NAMES],
        {"BetaCompactionBlockParam": ["content"], "BetaSystemMessageParam": ["content"]},
    ),
    "Gemini": Client(
        "/v1beta/models/{}:generateContent",
        gemini_fields(),
        "contents",
        {"role": "user", "parts": [{"text": "hi"}, PICTURE]},
        [{"role": "model", "parts": [{"functionCall": {"id": i, "name": n}} for i, n in CALLS]}],
        [{"functionDeclarations": [{"name": name} for name in TOOL_NAMES]}],
        {
            "Blob": ["data", "mimeType"],
            "FunctionResponseBlob": ["data", "mimeType"],
            "FileData": ["fileUri", "mimeType"],
            "FunctionResponseFileData": ["fileUri", "mimeType"],
            "FunctionCall": ["name"],
            "FunctionResponse": ["name"],
            "FunctionResponsePart": ["inlineData"],
            "FunctionDeclaration": ["name"],
        },
    ),
    "Ollama": Client(
        "/api/chat",
        hints(ollama.ChatRequest)
        | {
            "options": ollama.Options,
            "messages": in_each_role(
                ollama.Message, ["system", "user", "assistant", "tool"], images=list[str]
            ),
        },
        "messages",
        HI,
        [{"role": "assistant", "tool_calls": [{"function": {"name": n}} for n in TOOL_NAMES]}],
        [{"type": "function", "function": {"name": name}} for name in TOOL_NAMES],
        {"Tool": ["function"], "Function": ["name"]},
    ),
}


def chat_reply(reason="stop", **more):
    return {"id": "r", "choices": [{"message": {"content": "hi", **more}, "finish_reason": reason}]}


def responses_reply(reason="completed", *more):
    status = reason if reason in STATUSES else "incomplete"
    text = {"type": "message", "content": [{"type": "output_text", "text": "hi"}]}
    details = None if reason in STATUSES else {"reason": reason}
    head = {"id": "r", "object": "response", "status": status, "incomplete_details": details}
    return head | {"output": [text, *more]}


def anthropic_reply(reason="end_turn", *more):
    content = [{"type": "text", "text": "hi"}, *more]
    return {"id": "r", "type": "message", "content": content, "stop_reason": reason}


def gemini_reply(reason="STOP", *more):
    content = {"parts": [{"text": "hi"}, *more]}
    return {"responseId": "r", "candidates": [{"content": content, "finishReason": reason}]}


def values(kind, name):
    return [value for each in members(hints(kind)[name]) for value in choices(each)]


STATUSES = values(responses.Response, "status")
TARGETS = {
    "Chat": ("openai-chat", chat_reply),
    "Responses": ("openai-responses", responses_reply),
    "Anthropic": ("anthropic", anthropic_reply),
    "Gemini": ("gemini", gemini_reply),
}


class Link:
    """One connection through the gateway to a target that notes what it is sent."""

    def __init__(self, serve, target, stack):
        api, make = TARGETS[target]
        self.reply, self.received = make(), None
        link = self

        class Handler(socketserver.StreamRequestHandler):
            def handle(self):
                with contextlib.suppress(OSError):
                    while (request := read_request(self.rfile))[0]:
                        link.received = request[1]
                        self.wfile.write(
                            response(200, link.reply, "Content-Type: application/json\r\n")
                        )

        address = stack.enter_context(listening(Handler))
        config = f'[targets.m]\nurl = "{address}"\napi = "{api}"\nmodel = "m"\nonly_api = true\n'
        self.connection = http.client.HTTPConnection("127.0.0.1", serve(config=config).port, 120)
        stack.callback(self.connection.close)

    def post(self, client, body):
        self.received = None
        usual = {} if "{}" in client.path else {"model": "m", "stream": False}
        self.connection.request("POST", client.path.format("m"), json.dumps(usual | body).encode())
        reply = self.connection.getresponse()
        return reply.status, reply.read().decode()


@pytest.fixture
def link_to(serve):
    with contextlib.ExitStack() as stack:
        yield lambda target: Link(serve, target, stack)


def rows(heading):
    section = MANUAL.partition(f"# {heading}\n")[2].partition("\n#")[0]
    found = [line.strip("|").split("|") for line in section.splitlines() if line.startswith("|")]
    return [[cell.strip() for cell in row] for row in found[2:]]


def quoted(cell):
    return re.findall("`([^`]+)`", cell)


def is_listed(path, names):
    """Are the parts of one of the names in the path, in order, and from its start unless `*`?"""

    def matches(first, *others):
        rest = iter(path)
        return (first == "*" or first == next(rest)) and all(part in rest for part in others)

    return any(matches(*name.split(".")) for name in names)


class Refusal(str):
    __slots__ = ()


# What a refusal may call a field, in words that fit every API.
OTHER_WORDS = {
    "audio": "input_audio audio_url",
    "file": "images document fileData inlineData mediaResolution",
    "media": "image images document fileData inlineData mediaResolution",
    "URL": "file_url",
    "mcp": "mcp_approval_response",
    "repetition_penalty": "repeat_penalty",
    "web_search": "web_search_options",
}
TOO_GENERAL = {"messages", "input", "contents", "content", "parts", "user", "assistant", "message"}

# These mean something only beside another field.
COMPANIONS = {
    "thought": {"text": "one"},
    "thoughtSignature": {"text": "one"},
    "mediaResolution": PICTURE,
    "propertyOrdering": {"properties": {"three": {}, "two": {}, "one": {}}},
}


def plain(text):
    return re.sub("[^a-z0-9]", "", str(text).lower())


class Walk:
    def __init__(self, client, link):
        self.client, self.link = client, link
        self.carried, self.dropped, self.unnamed = set(), set(), {}
        self.seen = set()
        self.outcomes = {}

    def outcome(self, body):
        """What the target was sent, or the Refusal."""
        key = json.dumps(body)
        if key not in self.outcomes:
            status, text = self.link.post(self.client, body)
            assert status == (200 if self.link.received else 400), (body, text)
            message = re.search(r"cannot translate (.*) for m,", text)
            self.outcomes[key] = self.link.received or Refusal(message[1] if message else text)
        return self.outcomes[key]

    def request(self, name, value):
        client = self.client
        body = {client.turns: [client.question], "tools": client.tools}
        if name == client.turns and not isinstance(value, str):
            own = [] if value is ABSENT else value
            return body | {name: [client.question, *client.calls, *own, client.question]}
        if value is ABSENT:
            return {key: each for key, each in body.items() if key != name}
        return body | {name: value}

    def run(self):
        for name, hint in self.client.fields.items():
            if name not in ("model", "stream"):
                self.walk(hint, (name,), functools.partial(self.request, name), optional=True)

    def judge(self, path, put, tried, optional, names=()):
        outcomes = [self.outcome(put(value)) for value in tried]
        refusals = {
            each: v for each, v in zip(outcomes, tried, strict=True) if isinstance(each, Refusal)
        }
        for refusal, value in refusals.items():
            words = {*path, *names, str(value)} - TOO_GENERAL
            words |= {word for word, of in OTHER_WORDS.items() if words & set(of.split())}
            if not any(plain(word) in plain(refusal) for word in words if plain(word)):
                self.unnamed[".".join(path)] = refusal
        if not refusals:
            if optional and len(tried) == 1:
                outcomes.append(self.outcome(put(ABSENT)))
            (self.carried if len(set(outcomes)) > 1 else self.dropped).add(path)

    def walk(self, hint, path, put, optional):
        """`put` gives the request that has a value at the path."""
        kinds = members(hint)
        plain_kinds = [kind for kind in kinds if not is_object(kind) and not item_of(kind)]
        tried = [value for kind in plain_kinds for value in samples(kind, path[-1])]
        if len(tried) > 1 or (tried and optional):
            self.judge(path, put, tried, optional)
        for kind in kinds:
            if is_object(kind):
                self.walk_object(kind, path, put)
            elif item := item_of(kind):
                self.walk(item, path, lambda v: put(v if v is ABSENT else [v]), optional=True)

    def walk_object(self, kind, path, put):
        base = smallest(kind, also=self.client.also)
        path = (*path, *tags(kind).values())
        own = {name: each for name, each in fields(kind).items() if name not in tags(kind)}
        if not own or isinstance(self.outcome(put(base)), Refusal):
            self.judge(path, put, [base], optional=True, names=[*base, *map(str, base.values())])
            return
        # Once for each role and each field that holds it, which also ends a recursion.
        if (place := (kind, path[:2], path[-2:] if tags(kind) else path[-1])) in self.seen:
            return
        self.seen.add(place)
        for name, (hint, _) in own.items():

            def put_field(value, name=name):
                rest = {key: each for key, each in base.items() if key != name}
                if name == "fileData":  # it takes the place of inlineData
                    rest = {}
                if kind in (genai.Part, genai.Schema):
                    rest |= COMPANIONS.get(name, {})
                return put(rest if value is ABSENT else rest | {name: value})

            self.walk(hint, (*path, name), put_field, optional=name not in base)


@pytest.mark.parametrize(("source", "target"), [(a, b) for a in CLIENTS for b in TARGETS if a != b])
def test_no_field_of_a_request_is_lost_in_silence(link_to, source, target):
    client = CLIENTS[source]
    walk = Walk(client, link_to(target))
    walk.run()
    listed = [
        name
        for of, towards, names, _ in rows("Dropped from requests")
        if (of == "Any" or source in of) and (towards == "Any" or target in towards)
        for name in quoted(names)
    ]
    lost = [".".join(path) for path in walk.dropped if not is_listed(path, listed)]
    assert not lost, "\n".join(sorted(lost))
    assert walk.unnamed == {}
    assert {client.turns, "tools"} <= {path[0] for path in walk.carried}


ENDINGS = {
    "Chat": values(chat.chat_completion.Choice, "finish_reason"),
    "Responses": [each for each in STATUSES if each != "incomplete"]
    + values(responses.response.IncompleteDetails, "reason"),
    "Anthropic": values(BetaMessage, "stop_reason"),
    "Gemini": choices(genai.FinishReason),
}


def answer(link, target, reply):
    """The status, and the reply less what differs each time."""
    client = CLIENTS["Anthropic" if target == "Chat" else "Chat"]
    link.reply = reply
    status, text = link.post(client, {"messages": [HI]})
    return status, json.loads(text) | {"created": 0, "usage": 0}


@pytest.mark.parametrize("target", TARGETS)
def test_each_ending_becomes_what_the_manual_says(link_to, target):
    link = link_to(target)
    column = list(TARGETS).index(target) + 1
    listed = {name: row[0] for row in rows("Endings") for name in quoted(row[column])}
    words = {"stop": "Complete", "length": "Cut short", "content_filter": "Filtered"}
    words |= {"end_turn": "Complete", "max_tokens": "Cut short", "refusal": "Filtered"}
    found = {}
    for reason in [*ENDINGS[target], "unheard_of"]:
        status, reply = answer(link, target, TARGETS[target][1](reason))
        ending = status == 200 and (
            reply.get("stop_reason") or reply["choices"][0]["finish_reason"]
        )
        found[reason] = words[ending] if ending else "Failed"
    assert found == {reason: listed.get(reason) for reason in found} | {"unheard_of": "Failed"}


def outputs(target):
    """A reply for each kind of output, by its name."""
    if target == "Chat":
        for name, hint in hints(chat.ChatCompletionMessage, "role", "content").items():
            yield name, chat_reply(**{name: smallest(hint, name)})
    elif target == "Gemini":
        for name, hint in hints(genai.Part).items():
            kind = members(hint)[0]
            also = {kind.__name__: list(fields(kind))} if is_object(kind) else {}
            yield name, gemini_reply("STOP", {name: smallest(kind, name, also)})
    else:
        whole, name, make, reason = {
            "Responses": (responses.Response, "output", responses_reply, "completed"),
            "Anthropic": (BetaMessage, "content", anthropic_reply, "end_turn"),
        }[target]
        for kind in members(item_of(hints(whole)[name])):
            yield tags(kind)["type"], make(reason, smallest(kind))


@pytest.mark.parametrize("target", TARGETS)
def test_no_kind_of_output_is_lost_in_silence(link_to, target):
    link = link_to(target)
    usual = answer(link, target, TARGETS[target][1]())
    assert usual[0] == 200
    dropped = {name for name, reply in outputs(target) if answer(link, target, reply) == usual}
    listed = [quoted(names) for of, names, _ in rows("Dropped from replies") if of == target]
    assert " ".join(sorted(dropped.difference(*listed))) == ""
