"""HTTP/2 against nginx, and against a scripted server for what nginx will not do on demand."""

import contextlib
import socket
import socketserver
from collections import Counter

import h2.config
import h2.connection
import h2.errors
import h2.events
import pytest
from servers import event, listening

from scripts import engine
from scripts.harness import self_signed, simulator

NGINX = """
daemon off; master_process off; user {user} {group};
pid {folder}/pid; error_log stderr; events {{}}
http {{
  log_format brief '$request_method $server_protocol $connection';
  access_log {folder}/access.log brief;
  client_body_temp_path {folder}; proxy_temp_path {folder}; fastcgi_temp_path {folder};
  uwsgi_temp_path {folder}; scgi_temp_path {folder};
  client_max_body_size 0;
  server {{
    listen 127.0.0.1:{port} {tls} http2;
    ssl_certificate {certificate}; ssl_certificate_key {key};
    {settings}
    location / {{ proxy_pass {upstream}; proxy_buffering off; proxy_http_version 1.1; }}
  }}
}}
"""


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def nginx(tmp_path, required):
    """Starts nginx in front of a URL, and returns the words that name it to bench."""
    program = required(engine.find_program("nginx", "nginx"), "nginx")
    certificate, key = self_signed(tmp_path, "DNS:localhost")

    def start(upstream, settings="", tls="ssl"):
        port, path = engine.free_port(), tmp_path / "nginx.conf"
        files = {"folder": tmp_path, "certificate": certificate, "key": key}
        files |= {"user": tmp_path.owner(), "group": tmp_path.group()}
        path.write_text(
            NGINX.format(port=port, upstream=upstream, settings=settings, tls=tls, **files)
        )
        command = [str(program), "-e", "stderr", "-p", str(tmp_path), "-c", str(path)]
        stack.enter_context(engine.running(command, lambda: listens(port)))
        return f"https://localhost:{port} --ca-file {certificate}" if tls else f"localhost:{port}"

    with contextlib.ExitStack() as stack:
        yield start


def last_posts(tokenpace, count):
    """nginx's own account: the protocol and connection of each of the last requests."""
    lines = (tokenpace.folder / "access.log").read_text().splitlines()
    return [tuple(line.split()[1:]) for line in lines if line.startswith("POST")][-count:]


def test_alpn_chooses_it_and_callers_share_a_connection(tokenpace, nginx, fast):
    bench = f"bench {nginx(fast)} --concurrency 8 --requests 40 --output-tokens 3 --json"
    done = tokenpace(bench)
    assert (done.result["failed"], done.result["over_http2"]) == (0, 40)
    [(protocol, _)] = set(last_posts(tokenpace, 32))
    assert protocol == "HTTP/2.0"
    for record in tokenpace.records():
        assert (record["http_version"], record["connection"]) == ("2", "reused")
        assert (record["output_tokens"], record["ttft_ms"] >= 5) == (3, True)

    assert tokenpace(f"{bench} --http 1.1").result["over_http2"] == 0
    assert {protocol for protocol, _ in last_posts(tokenpace, 32)} == {"HTTP/1.1"}


def test_no_request_waits_for_the_servers_stream_limit(tokenpace, nginx):
    with simulator("--base-delay", "300ms", "--jitter", "0") as url:
        target = nginx(url, "http2_max_concurrent_streams 3;")
        done = tokenpace(f"bench {target} --concurrency 12 --requests 24 --output-tokens 2 --json")
    assert done.result["failed"] == 0
    assert len(set(last_posts(tokenpace, 20))) >= 4
    assert {(r["connection"], r["redialed"]) for r in tokenpace.records()} == {("reused", False)}


@pytest.mark.parametrize(
    "load", ["--concurrency 1", "--concurrency 16", "--concurrency 80 --ramp 0", "--rate 200"]
)
def test_goaway_loses_no_request_and_repeats_none(tokenpace, nginx, fast, load):
    target = nginx(fast, "keepalive_requests 7;")
    done = tokenpace(f"bench {target} {load} --requests 100 --output-tokens 3 --json")
    assert (done.result["requests"], done.result["failed"]) == (100, 0), done.result["failures"]
    served = sorted(int(r["response_id"].rpartition("-")[2]) for r in tokenpace.records())
    assert served == list(range(served[0], served[0] + 100))
    assert max(Counter(last_posts(tokenpace, 100)).values()) <= 7


def test_cold_connections_are_never_shared(tokenpace, nginx, fast):
    flags = "--connections cold --concurrency 4 --requests 12 --output-tokens 3 --json"
    done = tokenpace(f"bench {nginx(fast)} {flags}")
    assert len(set(last_posts(tokenpace, 8))) == 8
    assert done.result["over_http2"] == done.result["tls_ms"]["n"] == 12
    for record in tokenpace.records():
        assert record["connection"] == "new"
        assert record["ttft_ms"] > record["dns_ms"] + record["connect_ms"] + record["tls_ms"] > 0


def test_bodies_larger_than_the_flow_window_pass_both_ways(tokenpace, nginx):
    with simulator("--prefill", "0", "--fault", "huge-event") as url:
        flags = "--input-tokens 100k --output-tokens 3 --concurrency 3 --requests 21 --json"
        done = tokenpace(f"bench {nginx(url)} {flags}")
    assert done.result["failed"] == 0
    assert done.result["input_tokens"]["p50"] == pytest.approx(100_000, rel=0.02)


def test_without_tls_it_must_be_asked_for(tokenpace, nginx, fast):
    flags = "--http 2 --requests 3 --output-tokens 3"
    assert tokenpace(f"bench {nginx(fast, tls='')} {flags} --json").result["over_http2"] == 3
    assert "does not speak HTTP/2" in tokenpace(f"bench {fast} {flags}", status=4).err


def test_a_tls_server_without_it_is_not_passed_off_as_one(tokenpace):
    certificate, key = self_signed(tokenpace.folder)
    with simulator("--tls-cert", certificate, "--tls-key", key) as url:
        assert "HTTP/2" in tokenpace(f"bench {url} --insecure --http 2", status=4).err


def test_a_stream_that_the_proxy_cuts_is_a_failure_of_that_request_alone(tokenpace, nginx):
    with simulator("--base-delay", "5ms", "--fault", "reset=30%") as url:
        tokenpace(f"bench {nginx(url)} --concurrency 4 --requests 40 --output-tokens 6")
    assert {record["status"] for record in tokenpace.records()} == {"ok", "truncated"}


@contextlib.contextmanager
def scripted(act):
    """Calls act(connection, stream) for each measured request; it returns whether to answer."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            link = h2.connection.H2Connection(h2.config.H2Configuration(client_side=False))
            link.initiate_connection()
            bodies = Counter()
            with contextlib.suppress(OSError):
                while data := self.request.recv(65536):
                    for happened in link.receive_data(data):
                        if isinstance(happened, h2.events.DataReceived):
                            bodies[happened.stream_id] += b'"max_tokens":3' in happened.data
                            link.acknowledge_received_data(len(happened.data), happened.stream_id)
                        elif isinstance(happened, h2.events.StreamEnded):
                            answer(link, happened.stream_id, bodies[happened.stream_id])
                    self.request.sendall(link.data_to_send())

    def answer(link, stream, measured):
        if not measured or act(link, stream):
            link.send_headers(stream, [(":status", "200")])
            link.send_data(stream, event(content="hi") + b"data: [DONE]\n\n", end_stream=True)

    with listening(Handler) as address:
        yield f"{address} --http 2 --output-tokens 3 --requests 1"


@pytest.mark.parametrize(
    ("code", "times", "sent", "status"),
    [("REFUSED_STREAM", 1, 2, 0), ("REFUSED_STREAM", 99, 6, 4), ("INTERNAL_ERROR", 1, 1, 4)],
)
def test_only_a_request_that_the_server_never_began_is_sent_again(
    tokenpace, code, times, sent, status
):
    streams = []

    def act(link, stream):
        streams.append(stream)
        if len(streams) <= times:
            link.reset_stream(stream, h2.errors.ErrorCodes[code])
        return len(streams) > times

    with scripted(act) as target:
        tokenpace(f"bench {target}", status=status)
    [record] = tokenpace.records()
    assert (len(streams), record["redialed"]) == (sent, sent > 1)


def test_a_stream_that_is_never_answered_times_out(tokenpace):
    with scripted(lambda *_: False) as target:
        tokenpace(f"bench {target} --timeout 1s", status=4)
    assert tokenpace.records()[0]["status"] == "timeout"


def test_the_gateway_shares_it_and_a_stalled_client_holds_up_no_other(tokenpace, nginx, serve):
    with simulator("--base-delay", "1ms", "--tpot", "0", "--model", "m") as url:
        gateway = serve(nginx(url))
        stalled = gateway.begin(max_tokens=60_000, ignore_eos=True)
        reply = stalled.getresponse()
        assert {gateway.chat(max_tokens=5).status for _ in range(20)} == {200}
        gateway.begin().close()
        assert reply.read().endswith(b"[DONE]\n\n")
        stalled.close()
        records = [record for record in gateway.stop() if record["status"] == "ok"]
    assert len(records) >= 21
    assert {record["http_version"] for record in records} == {"2"}
