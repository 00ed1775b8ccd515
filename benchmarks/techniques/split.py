"""What the gateway sends to prefill and decode servers, beside the engines' own routers."""

import contextlib
import json
import os
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path

from benchmarks import peers
from benchmarks.common import report
from benchmarks.proxies import QUIET
from benchmarks.techniques.client import Json, answering, completion, gateway, routes, said
from scripts import engine

WHERE = {"do_remote_prefill": True, "remote_engine_id": "e", "remote_block_ids": [1, 2, 3]}
CHAT = {"model": "m", "messages": [said("user", "Hello")]}
REQUESTS: list[tuple[str, Json]] = [
    ("chat/completions", CHAT),
    ("chat/completions", CHAT | {"max_tokens": 50, "temperature": 0.5}),
    ("chat/completions", CHAT | {"max_completion_tokens": 50}),
    ("chat/completions", CHAT | {"stream": True, "stream_options": {"include_usage": True}}),
    ("chat/completions", CHAT | {"n": 2}),
    ("completions", {"model": "m", "prompt": "Hello", "max_tokens": 9}),
    ("completions", {"model": "m", "prompt": ["Hello", "there"], "max_tokens": 9}),
]
MODES = {"vllm": "--vllm-pd-disaggregation", "sglang": "launch --pd-disaggregation"}


@contextlib.contextmanager
def their_router(protocol: str, prefill: str, decode: str) -> Iterator[str]:
    port = engine.free_port()
    words = (
        f"{peers.program(f'{protocol}-router')} {MODES[protocol]} --host 127.0.0.1 --port {port}"
        f" --prefill {prefill} 8998 --decode {decode} --log-level error"
        f" --prometheus-host 127.0.0.1 --prometheus-port {engine.free_port()}"
    )
    url = f"http://127.0.0.1:{port}"
    with engine.running(
        words.split(), lambda: engine.is_healthy(f"{url}/readiness"), os.environ | QUIET
    ):
        yield url


def legs(url: str, seen: list[list[Json]]) -> list[Json]:
    """The prefill's and the decode's body for each request, with any room as its shape."""
    found = []
    for path, body in REQUESTS:
        request = urllib.request.Request(
            f"{url}/v1/{path}", json.dumps(body).encode(), {"Content-Type": "application/json"}
        )
        engine.DIRECT.open(request).read()
        time.sleep(0.1)  # a prefill that is sent at once may arrive last
        both = [side.pop() for side in seen]
        if both[0].get("bootstrap_room") != both[1].get("bootstrap_room"):
            raise RuntimeError("the two legs have different rooms")
        for leg in both:
            if "kv_transfer_params" not in leg and "max_completion_tokens" in leg:
                leg["max_tokens"] = leg.pop("max_completion_tokens")  # SGLang takes either name
            if (room := leg.get("bootstrap_room")) is not None:
                leg["bootstrap_room"] = [0] * len(room) if isinstance(room, list) else 0
        found += both
    return found


def bodies(folder: Path) -> list[bool]:
    print(f"Disaggregation (scripted servers, no GPU): both legs of {len(REQUESTS)} requests")
    seen: list[list[Json]] = [[], []]

    def note(side: int, request: Json) -> Json:
        seen[side].append(request)
        whole = completion("Hi")
        whole |= {} if side else {"kv_transfer_params": WHERE}
        whole["choices"][0]["text"] = "Hi"
        return whole

    met = []
    with (
        answering(lambda body: note(0, body)) as prefill,
        answering(lambda body: note(1, body)) as decode,
    ):
        for protocol in MODES:
            version = peers.install(f"{protocol}-router")
            with their_router(protocol, prefill, decode) as url:
                theirs = legs(url, seen)
            table = f'protocol = "{protocol}", prefill = "{prefill}", min_tokens = 0'
            with gateway(folder, routes([decode], f"disaggregate = {{ {table} }}")) as client:
                ours = legs(client.url, seen)
            unlike, defaults = 0, set()
            for number, (own, other) in enumerate(zip(ours, theirs, strict=True)):
                asked = REQUESTS[number // 2][1]
                for name in sorted(own.keys() | other.keys()):
                    if own.get(name) == other.get(name):
                        continue
                    if (
                        name in own
                        or name in asked
                        or name.startswith(("kv_", "bootstrap", "max_", "min_tok"))
                    ):
                        unlike += 1
                        print(f"    leg {number}, {name}: {own.get(name)} and {other.get(name)}")
                    else:
                        defaults.add(f"{name}={json.dumps(other[name])}")
            met.append(
                report(
                    f"fields unlike {protocol}-router {version}'s", str(unlike), "none", not unlike
                )
            )
            print(f"    It also spells out: {', '.join(sorted(defaults)) or 'nothing'}")
    return met
