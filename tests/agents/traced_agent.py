"""A small agent, traced in the way that its first argument names. It prints what it saw.

Each task embeds a question, searches, asks the model for a tool call, runs the tool, and streams
the answer. Only the environment says where the spans go.
"""

import contextlib
import json
import os
import sys
import time
import urllib.request

import openai
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

QUESTION = "Where do quokkas hibernate?"
TOOLS = [{"type": "function", "function": {"name": "look_up", "parameters": {"type": "object"}}}]


def plain_spans(attributes):
    """Spans of the plain SDK, with the attributes that `attributes` gives for a kind and input."""
    tracer = trace.get_tracer("agent")
    return lambda name, kind, text: tracer.start_as_current_span(
        name, attributes=attributes(kind, text)
    )


def openinference():
    from openinference.instrumentation.openai import OpenAIInstrumentor

    OpenAIInstrumentor().instrument()
    return plain_spans(
        lambda kind, text: {"openinference.span.kind": kind.upper(), "input.value": text}
    )


def openllmetry():
    from opentelemetry.instrumentation.openai import OpenAIInstrumentor

    OpenAIInstrumentor().instrument()
    kinds = {"agent": "workflow", "retriever": "task", "tool": "tool"}
    return plain_spans(
        lambda kind, text: {"traceloop.span.kind": kinds[kind], "traceloop.entity.input": text}
    )


def opentelemetry():
    from opentelemetry.instrumentation.openai_v2 import OpenAIInstrumentor

    os.environ["OTEL_SEMCONV_STABILITY_OPT_IN"] = "gen_ai_latest_experimental"
    os.environ["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = "span_only"
    OpenAIInstrumentor().instrument()
    kinds = {"agent": "invoke_agent", "retriever": "retrieval", "tool": "execute_tool"}
    return plain_spans(
        lambda kind, text: {
            "gen_ai.operation.name": kinds[kind],
            "gen_ai.tool.call.arguments": text,
        }
    )


def langfuse():
    """Its own exporter reads no OTEL_ variable, so it takes the place of the application's."""
    import langfuse.openai

    os.environ["LANGFUSE_BASE_URL"] = os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"]
    os.environ["LANGFUSE_OTEL_TRACES_EXPORT_PATH"] = "v1/traces"
    client = langfuse.Langfuse(public_key="made-up", secret_key="made-up")
    return lambda name, kind, text: client.start_as_current_observation(
        name=name, as_type=kind, input=text
    )


def answer(client, span, tool_seconds, seen):
    def note(model, usage):
        seen["calls"].append([model, usage.prompt_tokens, vars(usage).get("completion_tokens")])

    note("sim/fast", client.embeddings.create(model="sim/fast", input=QUESTION).usage)
    with span("search", "retriever", QUESTION):
        url = str(client.base_url.copy_with(path="/search"))
        with urllib.request.urlopen(url, json.dumps({"query": QUESTION}).encode()) as response:
            found = json.load(response)
    messages = [{"role": "user", "content": f"{found['passages']} {QUESTION}"}]
    reply = client.chat.completions.create(model="sim/fast", messages=messages, tools=TOOLS)
    note("sim/fast", reply.usage)
    call = reply.choices[0].message.tool_calls[0]
    with span("look_up", "tool", call.function.arguments):
        began = time.perf_counter()
        time.sleep(tool_seconds)
        seen["tool_ms"].append((time.perf_counter() - began) * 1e3)
    messages.append({"role": "assistant", "tool_calls": [call.model_dump()]})
    messages.append({"role": "tool", "tool_call_id": call.id, "content": "wombats burrow"})
    options = {"stream": True, "stream_options": {"include_usage": True}, "max_tokens": 20}
    chunks = list(client.chat.completions.create(model="sim/fast", messages=messages, **options))
    note("sim/fast", chunks[-1].usage)
    seen["answer"] = "".join(each.delta.content or "" for chunk in chunks for each in chunk.choices)


def main(tracing, tasks, tool_seconds):
    provider = TracerProvider()
    if tracing != "langfuse":
        provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
    client = openai.OpenAI()
    seen = {"calls": [], "tool_ms": []}
    # A first call loads modules for longer than any stage takes.
    answer(client, lambda *_: contextlib.nullcontext(), 0, {"calls": [], "tool_ms": []})
    span = globals()[tracing]()
    client = openai.OpenAI()
    for _ in range(int(tasks)):
        with span("answer_question", "agent", QUESTION):
            answer(client, span, float(tool_seconds), seen)
    print(json.dumps(seen))


main(*sys.argv[1:])
