"""The gateway's peak memory (Linux's VmHWM) under large bodies and replies, against its limits."""

import contextlib
import http.client
import json
import re
import resource
import socket
import socketserver
import ssl
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from io import BufferedIOBase
from pathlib import Path

from benchmarks.common import report, run_parts
from scripts.harness import BINARY, self_signed

CHAT = "/v1/chat/completions"
BODIES, BODY_MB, MOST_MB = 42, 30, 1500
STREAM_HEAD = b"HTTP/1.0 200 OK\r\nContent-Type: text/event-stream\r\n\r\n"

Script = Callable[[BufferedIOBase, socket.socket], None]


@contextlib.contextmanager
def target(script: Script, tls: ssl.SSLContext | None = None) -> Iterator[str]:
    class Handler(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            with contextlib.suppress(OSError):
                link = tls.wrap_socket(self.request, server_side=True) if tls else self.request
                with link, link.makefile("rb") as file:
                    script(file, link)

    class Server(socketserver.ThreadingTCPServer):
        daemon_threads = True
        request_queue_size = 512

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_address[1]}"
        server.shutdown()


def read_request(file: BufferedIOBase) -> bool:
    length = 0
    while (line := file.readline()).strip():
        if line.lower().startswith(b"content-length:"):
            length = int(line.partition(b":")[2])
    while length > 0 and (piece := file.read(min(length, 1 << 20))):
        length -= len(piece)
    return bool(line)


def reads_and_hangs(file: BufferedIOBase, _: socket.socket) -> None:
    read_request(file)
    file.read(1)


def reads_nothing(_: BufferedIOBase, __: socket.socket) -> None:
    time.sleep(120)


@contextlib.contextmanager
def gateway(
    folder: Path, url: str, settings: str = "", threads: int = 1, trusted: Path | None = None
) -> Iterator[tuple[int, Callable[[], float]]]:
    """Yields its port, and a reader of its peak in MB. It edits each body's model."""
    tables = [f'[targets.{name}]\nurl = "{url}"\nmodel = "{name}"\n' for name in "ab"]
    config = folder / "tokenpace.toml"
    config.write_text("".join(tables) + f'[routes.default]\ntargets = ["a", "b"]\n{settings}\n')
    flags = f"serve --listen 127.0.0.1:0 --threads {threads} --log events".split()
    command: list[str | Path] = [BINARY, *flags, "--config", config, "--db", folder / "runs.db"]
    env = {"SSL_CERT_FILE": str(trusted)} if trusted else {}
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=env
    ) as process:
        assert process.stdout

        def peak_mb() -> float:
            status = Path(f"/proc/{process.pid}/status").read_text()
            return int(re.findall(r"VmHWM:\s+(\d+)", status)[0]) * 1024 / 1e6

        try:
            yield int(process.stdout.readline().rpartition(b":")[2]), peak_mb
        finally:
            process.kill()


def post(port: int, path: str, body: bytes, **headers: str) -> http.client.HTTPConnection:
    link = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
    link.request("POST", path, body, {name.replace("_", "-"): headers[name] for name in headers})
    return link


def chat(text: str, **more: object) -> bytes:
    messages = [{"role": "user", "content": text}]
    return json.dumps({"model": "m", "max_tokens": 9, "messages": messages, **more}).encode()


def statuses(links: list[http.client.HTTPConnection]) -> list[int]:
    """Of those that have had an answer."""
    found = []
    for link in links:
        with contextlib.closing(link), contextlib.suppress(OSError):
            link.sock.settimeout(0.01)
            found.append(link.getresponse().status)
    return found


def settled(peak_mb: Callable[[], float]) -> float:
    before = 0.0
    while (now := peak_mb()) > before:
        before = now
        time.sleep(2)
    return now


def bodies(folder: Path) -> list[bool]:
    print(f"Peak with {BODIES} bodies of {BODY_MB} MB sent at once; how many got a 503")
    text = "x" * BODY_MB * 1_000_000
    body = chat(text)
    form = (
        '--f\r\nContent-Disposition: form-data; name="purpose"\r\n\r\nbatch\r\n'
        f'--f\r\nContent-Disposition: form-data; name="file"\r\n\r\n{text}\r\n--f--\r\n'
    ).encode()
    certificate, key = self_signed(folder)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)

    def run(name: str, path: str, script: Script, settings: str = "", threads: int = 1) -> bool:
        data, kind = (form, "multipart/form-data; boundary=f") if "files" in path else (body, "")
        with (
            target(script, tls if "TLS" in name else None) as url,
            gateway(folder, url, settings, threads, certificate) as (port, peak_mb),
            ThreadPoolExecutor(BODIES) as pool,
        ):

            def send(_: int) -> http.client.HTTPConnection:
                return post(port, path, data, content_type=kind, cache_control="no-cache")

            links = list(pool.map(send, range(BODIES)))
            peak = settled(peak_mb)
            figure = f"{peak:,.0f} MB; {statuses(links).count(503)}"
        return report(name, figure, f"under {MOST_MB:,} MB", peak < MOST_MB)

    paths = {"routed": CHAT, "translated": "/v1/messages", "passed through": "/v1/rerank"}
    targets = {"read": reads_and_hangs, "unread": reads_nothing}
    tiers = 'cascade = { fast = "a" }'
    hedged = 'hedge = { max_spend = 1 }\nbudget = "ttft=200ms"'
    return [
        *(
            run(f"{name}, {how}, {threads} threads", path, script, threads=threads)
            for name, path in paths.items()
            for how, script in targets.items()
            for threads in (1, 16)
        ),
        run("routed over TLS, unread, 16 threads", CHAT, reads_nothing, threads=16),
        run("hedged", CHAT, reads_nothing, hedged, 4),
        run("retried", CHAT, reads_nothing, 'timeout = "1s"', 4),
        run("cache", CHAT, reads_nothing, "cache = {}", 4),
        run("cascade", CHAT, reads_nothing, tiers, 4),
        run("batch uploads", "/v1/files", reads_nothing, "batch = {}", 4),
    ]


def long_stream(folder: Path) -> list[bool]:
    print("Peak with a stream of 148 MB, and the cache on")
    delta = {"choices": [{"delta": {"content": "x" * 950}}]}
    megabyte = f"data: {json.dumps(delta)}\n\n".encode() * 1000
    joined = threading.Event()

    def script(file: BufferedIOBase, link: socket.socket) -> None:
        if not read_request(file):
            return
        link.sendall(STREAM_HEAD + megabyte)
        joined.wait(120)
        for _ in range(148):
            link.sendall(megabyte)
        link.sendall(b'data: {"choices":[{"delta":{},"finish_reason":"stop"}]}\n\ndata: [DONE]\n\n')

    def run(clients: int) -> bool:
        joined.clear()
        with (
            target(script) as url,
            gateway(folder, url, "cache = {}") as (port, peak_mb),
            ThreadPoolExecutor(clients) as pool,
        ):
            body = chat("hi", stream=True)
            replies = [post(port, CHAT, body).getresponse() for _ in range(clients)]
            joined.set()
            whole = all(pool.map(lambda reply: len(reply.read()) > 148e6, replies))
            peak = peak_mb()
        return report(f"{clients} reading it", f"{peak:,.0f} MB", "under 100", whole and peak < 100)

    return [run(1), run(3)]


def whole_replies(folder: Path) -> list[bool]:
    print("Peak with 300 replies of 7 MB that nobody reads")
    choice = {"message": {"content": "y" * 7_000_000}, "finish_reason": "stop"}
    reply = b"HTTP/1.0 200 OK\r\n\r\n" + json.dumps({"choices": [choice]}).encode()

    def script(file: BufferedIOBase, link: socket.socket) -> None:
        if read_request(file):
            link.sendall(reply)

    def run(name: str, path: str, settings: str = "") -> bool:
        with target(script) as url, gateway(folder, url, settings, 4) as (port, peak_mb):
            post(port, path, chat("hi")).getresponse().read()
            links = [post(port, path, chat("hi")) for _ in range(300)]
            peak = settled(peak_mb)
            statuses(links)
        return report(name, f"{peak:,.0f} MB", f"under {MOST_MB:,} MB", peak < MOST_MB)

    return [run("routed", CHAT), run("translated", "/v1/messages"), run("hits", CHAT, "cache = {}")]


def connections(folder: Path) -> list[bool]:
    print("What each connection adds to the peak, outside the budget")
    count, most_kb = 2000, 256
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    start = f"POST {CHAT} HTTP/1.1\r\nHost: localhost\r\n".encode()
    body = chat("x" * 15_000)

    def run(name: str, data: bytes) -> bool:
        with (
            socket.create_server(("127.0.0.1", 0), backlog=4096) as silent,
            gateway(folder, f"http://127.0.0.1:{silent.getsockname()[1]}") as (port, peak_mb),
            contextlib.ExitStack() as stack,
        ):
            idle = settled(peak_mb)
            for _ in range(count):
                stack.enter_context(socket.create_connection(("127.0.0.1", port))).sendall(data)
            each_kb = (settled(peak_mb) - idle) * 1000 / count
        return report(name, f"{each_kb:.0f} KB", f"under {most_kb}", each_kb < most_kb)

    return [
        run("a waiting call of 15 KB", start + b"Content-Length: %d\r\n\r\n" % len(body) + body),
        run("an unfinished head of 64 KB", start + (b"h" * 30 + b":" + b"v" * 32 + b"\r\n") * 990),
    ]


if __name__ == "__main__":
    parts = {"bodies": bodies, "stream": long_stream, "replies": whole_replies}
    sys.exit(run_parts(__doc__, parts | {"connections": connections}))
