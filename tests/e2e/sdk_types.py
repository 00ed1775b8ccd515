"""Reads the official SDKs' types, and makes small values of them."""

import collections.abc
import enum
import functools
import types
import typing
from typing import get_args, get_origin

import pydantic
from typing_extensions import get_type_hints, is_typeddict

ABSENT = object()
SCHEMAS = [{"type": "object", "properties": {name: {"type": "string"}}} for name in "ab"]
BASE64 = ["YWJj", "ZGVm"]
PICTURES = ["data:image/png;base64,YWJj", "https://example.com/b.png"]
TOOL_NAMES = ["f", "g"]
CALL_IDS = ["c1", "c2"]

# Two values for each field whose type does not say what it may hold.
SAMPLES = {
    "arguments": ['{"a":1}', '{"a":2}'],
    "audio_url": [f"data:audio/wav;base64,{data}" for data in BASE64],
    "call_id": CALL_IDS,
    "data": BASE64,
    "file_data": [f"data:application/pdf;base64,{data}" for data in BASE64],
    "file_url": ["https://example.com/a.pdf", "https://example.com/b.pdf"],
    "fileUri": ["https://example.com/a.png", "https://example.com/b.png"],
    "id": CALL_IDS,
    "image_url": PICTURES,
    "images": ["iVBORw0KGgoAAAAA", "iVBORw0KGgoBBBBB"],
    "mimeType": ["image/png", "image/jpeg"],
    "name": TOOL_NAMES,
    "allowedFunctionNames": TOOL_NAMES,
    "responseMimeType": ["application/json", "text/plain"],
    "think": ["low", "high"],
    "tool_call_id": CALL_IDS,
    "tool_name": TOOL_NAMES,
    "tool_use_id": CALL_IDS,
    "url": PICTURES,
}
BY_TYPE = {
    str: ["one", "two"],
    bytes: BASE64,
    bool: [True, False],
    int: [2000, 3000],
    float: [0.25, 0.5],
}


def bare(kind):
    """A type less Annotated, Required and their like."""
    while getattr(get_origin(kind), "_name", None) in ("Required", "NotRequired") or (
        get_origin(kind) is typing.Annotated
    ):
        kind = get_args(kind)[0]
    return bare(kind.__value__) if hasattr(kind, "__value__") else kind


def is_model(kind):
    return isinstance(kind, type) and not get_origin(kind) and issubclass(kind, pydantic.BaseModel)


def is_object(kind):
    return is_typeddict(kind) or is_model(kind)


def members(kind):
    """The members of a union, or the type itself."""
    kind = bare(kind)
    if get_origin(kind) not in (typing.Union, types.UnionType):
        return [kind]
    found = [inner for each in get_args(kind) if each is not type(None) for inner in members(each)]
    # A request may hold a reply's objects, which repeat its own types.
    return [each for each in found if not (is_model(each) and any(map(is_typeddict, found)))]


def item_of(kind):
    origin = get_origin(kind)
    if origin in (list, collections.abc.Iterable, collections.abc.Sequence) or (
        getattr(origin, "__name__", "") == "SequenceNotStr"
    ):
        return get_args(kind)[0]
    return None


def choices(kind):
    if isinstance(kind, type) and not get_origin(kind) and issubclass(kind, enum.Enum):
        return [each.value for each in kind]
    return list(get_args(kind)) if get_origin(kind) is typing.Literal else []


@functools.cache
def fields(kind):
    """Each field's type, and whether it is required, by its name on the wire."""
    if is_model(kind):
        kind.model_rebuild()
        return {
            field.alias or name: (field.annotation, field.is_required())
            for name, field in kind.model_fields.items()
        }
    hints = get_type_hints(kind, include_extras=True)
    return {name: (hint, "Required[" in str(hint)[:40]) for name, hint in hints.items()}


@functools.cache
def tags(kind):
    """The fields that say which member of a union an object is. A type may have two spellings."""
    found = {name: members(hint) for name, (hint, _) in fields(kind).items()}
    return {
        name: choices(found[name][0])[0]
        for name, most in (("role", 1), ("type", 2))
        if len(found.get(name, ())) == 1 and 1 <= len(choices(found[name][0])) <= most
    }


def samples(kind, name):
    """Values of a type that is no object and no list. There are none of what JSON cannot hold."""
    if found := choices(kind):
        return found
    if kind in (str, bytes) and name in SAMPLES:
        return SAMPLES[name]
    if name == "topK":  # the SDK has it as a float
        return BY_TYPE[int]
    if kind in BY_TYPE:
        return BY_TYPE[kind]
    if get_origin(kind) in (dict, collections.abc.Mapping):
        if name == "tools":
            return [{"type": "function", "name": n, "function": {"name": n}} for n in TOOL_NAMES]
        inner = get_args(kind)[1]
        return [{"a": "one"}, {"a": "two"}] if inner is str else SCHEMAS
    return SCHEMAS if kind in (object, typing.Any) else []


def smallest(kind, name="", also=None):
    """A value with only what is required, and the fields or values in `also` for its type."""
    kind = members(kind)[0]
    if is_object(kind):
        wanted = (also or {}).get(kind.__name__, ())
        made = {
            field: smallest(hint, field, also)
            for field, (hint, required) in fields(kind).items()
            if required or field in wanted
        }
        return made | tags(kind) | (wanted if isinstance(wanted, dict) else {})
    if item := item_of(kind):
        return [smallest(item, name, also)]
    return next(iter(samples(kind, name)), "one")
