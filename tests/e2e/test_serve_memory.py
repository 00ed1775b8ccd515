"""What the gateway refuses, and what it still serves, when its memory budget is used up."""

import contextlib
import json
import re
import socket
import threading

import pytest
from gateways import DONE, read, route, said, saying, until
from servers import STREAM_HEAD, event

from scripts.harness import ROOT

MB = 1_000_000
# A body counts twice, and one tenant's large ones may take seven eighths: four of 2 MB.
SMALL = f"--max-body {3 * MB} --max-buffered {20 * MB} --threads 3"
KEYS = "".join(f'[keys.{name}]\nkey_env = "{name}"\nadmin = true\n' for name in "AB")
SECRETS = {"A": "a" * 32, "B": "b" * 32}
A, B = ({"Authorization": f"Bearer {secret}"} for secret in SECRETS.values())
CHAT = "/v1/chat/completions"


def sized(size, letter="x"):
    return {"model": "m", "max_tokens": 9, "messages": [said("user", letter * size)]}


@contextlib.contextmanager
def arriving(gateway, size):
    """A request that has been admitted, and whose body does not come."""
    head = f"POST {CHAT} HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\n"
    with socket.create_connection(("127.0.0.1", gateway.port)) as link:
        link.sendall(f"{head}Content-Length: {size}\r\n\r\n".encode())
        assert link.recv(100).startswith(b"HTTP/1.1 100")
        yield


def holding_large(gate):
    return lambda head, body: [gate] * (len(body) > MB) + saying("hi")(head, body)


@pytest.mark.parametrize("path", [CHAT, "/v1/messages", "/v1/rerank"])
def test_large_bodies_are_refused_past_the_budget_and_others_still_served(serve, upstream, path):
    gate = threading.Event()
    model = upstream(holding_large(gate))
    gateway = serve(SMALL, config=route([model], "batch = {}") + KEYS, env=SECRETS)
    waiting = [gateway.open(sized(2 * MB), path, A) for _ in range(4)]
    until(lambda: len(model.seen) == 4)
    body = json.dumps(sized(2 * MB)).encode()
    for each, data in [(path, body), ("/v1/files", body), (path, iter([body]))]:
        refused = gateway.send(data, each, A)
        assert (refused.status, refused.headers["Retry-After"]) == (503, "1")
    assert gateway.send(sized(100_000), headers=A).status == 200
    assert gateway.send(sized(900_000), headers=B).status == 200
    gate.set()
    assert [read(each).status for each in waiting] == [200] * 4
    assert gateway.send(sized(3 * MB - 100), path, A).status == 200


def test_a_request_is_not_copied_to_a_second_target_without_memory_for_it(serve, upstream):
    gate = threading.Event()
    first, second = (upstream(saying("hi", gate)) for _ in range(2))
    gateway = serve(SMALL, config=route([first, second], 'budget = "ttft=50ms"\nhedge = {}'))

    def sent():
        return sum(len(body) > MB for _, body in first.seen + second.seen)

    with arriving(gateway, 3 * MB), arriving(gateway, 3 * MB):
        large = gateway.open(sized(2_500_000) | {"stream": True})
        until(lambda: sent() == 1)
        small = gateway.begin()
        until(lambda: len(first.seen + second.seen) == 3)
        assert sent() == 1
        gate.set()
        assert [read(each).status for each in (small, large)] == [200, 200]


def test_a_client_that_leaves_half_way_gives_its_share_back(serve, upstream):
    gateway = serve(SMALL, config=route([upstream()]))
    with arriving(gateway, 3 * MB), arriving(gateway, 3 * MB), arriving(gateway, 2 * MB):
        assert gateway.send(sized(2 * MB)).status == 503
    until(lambda: gateway.send(sized(2 * MB)).status == 200)


def test_a_reply_that_cannot_be_held_is_passed_on_or_refused(serve, upstream):
    model = upstream(saying("y" * 7 * MB))
    gateway = serve(SMALL, config=route([model]))
    assert len(gateway.chat(stream=False).text) == 7 * MB
    for _ in range(6):
        translated = gateway.send(sized(1), "/v1/messages")
        assert (translated.status, b"no memory" in translated.body) == (503, True)
    assert gateway.metric("tokenpace_target_ejected") == 0


def test_a_stream_too_large_to_keep_reaches_every_follower_whole(serve, upstream):
    gate = threading.Event()
    rest = b"".join(event(content=f"{number:01000}") for number in range(12_000)) + DONE
    model = upstream([STREAM_HEAD + event(content="one"), gate, rest])
    gateway = serve("--threads 2", config=route([model], "cache = { max_mb = 1 }"))
    links = [gateway.begin()]
    replies = [links[0].getresponse()]
    links += [gateway.begin() for _ in range(2)]
    replies += [link.getresponse() for link in links[1:]]
    gate.set()
    bodies = []
    readers = [threading.Thread(target=lambda r=r: bodies.append(r.read())) for r in replies]
    for reader in readers:
        reader.start()
    for reader in readers:
        reader.join()
    assert [body == event(content="one") + rest for body in bodies] == [True] * 3
    assert (len(model.seen), gateway.metric("tokenpace_cache_answers")) == (1, 0)


def test_a_head_of_thousands_of_fields_is_refused(serve, upstream):
    gateway = serve(config=route([upstream()]))
    many = [{f"h{number}": "v" for number in range(count)} for count in (900, 1100)]
    assert [gateway.chat(headers=each).status for each in many] == [200, 431]


def test_the_manifests_memory_limit_covers_its_gateways_limits():
    text = (ROOT / "deploy" / "kubernetes" / "gateway.yaml").read_text()
    flags = dict(re.findall(r"- --([a-z-]+)=(\S+)", text))
    buffered = int(flags.get("max-buffered", 2**30))
    connections = int(flags.get("max-connections", 10_000))
    (limit,) = re.findall(r"limits: { memory: (\d+)Gi }", text)
    assert "max-body" not in flags
    assert buffered + connections * 256_000 + 768 * 2**20 <= int(limit) * 2**30


def test_a_budget_without_room_for_one_body_is_an_error(tokenpace):
    done = tokenpace("serve sim/fast --check --max-buffered 1000000", status=2)
    assert "--max-body" in done.err
