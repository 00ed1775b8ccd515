"""The cascade, and the batch lane beside live traffic."""

import json
import statistics
import time
import urllib.request
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from benchmarks.common import percentile, report
from benchmarks.techniques.client import (
    Client,
    Json,
    cache_only,
    change,
    gateway,
    llama,
    routes,
    said,
)
from benchmarks.techniques.handbook import handbook, shops
from scripts import engine
from scripts.harness import simulator

CHAT = "/v1/chat/completions"


def get(url: str) -> Json:
    with engine.DIRECT.open(url) as reply:
        return dict(json.load(reply))


def cascade(folder: Path) -> list[bool]:
    print("Cascade (llama.cpp, 135M before 1.7B, a core each): 20 questions about a handbook")
    system, listed = said("system", handbook(20, 1)), shops(20, 1)
    before, after, alone, first, last, refined = [], [], 0, 0, 0, 0
    (folder / "off").mkdir()
    with (
        llama(threads=1) as fast,
        llama(engine.LARGE, threads=1) as strong,
        gateway(folder / "off", routes([strong], "")) as off,
        gateway(folder, routes([fast, strong], 'cascade = { fast = "t0" }')) as on,
    ):
        for shop in listed:  # Off and on take turns, since a machine's speed drifts.
            asked = [system, said("user", f"What is the phone extension of the {shop.town} shop?")]
            cache_only(system, [strong])
            plain = off.ask(asked, max_tokens=24)
            cache_only(system, [fast, strong])
            answer = on.ask(asked, max_tokens=24)
            name = answer.headers["x-tokenpace-refinement"]
            later = get(f"{on.url}/v1/refinements/{name}") if name else {}
            before.append(plain.total_ms)
            after.append(answer.total_ms)
            alone += str(shop.phone) in plain.text
            first += str(shop.phone) in answer.text
            last += str(shop.phone) in later.get("text", answer.text)
            refined += "text" in later
    medians = statistics.median(before), statistics.median(after)
    report("median time to a whole answer", change(*medians))
    report("right: the strong alone; at once; in the end", f"{alone}; {first}; {last}")
    return [report("refinements sent", str(refined))]


def submit(url: str, bodies: list[Json]) -> str:
    lines = "".join(
        json.dumps({"custom_id": str(number), "method": "POST", "url": CHAT, "body": body}) + "\n"
        for number, body in enumerate(bodies)
    )
    part = '--x\r\nContent-Disposition: form-data; name="{}"\r\n\r\n{}\r\n'
    form = part.format("purpose", "batch") + part.format("file", lines) + "--x--\r\n"
    kind = {"Content-Type": "multipart/form-data; boundary=x"}
    with engine.DIRECT.open(
        urllib.request.Request(f"{url}/v1/files", form.encode(), kind)
    ) as reply:
        job = {
            "input_file_id": json.load(reply)["id"],
            "endpoint": CHAT,
            "completion_window": "24h",
        }
    return str(engine.post(url.removeprefix("http://"), "/v1/batches", job)["id"])


def batch(folder: Path) -> list[bool]:
    print("Batch lane (simulated, 8 slots): 400 requests beside two live callers")
    bodies: list[Json] = [
        {"model": "m", "messages": [said("user", f"Item {number}")], "max_tokens": 60}
        for number in range(400)
    ]

    def by_hand(url: str) -> None:
        address = url.removeprefix("http://")
        with ThreadPoolExecutor(32) as pool:
            list(pool.map(lambda body: engine.post(address, CHAT, body), bodies))

    def as_a_job(url: str) -> None:
        name = submit(url, bodies)
        while get(f"{url}/v1/batches/{name}")["status"] != "completed":
            time.sleep(0.1)

    for name, work in (
        ("no bulk", lambda _: time.sleep(8)),
        ("32 at a time", by_hand),
        ("as a batch", as_a_job),
    ):
        with (
            simulator("--model", "m", "--slots", "8") as url,
            gateway(folder, routes([url], "batch = {}", "max_concurrency = 8")) as front,
            ThreadPoolExecutor() as pool,
        ):
            began, bulk = time.monotonic(), pool.submit(work, front.url)
            live = [pool.submit(chat_until, front.url, bulk) for _ in range(2)]
            bulk.result()
            seconds = time.monotonic() - began
            tail = percentile([wait for each in live for wait in each.result()], 95)
        report(f"{name}: live p95 TTFT; done in", f"{tail:,.0f} ms; {seconds:.0f} s")
    return []


def chat_until(url: str, bulk: Future[None]) -> list[float]:
    client, waits = Client(url), []
    while not bulk.done():
        waits.append(client.ask([said("user", "Hello")], max_tokens=20).ttft_ms)
        time.sleep(0.1)
    return waits
