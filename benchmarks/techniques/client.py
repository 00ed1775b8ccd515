"""A client that times its own chat requests, and the servers that it talks to."""

import contextlib
import csv
import http.client
import json
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks.common import QuietHandler, serving
from benchmarks.proxies import proxy
from scripts import engine
from scripts.harness import BINARY, TEST_DATA

Json = dict[str, Any]


@dataclass
class Answer:
    headers: http.client.HTTPMessage
    text: str = ""
    ttft_ms: float = 0
    total_ms: float = 0
    id: str = ""
    cut_short: bool = False
    usage: Json = field(default_factory=dict)

    @property
    def cached_tokens(self) -> int:
        return int(self.usage.get("prompt_tokens_details", {}).get("cached_tokens", 0))

    def applied(self, technique: str) -> bool:
        return technique in self.headers.get("x-tokenpace-applied", "")


def said(role: str, content: str, **more: object) -> Json:
    return {"role": role, "content": content, **more}


class Client:
    """Streams each answer, over one connection."""

    def __init__(self, url: str) -> None:
        self.url = url
        self.link = http.client.HTTPConnection(url.removeprefix("http://"), timeout=600)

    def ask(self, messages: list[Json], **fields: object) -> Answer:
        request = {"model": "m", "messages": messages, "temperature": 0, "stream": True, **fields}
        body = json.dumps(request | {"stream_options": {"include_usage": True}}).encode()
        try:
            return self.send(body)
        except ConnectionError:  # the server had closed an idle connection
            self.link.close()
            return self.send(body)

    def send(self, body: bytes) -> Answer:
        began = time.perf_counter()
        self.link.request(
            "POST", "/v1/chat/completions", body, {"Content-Type": "application/json"}
        )
        reply = self.link.getresponse()
        if reply.status != 200:
            raise RuntimeError(f"HTTP {reply.status}: {reply.read()[:500]!r}")
        answer = Answer(reply.headers)
        for line in reply:
            if not line.startswith(b"data: {"):
                continue
            event = json.loads(line[6:])
            answer.id, answer.usage = event["id"], event.get("usage") or answer.usage
            for choice in event["choices"]:
                answer.text += choice["delta"].get("content") or ""
                answer.cut_short |= choice.get("finish_reason") == "length"
            if answer.text and not answer.ttft_ms:
                answer.ttft_ms = (time.perf_counter() - began) * 1e3
        reply.close()
        answer.total_ms = (time.perf_counter() - began) * 1e3
        answer.ttft_ms = answer.ttft_ms or answer.total_ms
        return answer


def routes(urls: list[str], route: str, *targets: str) -> str:
    """A route "m" over targets t0, t1 and so on, which may have settings of their own."""
    names = [f"t{index}" for index in range(len(urls))]
    tables = [
        f'[targets.{name}]\nurl = "{url}"\nmodel = "m"\n{own}\n'
        for name, url, own in zip(names, urls, targets or [""] * len(urls), strict=True)
    ]
    return "".join(tables) + f"[routes.m]\ntargets = {names}\n{route}\n"


@contextlib.contextmanager
def gateway(folder: Path, config: str) -> Iterator[Client]:
    """One that has learnt nothing from earlier runs."""
    (folder / "gateway.toml").write_text(config)
    for earlier in folder.glob("gateway.db*"):
        earlier.unlink()
    with proxy("tokenpace", f"--config {folder}/gateway.toml", folder) as running:
        yield Client(running.url)


@contextlib.contextmanager
def llama(model: engine.Model = engine.SMALL, threads: int = 2) -> Iterator[str]:
    flags = f"--alias m --threads {threads} --ctx-size 4096 --parallel 1 --metrics"
    with engine.serve(engine.fetch()[0], engine.fetch_model(model), *flags.split()) as address:
        yield f"http://{address}"


def cache_only(system: Json, engines: list[str]) -> None:
    """Leaves each llama.cpp with the system prompt in its cache, and no earlier question."""
    for url in engines:
        Client(url).ask([system, said("user", "Hello")], max_tokens=1)


@contextlib.contextmanager
def answering(answer: Callable[[Json], Json]) -> Iterator[str]:
    """A server whose whole replies are answer(request). A chat's may be streamed."""

    class Handler(QuietHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self) -> None:
            self.reply(json.dumps({"data": [{"id": "m"}], "model_path": "m"}))

        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            whole = answer(request)
            if not request.get("stream"):
                return self.reply(json.dumps(whole))
            choices = [each | {"delta": each["message"]} for each in whole["choices"]]
            event = json.dumps(whole | {"choices": choices})
            return self.reply(f"data: {event}\n\ndata: [DONE]\n\n", "text/event-stream")

        def reply(self, text: str, kind: str = "application/json") -> None:
            head = f"HTTP/1.1 200 OK\r\nContent-Type: {kind}\r\nContent-Length: {len(text)}\r\n\r\n"
            self.wfile.write((head + text).encode())

        def handle(self) -> None:
            with contextlib.suppress(ConnectionError):
                super().handle()

    with serving(Handler) as address:
        yield f"http://{address}"


def completion(text: str, name: str = "c") -> Json:
    choice = {"index": 0, "message": said("assistant", text), "finish_reason": "stop"}
    usage = {"prompt_tokens": 10, "completion_tokens": len(text.split())}
    return {"id": name, "choices": [choice], "usage": usage}


def labelled(name: str) -> list[dict[str, str]]:
    path = TEST_DATA / "labelled" / name
    if not path.is_file():
        raise SystemExit(f"There is no {path}. docs/design/performance.md says where to get it.")
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def cost_ms(mode: str | Path, questions: list[str]) -> tuple[float, float]:
    """The median and p99 of benchmarks/technique_costs.cpp."""
    lines = "".join(json.dumps({"text": text}) + "\n" for text in questions)
    program = BINARY.with_name("technique_costs")
    median, tail = subprocess.check_output([program, mode], input=lines, text=True).split()
    return float(median), float(tail)


def change(before: float, after: float, unit: str = "ms") -> str:
    return f"{before:,.0f} to {after:,.0f} {unit} ({after / before - 1:+.0%})"
