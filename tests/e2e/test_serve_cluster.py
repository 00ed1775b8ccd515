"""Replicas of one gateway, through a real Redis."""

import collections
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from gateways import closing, route, said, saying, until

from scripts.engine import free_port
from scripts.redis_server import Redis

KEY = {"Authorization": "Bearer the-web-key"}
KEYS = {"WEB_KEY": "the-web-key"}


def key_with(limit):
    return f'[keys.web]\nkey_env = "WEB_KEY"\n{limit}\n'


def in_touch(*gateways):
    until(
        lambda: all(
            each.metric("tokenpace_cluster_replicas", KEY) == len(gateways) for each in gateways
        )
    )


@pytest.fixture
def replicas(serve, redis):
    def start(config):
        pair = [serve(f"--cluster {redis.url}", config, KEYS) for _ in range(2)]
        in_touch(*pair)
        return pair

    return start


def is_shared(one, other, prefix="q"):
    """A hit may take a second try, since no request waits long for Redis."""
    for i in range(200):
        assert one.ask(f"{prefix}{i}", headers=KEY).cache == "miss"
        time.sleep(0.05)
        if (reply := other.ask(f"{prefix}{i}", headers=KEY)).cache == "hit":
            return reply
    return None


def test_an_answer_cached_by_one_is_a_hit_on_the_other(replicas, upstream):
    server = upstream(saying("Paris"))
    one, other = replicas(route([server], 'cache = { mode = "exact" }'))
    assert is_shared(one, other).text == "Paris"
    assert other.ask("q0", headers={"Authorization": "Bearer someone-else"}).cache == "miss"

    server.script = saying("Lyon")
    other.ask("q0", headers=KEY)
    assert one.ask("q0", headers=KEY | {"Cache-Control": "no-cache"}).text == "Lyon"
    until(lambda: other.ask("q0", headers=KEY).text == "Lyon")


def test_a_route_that_answers_otherwise_shares_nothing(serve, redis, upstream):
    server = upstream()
    for setting in ("", 'headers = { X-Adapter = "v2" }', "extra_body = { top_k = 1 }"):
        gateway = serve(f"--cluster {redis.url}", route([server], "cache = {}", a=setting))
        assert gateway.ask("q").cache == "miss"
        gateway.stop()


def test_a_redis_with_no_room_keeps_no_old_answer_alive(replicas, redis, upstream):
    server = upstream(saying("old"))
    one, other = replicas(route([server], "cache = {}"))
    one.ask("q")
    other.ask("q")
    with socket.create_connection((redis.host, redis.port)) as link:
        link.sendall(b"CONFIG SET maxmemory 1\r\n")
        assert link.recv(3) == b"+OK"
    server.script = saying("new")
    one.ask("q", headers={"Cache-Control": "no-cache"})
    until(lambda: other.ask("q").text == "new")
    until(lambda: one.logged("cluster_cache_refused"))


def test_a_question_that_means_the_same_is_a_hit_on_the_other(replicas, upstream):
    embedder = upstream(closing(200, {"data": [{"embedding": [0.6, 0.8, 0.1]}]}))
    cache = 'cache = { mode = "semantic", embedder = "e", check = 0, deadline = "1m" }'
    config = route([upstream(saying("Paris"))], cache)
    one, other = replicas(f'[targets.e]\nurl = "{embedder.address}"\n{config}')
    one.ask("what is the capital")
    until(lambda: other.metric("tokenpace_cache_answers") == 1)
    until(lambda: embedder.seen)
    assert "semantic_cache" in other.ask("what is the capital please").applied


def test_a_keys_limit_is_one_for_both(replicas, upstream):
    pair = replicas(route([upstream()]) + key_with("rpm = 40"))
    began = time.monotonic()
    with ThreadPoolExecutor(4) as pool:
        replies = pool.map(lambda i: pair[i % 2].chat(headers=KEY).status, range(120))
        statuses = collections.Counter(replies)
    refilled = (time.monotonic() - began) * 40 / 60
    assert set(statuses) == {200, 429}
    # Apart they would admit 80. How near to 40 depends on this machine: none waits long for Redis.
    assert 40 <= statuses[200] < 70 + refilled


def test_a_targets_quota_is_known_to_a_replica_that_starts_later(serve, redis, upstream):
    first, second = upstream(), upstream()
    config = route([first, second], a="rpm = 1")
    one = serve(f"--cluster {redis.url}", config)
    assert one.chat().target == "a"
    late = serve(f"--cluster {redis.url}")
    in_touch(one, late)
    assert late.chat().target == "b"


def test_a_conversation_finds_its_target_through_either(replicas, upstream):
    servers = {name: upstream() for name in ("a", "b", "bell")}
    one, other = replicas(
        "".join(f'[targets.{name}]\nurl = "{each.address}"\n' for name, each in servers.items())
        + '[routes.m]\ntargets = ["a", "b"]\n'
        + '[routes.bell]\ntargets = ["bell"]\ncache = { mode = "exact" }\n'
    )
    other.chat("bell")
    for home, away in ("ab", "ba"):
        servers[home].script, servers[away].script = None, closing(500, {})
        turns = [said("system", "The rules. " * 150), said("user", f"On {home}. " * 900)]
        assert one.chat(messages=turns).target == home
        servers[away].script = None
        # News comes in order, so by the time of this answer the other has heard of that turn.
        servers["bell"].script = saying(home)
        one.chat("bell", headers={"Cache-Control": "no-cache"})
        until(lambda home=home: other.chat("bell").text == home)
        turns += [said("assistant", "hi"), said("user", "Go on.")]
        assert other.chat(messages=turns).target == home


def test_a_stored_response_is_found_through_any(replicas, serve, redis, upstream):
    stored = {"id": "resp_1", "status": "completed", "output": []}
    first, second = upstream(closing(500, {})), upstream(closing(200, stored))
    one, other = replicas(route([first, second]))
    assert one.send({"model": "m", "input": "hi"}, "/v1/responses").target == "b"
    follow_up = {"model": "m", "input": "more", "previous_response_id": "resp_1"}
    until(lambda: other.send(follow_up, "/v1/responses").target == "b")
    late = serve(f"--cluster {redis.url}")
    until(lambda: late.send(follow_up, "/v1/responses").target == "b")


@pytest.mark.parametrize("fault", ["killed", "frozen"])
def test_without_redis_they_go_on_and_say_so(replicas, redis, upstream, fault):
    config = route([upstream()], 'cache = { mode = "exact" }') + key_with("rpm = 1000")
    one, other = replicas(config)
    redis.process.send_signal(signal.SIGKILL if fault == "killed" else signal.SIGSTOP)
    assert [one.ask("same", headers=KEY).cache for _ in range(40)] == ["miss"] + ["hit"] * 39
    assert other.ask("same", headers=KEY).cache == "miss"
    until(lambda: one.logged("cluster_down"))
    assert one.metric("tokenpace_cluster_up", KEY) == 0
    assert one.send(path="/healthz").status == 200

    redis.kill()
    redis.start()
    in_touch(one, other)
    assert one.metric("tokenpace_cluster_up", KEY) == 1
    assert is_shared(one, other)


def test_without_redis_each_keeps_to_its_share(replicas, serve, redis, upstream):
    pair = replicas(route([upstream()]) + key_with("rpm = 60"))
    redis.kill()
    until(lambda: all(each.logged("cluster_down") for each in pair))
    assert "1/2 of each limit" in pair[0].logged("cluster_down")[0]["message"]
    pair[1].stop()
    pair[1] = serve(f"--cluster {redis.url}", env=KEYS)
    began = time.monotonic()
    admitted = sum(pair[i % 2].chat(headers=KEY).status == 200 for i in range(140))
    print(f"admitted {admitted}")
    assert 60 <= admitted <= 60 + (time.monotonic() - began)


def test_it_starts_without_redis_but_not_with_a_wrong_password(tokenpace, serve, required):
    required(Redis.find(), "redis-server")
    alone = serve(f"sim/fast --cluster redis://127.0.0.1:{free_port()}")
    assert alone.chat(max_tokens=1).status == 200
    assert "allows each limit in full" in until(lambda: alone.logged("cluster_down"))[0]["message"]
    with Redis("--requirepass", "hunter2") as redis:
        done = tokenpace(f"serve sim/fast --listen 127.0.0.1:0 --cluster {redis.url}", status=2)
    assert "Check the password" in done.err
