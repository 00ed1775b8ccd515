"""What the example servers share: their flags, and one endpoint on loopback."""

import argparse
import contextlib
import email
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Json = dict[str, Any]
MOST_BYTES = 16 << 20


@dataclass
class Stream:
    content_type: str
    chunks: Iterator[bytes]


@dataclass
class Endpoint:
    model: str
    path: str
    answer: Callable[[Json], Json | Stream]
    usage: str  # the error's message, for a request that `answer` cannot read


def read_request(content_type: str, body: bytes) -> Json:
    """JSON, or a form, whose values stay as bytes."""
    if not content_type.startswith("multipart/form-data"):
        return dict(json.loads(body))
    form = email.message_from_bytes(f"Content-Type: {content_type}\r\n\r\n".encode() + body)
    return {
        str(part.get_param("name", header="Content-Disposition")): part.get_payload(decode=True)
        for part in form.walk()
    }


class Server(ThreadingHTTPServer):
    # With the default of 5, a burst of connections would wait a second for TCP to retry.
    request_queue_size = 1024

    def __init__(self, port: int, endpoint: Endpoint) -> None:
        super().__init__(("127.0.0.1", port), Handler)
        self.endpoint = endpoint


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    def do_GET(self) -> None:
        models = [{"id": self.server.endpoint.model, "object": "model"}]
        self.reply(200, {"object": "list", "data": models})

    def do_POST(self) -> None:
        endpoint = self.server.endpoint
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal() or int(length) > MOST_BYTES:
            self.close_connection = True
            return self.refuse(400, f"Send a Content-Length of at most {MOST_BYTES}.")
        body = self.rfile.read(int(length))
        if self.path.partition("?")[0].removeprefix("/v1") != endpoint.path.removeprefix("/v1"):
            return self.refuse(404, f"This server has only {endpoint.path}.")
        try:
            answer = endpoint.answer(read_request(self.headers.get("Content-Type", ""), body))
        except (ValueError, KeyError, TypeError, AttributeError):
            return self.refuse(400, endpoint.usage)
        return self.stream(answer) if isinstance(answer, Stream) else self.reply(200, answer)

    def refuse(self, status: int, message: str) -> None:
        self.reply(status, {"error": {"message": message}})

    def reply(self, status: int, content: Json) -> None:
        body = json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def stream(self, stream: Stream) -> None:
        self.send_response(200)
        self.send_header("Content-Type", stream.content_type)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for chunk in filter(None, stream.chunks):  # an empty one would end the reply
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):  # a client hangs up at its deadline
            super().handle()

    def log_message(self, *_: object) -> None:
        pass


def flag_parser(description: str, port: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--port", type=int, default=port, help=f"{port}; 0 takes a free one")
    parser.add_argument("--threads", type=int, default=1, help="for each request (1)")
    parser.add_argument("--folder", type=Path, help="a copy of the model's repository")
    return parser


def serve(port: int, endpoint: Endpoint) -> None:
    with Server(port, endpoint) as server:
        print(f"http://127.0.0.1:{server.server_port}", flush=True)
        with contextlib.suppress(KeyboardInterrupt):
            server.serve_forever()
