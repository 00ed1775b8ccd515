"""A running `tokenpace serve`, and upstreams that do what a test tells them."""

import contextlib
import http.client
import json
import signal
import socket
import threading
import time
from dataclasses import dataclass

from prometheus_client.parser import text_string_to_metric_families
from servers import STREAM_HEAD, event, response, serving

HI = [{"role": "user", "content": "hi"}]
FINISH = b'data: {"choices":[{"delta":{},"finish_reason":"stop"}]}\n\n'
DONE = FINISH + b"data: [DONE]\n\n"
PREAMBLE = event(role="assistant")
WHOLE = {"id": "c1", "choices": [{"message": {"content": "hi"}, "finish_reason": "stop"}]}


def said(role, content, **more):
    return {"role": role, "content": content, **more}


def until(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def target(self):
        return self.headers["x-tokenpace-target"]

    @property
    def applied(self):
        return set(self.headers.get("x-tokenpace-applied", "").replace(",", " ").split())

    @property
    def cache(self):
        return self.headers["x-tokenpace-cache"]

    @property
    def text(self):
        if not self.events:
            return self.json["choices"][0]["message"]["content"]
        choices = [choice for each in self.events for choice in each.get("choices", [])]
        return "".join(choice["delta"].get("content") or "" for choice in choices)

    @property
    def events(self):
        lines = self.body.decode().splitlines()
        return [json.loads(line[5:]) for line in lines if line.startswith("data: {")]


class Gateway:
    def __init__(self, tokenpace, words="", config=None, env=None, **options):
        self.tokenpace = tokenpace
        if config is not None:
            self.configure(config)
        self.log = tokenpace.folder / f"serve-{len(tokenpace.started)}.log"
        with self.log.open("w") as log:
            options = {"stderr": log, **options}
            self.process = tokenpace.start(
                f"serve --listen 127.0.0.1:0 {words}", env=env, **options
            )
        self.url = self.process.stdout.readline().strip()
        assert self.url, self.log.read_text()
        self.port = int(self.url.rpartition(":")[2])

    def configure(self, config):
        (self.tokenpace.folder / "tokenpace.toml").write_text(config)

    def open(self, body=None, path="/v1/chat/completions", headers=None, method=None):
        """Sends a request, and leaves its reply to be read."""
        link = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        data = json.dumps(body).encode() if isinstance(body, dict) else body
        link.request(method or ("GET" if body is None else "POST"), path, data, headers or {})
        return link

    def send(self, *more, **named):
        return read(self.open(*more, **named))

    def begin(self, model="m", headers=None, **fields):
        return self.open(
            {"model": model, "messages": HI, "stream": True, **fields}, headers=headers
        )

    def chat(self, *more, **named):
        return read(self.begin(*more, **named))

    def ask(self, question, *more, **named):
        return self.chat(*more, messages=[said("user", question)], **named)

    def raw(self, data):
        with socket.create_connection(("127.0.0.1", self.port), timeout=120) as link:
            link.sendall(data)
            with link.makefile("rb") as file:
                return file.read()

    def metric(self, name, headers=None, **labels):
        text = self.send(path="/metrics", headers=headers).body.decode()
        samples = [s for family in text_string_to_metric_families(text) for s in family.samples]
        return sum(
            s.value for s in samples if s.name == name and labels.items() <= s.labels.items()
        )

    def logged(self, name):
        lines = self.log.read_text().split("\n")[:-1]
        return [entry for line in lines if (entry := json.loads(line))["event"] == name]

    def reload(self, config, outcome="reloaded"):
        before = len(self.logged(outcome))
        self.configure(config)
        self.process.send_signal(signal.SIGHUP)
        return until(lambda: self.logged(outcome)[before:])[0]

    def stop(self):
        """Returns its records, in the order that they ended."""
        self.process.terminate()
        assert self.process.wait(120) == 0, self.log.read_text()
        if not self.tokenpace("runs --json").json["runs"]:
            return []
        return sorted(self.tokenpace.records(), key=lambda record: record["id"])


def read(link):
    with contextlib.closing(link):
        reply = link.getresponse()
        return Reply(reply.status, reply.headers, reply.read())


class Upstream:
    """Sends `script`: bytes, or a list of bytes and of gates to wait at. HANG waits for a close."""

    HANG = object()

    def __init__(self, script=None):
        self.script = script
        self.seen = []
        self.left = 0
        self.lock = threading.Lock()

    def handle(self, head, body, link):
        self.seen.append((head, body))
        script = self.script(head, body) if callable(self.script) else self.script
        if script is None:
            streams = b'"stream": true' in body or b'"stream":true' in body
            script = STREAM_HEAD + event(content="hi") + DONE if streams else closing(200, WHOLE)
        for step in script if isinstance(script, list) else [script]:
            if isinstance(step, bytes):
                link.sendall(step)
            elif step is self.HANG:
                with contextlib.suppress(OSError):
                    link.recv(1)
                with self.lock:
                    self.left += 1
            else:
                step.wait(120)

    def header(self, name, index=-1):
        lines = self.seen[index][0].split("\r\n")[1:]
        pairs = (line.split(": ", 1) for line in lines if line)
        return next((value for key, value in pairs if key.lower() == name), None)

    @property
    def body(self):
        return json.loads(self.seen[-1][1])


def closing(status, body, headers=""):
    return response(
        status, body, f"Connection: close\r\nContent-Type: application/json\r\n{headers}"
    )


def saying(text, *gates):
    """A script that answers `text`, or text(request), in the form that was asked for."""

    def script(_, body):
        request = json.loads(body)
        words = text(request) if callable(text) else text
        if request.get("stream"):
            return [*gates, STREAM_HEAD + event(content=words) + DONE]
        choice = {"index": 0, "message": said("assistant", words), "finish_reason": "stop"}
        usage = {"prompt_tokens": 1000, "completion_tokens": 10, "total_tokens": 1010}
        return [*gates, closing(200, {"id": "c1", "choices": [choice], "usage": usage})]

    return script


@contextlib.contextmanager
def upstreams():
    with contextlib.ExitStack() as stack:

        def start(script=None):
            made = Upstream(script)
            made.address = stack.enter_context(serving(made.handle))
            return made

        yield start


def route(targets, settings="", **extras):
    """A route "m" over these, the earlier preferred. `extras` are more settings, by target."""
    names = "abc"[: len(targets)]
    tables = [
        f'[targets.{name}]\nurl = "{getattr(target, "address", target)}"\nmodel = "m"\n'
        f"quality = {9 - index}\n{extras.get(name, '')}\n"
        for index, (name, target) in enumerate(zip(names, targets, strict=True))
    ]
    return "".join(tables) + f"[routes.m]\ntargets = {json.dumps(list(names))}\n{settings}\n"
