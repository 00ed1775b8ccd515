"""Builds OTLP JSON. Times are in milliseconds from the start of a trace.

write_traces(path, [trace(n, span("answer", 0, 900, span("search", 0, 300), chat(300, 600)))
                    for n in range(100)])
"""

import itertools
import json

EPOCH_MS = 1_767_225_600_000  # 2026-01-01


def attributes_of(values):
    def typed(value):
        if isinstance(value, bool):
            return {"boolValue": value}
        if isinstance(value, int):
            return {"intValue": str(value)}
        return {"doubleValue" if isinstance(value, float) else "stringValue": value}

    return [{"key": key, "value": typed(v)} for key, v in values.items() if v is not None]


def span(name, start, ms, *children, attributes=None, failed=False, **fields):
    """`fields` go into the OTLP span as they are, such as kind=2."""
    own = {"name": name, "attributes": attributes_of(attributes or {}), **fields}
    if failed:
        own["status"] = {"code": 2}
    return {"own": own, "start": start, "ms": ms, "children": children}


def chat(start, ms, *, model="m", tokens=(100, 20), first=None, name=None, attributes=None, **more):
    """`tokens` are the input's and the output's, and `first` is the time to the first chunk."""
    known = {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": model,
        "gen_ai.usage.input_tokens": tokens[0],
        "gen_ai.usage.output_tokens": tokens[1],
        "gen_ai.response.time_to_first_chunk": None if first is None else first / 1000,
    }
    return span(name or f"chat {model}", start, ms, attributes=known | (attributes or {}), **more)


def tool(name, start, ms, *children, arguments=None, **more):
    known = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": name,
        "gen_ai.tool.call.arguments": arguments,
    }
    return span(name, start, ms, *children, attributes=known, **more)


def trace(number, root, at=None):
    """Its spans as an SDK ends them, with the root last. It starts `number` seconds after EPOCH_MS,
    unless `at` gives its start in milliseconds since 1970."""
    origin = round((EPOCH_MS + 1000 * number if at is None else at) * 1000) * 1000
    ids = itertools.count(1)

    def flatten(node, parent):
        own = f"{(number << 20) + next(ids):016x}"
        for child in node["children"]:
            yield from flatten(child, own)
        yield {
            "traceId": f"{number + 1:032x}",
            "spanId": own,
            "parentSpanId": parent,
            "startTimeUnixNano": str(origin + round(node["start"] * 1e6)),
            "endTimeUnixNano": str(origin + round((node["start"] + node["ms"]) * 1e6)),
            **node["own"],
        }

    return list(flatten(root, ""))


def request(spans, resource=None):
    """The body of one export."""
    attributes = attributes_of({"service.name": "app"} | (resource or {}))
    return {
        "resourceSpans": [
            {"resource": {"attributes": attributes}, "scopeSpans": [{"spans": spans}]}
        ]
    }


def write_traces(path, batches, resource=None):
    """A line for each list of spans, as the Collector's file exporter writes them."""
    path.write_text("".join(json.dumps(request(spans, resource)) + "\n" for spans in batches))
    return str(path)
