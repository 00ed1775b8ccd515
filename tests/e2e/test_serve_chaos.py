"""Stalls, hangs, errors, vanishing clients, restarts and reloads, all at once and from a seed."""

import contextlib
import os
import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from gateways import HI, route, until

from scripts.harness import simulator

SEED = int(os.environ.get("TOKENPACE_SEED", "1"))
REQUESTS = 1_200
FAULTS = [
    "http-error",
    "error-first",
    "error-midway",
    "truncate",
    "reset",
    "hang",
    "close",
    "split",
    "empty",
]
LIMITS = 'first_token_timeout = "150ms"\nstall_timeout = "150ms"\ntimeout = "2s"\nmax_queue = 8'


def replica(seed, listen="127.0.0.1:0"):
    faults = [word for name in FAULTS for word in ("--fault", f"{name}=2%")]
    timing = ["--base-delay", "4ms", "--prefill", "0", "--tpot", "1ms", "--model", "m"]
    return simulator(
        *timing,
        *faults,
        "--stall-share",
        "5%",
        "--stall",
        "140ms",
        "--seed",
        str(seed),
        listen=listen,
    )


def config(urls, draw, limits=LIMITS):
    caps = {name: f"max_concurrency = {draw.randint(2, 5)}" for name in "abc"}
    hedge = draw.choice(["", "hedge = { max_spend = 0.5 }"])
    return route(
        draw.sample(urls, draw.randint(2, 3)), f'budget = "ttft=400ms"\n{hedge}\n{limits}', **caps
    )


def one_request(gateway, number, patience=120):
    """What its client saw: "ok", "error" or "left"."""
    draw = random.Random(SEED * REQUESTS + number)
    stream = draw.random() < 0.8
    path = draw.choice(["chat/completions", "messages"])
    headers = {
        "x-tokenpace-tags": f"n={number}",
        "x-tokenpace-priority": draw.choice(["interactive", "standard", "batch"]),
        "Authorization": f"Bearer tenant-{draw.randint(1, 3)}",
    }
    body = {"model": "m", "messages": HI, "max_tokens": 8, "stream": stream}
    with contextlib.closing(gateway.open(body, f"/v1/{path}", headers)) as link:
        if draw.random() < 0.15:
            threading.Event().wait(draw.choice([0, 0.005, 0.01, 0.15]))
            return "left"
        link.sock.settimeout(patience)
        try:
            reply = link.getresponse()
            text = reply.read()
        except TimeoutError:
            assert patience < 120
            return "left"
    if reply.status != 200:
        return "error"
    if not stream:
        return "ok"
    assert text.count(b'"role":"assistant"') <= 1
    if b'"error"' in text:
        return "error"
    assert text.rstrip().endswith((b"[DONE]", b'"message_stop"}'))
    return "ok"


def assert_agree(records, seen):
    assert sorted(int(record["tags"]["n"]) for record in records) == list(range(len(seen)))
    for record in records:
        outcome = seen[int(record["tags"]["n"])].result()
        # A reply that holds no token is passed on where no other target is left.
        if outcome != "left" and record["status"] != "empty":
            assert (outcome == "ok") == (record["status"] == "ok"), record


def assert_at_rest(gateway, requests):
    until(lambda: gateway.metric("tokenpace_requests_total") == requests)
    assert gateway.metric("tokenpace_in_flight") == gateway.metric("tokenpace_queued") == 0


def test_each_request_has_one_outcome_and_one_record_and_every_slot_comes_back(serve):
    print(f"TOKENPACE_SEED={SEED}")
    draw = random.Random(SEED)
    with contextlib.ExitStack() as stack:
        urls = [stack.enter_context(replica(SEED + index)) for index in range(3)]
        gateway = serve("--threads 3 --log events", config=config(urls, draw))
        with ThreadPoolExecutor(16) as pool:
            seen = [pool.submit(one_request, gateway, number) for number in range(REQUESTS)]
            for future in seen[::60]:
                future.result()
                gateway.reload(config(urls, draw))
                gateway.send(path="/data.json")
        assert_at_rest(gateway, REQUESTS)
        records = gateway.stop()

    assert_agree(records, seen)
    statuses = Counter(record["status"] for record in records)
    assert statuses["ok"] > 0
    assert statuses["cancelled"] > 0
    assert any(record["attempts"] > 1 for record in records)


def stop_under_load(gateway, pool, first):
    """Returns the records of the earlier requests. One that it never took leaves none."""
    last = {first + i: pool.submit(one_request, gateway, first + i, 2) for i in range(40)}
    last[first + 5].result()
    records = gateway.stop()
    for number, future in last.items():
        statuses = [record["status"] for record in records if record["tags"]["n"] == str(number)]
        if future.exception():
            assert isinstance(future.exception(), OSError)
            assert statuses == []
        else:
            assert len(statuses) == 1 or (future.result(), statuses) == ("left", [])
    return [record for record in records if int(record["tags"]["n"]) < first]


def test_the_same_holds_with_no_timeouts_through_restarts_and_failed_reloads(serve):
    print(f"TOKENPACE_SEED={SEED}")
    draw = random.Random(SEED)
    seen, records = [], []
    with contextlib.ExitStack() as stack, ThreadPoolExecutor(16) as pool:
        running = [stack.enter_context(contextlib.ExitStack()) for _ in range(3)]
        urls = [each.enter_context(replica(SEED + index)) for index, each in enumerate(running)]
        for _ in range(2):
            gateway = serve("--threads 3 --log events", config=config(urls, draw, limits=""))
            numbers = range(len(seen), len(seen) + 150)
            batch = [pool.submit(one_request, gateway, number, 2) for number in numbers]
            for future in batch[10::50]:
                future.result()
                gateway.reload(config(urls, draw) + "no_such_setting = 1", "reload_failed")
                index = draw.randrange(3)
                running[index].close()
                address = urls[index].split("/")[2]
                running[index].enter_context(replica(draw.randrange(1_000), address))
                gateway.reload(config(urls, draw, limits=""))
            assert_at_rest(gateway, len(batch))
            seen += batch
            records += stop_under_load(gateway, pool, first=REQUESTS)
    assert_agree(records, seen)
    assert any(record["status"] == "ok" and record["attempts"] > 1 for record in records)
