"""Servers that the simulator cannot stand in for, written apart from the code under test."""

import contextlib
import json
import select
import socket
import socketserver
import threading


def event(**delta):
    return b"data: " + json.dumps({"choices": [{"delta": delta}]}).encode() + b"\n\n"


STREAM_HEAD = b"HTTP/1.0 200 OK\r\nContent-Type: text/event-stream\r\n\r\n"
GOOD_STREAM = STREAM_HEAD + event(content="hi") + b"data: [DONE]\n\n"


def response(status, body, headers=""):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    return f"HTTP/1.1 {status} X\r\n{headers}Content-Length: {len(body)}\r\n\r\n".encode() + body


def read_request(file):
    head = b""
    while (line := file.readline()) not in (b"\r\n", b""):
        head += line
    length = head.lower().partition(b"content-length:")[2].split(b"\r")[0]
    return head.decode(), file.read(int(length or 0))


def serving(handle, tls=None):
    """Calls handle(head, body, connection) for the first request on each loopback connection."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with contextlib.suppress(OSError):
                link = tls.wrap_socket(self.request, server_side=True) if tls else self.request
                with link, link.makefile("rb") as file:
                    head, body = read_request(file)
                    if head:
                        handle(head, body, link)

    return listening(Handler)


@contextlib.contextmanager
def listening(handler):
    """Serves on a free loopback port, and yields its HOST:PORT."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


def answering(chat, models=None, tls=None):
    """Sends chat(head, request) to each chat request, and lists `models`."""

    def handle(head, body, link):
        if head.startswith("POST"):
            link.sendall(chat(head, json.loads(body)))
        else:
            link.sendall(response(200, {"data": models}) if models else response(404, b""))

    return serving(handle, tls)


def proxy(upstream_port, heads):
    """Sends everything to one loopback port, whatever host is asked for, and notes each head."""

    def handle(head, body, link):
        heads.append(head)
        with socket.create_connection(("127.0.0.1", upstream_port)) as upstream:
            method, target, rest = head.split(" ", 2)
            if method == "CONNECT":
                link.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
            else:
                path = "/" + target.split("/", 3)[3]
                upstream.sendall(f"{method} {path} {rest}Connection: close\r\n\r\n".encode() + body)
            while True:
                source = select.select([link, upstream], [], [])[0][0]
                if not (data := source.recv(65536)):
                    return
                (upstream if source is link else link).sendall(data)

    return serving(handle)


def relay(url, seen):
    """Passes each request on to `url`, and notes each POST's head and JSON body."""
    host, _, port = url.removeprefix("http://").rpartition(":")

    def handle(head, body, link):
        if head.startswith("POST"):
            seen.append((head, json.loads(body)))
        with socket.create_connection((host, int(port))) as upstream:
            upstream.sendall(f"{head}Connection: close\r\n\r\n".encode() + body)
            while data := upstream.recv(65536):
                link.sendall(data)

    return serving(handle)
