"""TLS, proxies, and servers that close or keep their connections."""

import base64
import http.server
import ssl
import threading
import time

import pytest
from servers import GOOD_STREAM, answering, event, proxy, response, serving

from scripts.harness import self_signed, simulator

ONE = "--requests 1 --output-tokens 3"


@pytest.fixture
def secure(tmp_path):
    """A simulator's port, and its certificate for localhost and llm.test."""
    certificate, key = self_signed(tmp_path, "DNS:localhost,DNS:llm.test")
    with simulator("--base-delay", "5ms", "--tls-cert", certificate, "--tls-key", key) as url:
        yield int(url.rpartition(":")[2]), certificate


def test_a_certificate_is_checked_against_its_issuer_and_name(tokenpace, secure):
    port, certificate = secure
    untrusted = tokenpace(f"bench https://localhost:{port} {ONE}", status=4)
    assert "bad certificate: self-signed" in untrusted.err
    assert "--ca-file" in untrusted.err
    misnamed = tokenpace(f"bench https://127.0.0.1:{port} {ONE} --ca-file {certificate}", status=4)
    assert "mismatch" in misnamed.err

    tokenpace(f"bench https://localhost:{port} {ONE}", env={"SSL_CERT_FILE": str(certificate)})
    unchecked = tokenpace(f"bench https://127.0.0.1:{port} {ONE} --insecure")
    assert "certificate not checked" in unchecked.out


def test_a_cold_connection_pays_for_dns_tcp_and_tls(tokenpace, secure):
    port, certificate = secure
    flags = f"--ca-file {certificate} --connections cold --input-tokens 50k --requests 1"
    tokenpace(f"bench https://localhost:{port} {flags} --output-tokens 1")
    [record] = tokenpace.records()
    assert record["connection"] == "new"
    assert record["ttft_ms"] > record["dns_ms"] + record["connect_ms"] + record["tls_ms"] > 0


def test_the_wrong_scheme_is_named(tokenpace, secure, fast):
    assert "https://" in tokenpace(f"bench localhost:{secure[0]} {ONE}", status=4).err
    assert "with http://" in tokenpace(f"bench {fast.replace('http', 'https')}", status=4).err


def test_another_tls_server_that_ends_its_reply_by_closing(tokenpace):
    certificate, key = self_signed(tokenpace.folder)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with answering(lambda *_: GOOD_STREAM, tls=context) as address:
        done = tokenpace(f"bench https://{address} --ca-file {certificate} --requests 10 --json")
    assert done.result["failed"] == 0


def test_tls_goes_through_a_proxys_tunnel(tokenpace, secure):
    port, certificate = secure
    heads = []
    with proxy(port, heads) as address:
        env = {"HTTPS_PROXY": f"http://me:pass%40word@{address}"}
        done = tokenpace(f"bench https://llm.test {ONE} --ca-file {certificate}", env=env)
    assert f"through the proxy {address}" in done.out
    assert heads[0].startswith("CONNECT llm.test:443 ")
    assert f"Proxy-Authorization: Basic {base64.b64encode(b'me:pass@word').decode()}" in heads[0]
    assert tokenpace.records()[0]["rtt_ms"] is None


def test_plain_http_goes_through_a_proxy_unless_exempt(tokenpace, fast):
    heads = []
    with proxy(int(fast.rpartition(":")[2]), heads) as address:
        tokenpace(f"bench {fast} {ONE}", env={"http_proxy": address, "no_proxy": "127.0.0.0/8"})
        tokenpace(f"bench sim/fast {ONE}", env={"http_proxy": address})
        assert heads == []
        tokenpace(f"bench http://llm.test {ONE}", env={"http_proxy": address})
    assert heads[-1].startswith("POST http://llm.test/v1/chat/completions ")


def test_a_proxy_that_refuses_is_named(tokenpace):
    with serving(lambda _head, _body, link: link.sendall(response(407, b""))) as address:
        done = tokenpace("bench https://llm.test", env={"https_proxy": address}, status=4)
    assert "the proxy refused the tunnel with HTTP 407" in done.err


def test_a_request_that_the_server_held_and_dropped_is_a_failure_not_a_retry(tokenpace):
    measured = []

    def chat(_, request):
        if request["max_tokens"] == 1:
            return GOOD_STREAM
        measured.append(request)
        time.sleep(0.5)
        return b""

    with answering(chat) as address:
        tokenpace(f"bench {address} {ONE}", status=4)
    assert len(measured) == 1


def test_an_end_marker_ends_the_request_though_the_connection_stays_open(tokenpace):
    over = threading.Event()

    def handle(head, _body, link):
        link.sendall(GOOD_STREAM if head.startswith("POST") else response(404, b""))
        if head.startswith("POST"):
            over.wait()

    with serving(handle) as address:
        done = tokenpace(f"bench {address} --requests 2 --json")
        over.set()
    assert done.result["failed"] == 0


@pytest.mark.parametrize("version", ["HTTP/1.0", "HTTP/1.1"])
def test_spare_connections_never_block_a_server_with_one_thread(tokenpace, version):
    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = version

        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            body = event(content="hi") + b"data: [DONE]\n\n"
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        done = tokenpace(f"bench 127.0.0.1:{server.server_port} --requests 20 --json")
        server.shutdown()
    assert (done.result["requests"], done.result["failed"]) == (20, 0)
