"""What the gateway costs, beside other proxies, and its memory under many streams."""

import asyncio
import contextlib
import json
import os
import random
import socket
import struct
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from benchmarks.common import bench, percentile, report, resident_mb, run_parts, steady_model
from benchmarks.peers import install
from benchmarks.proxies import KEY, Proxy, apart, proxy
from scripts.harness import json_lines, simulator

# Leave out the slow peers with PROXIES=haproxy,tokenpace. To judge a change, use
# PROXIES=baseline,tokenpace and --only cpu, with BASELINE naming the earlier program.
PROXIES = os.environ.get("PROXIES", "pump,haproxy,nginx,tokenpace,smg,litellm").split(",")
SLOWNESS = {"litellm": 100, "smg": 4}  # they are sent that many times fewer requests
ROUNDS = int(os.environ.get("ROUNDS", "5"))
SOAK_S = 600


def prompts(folder: Path, size: int) -> list[str]:
    draw = random.Random(1)
    words = ["the", "river", "kept", "its", "course", "through", "every", "season", "and", "town"]
    texts = (" ".join(draw.choices(words, k=size // 4))[:size] for _ in range(16))
    path = folder / f"{size}.jsonl"
    path.write_text("".join(json.dumps({"prompt": text}) + "\n" for text in texts))
    return ["--model", "m", "--prompts", str(path), "--header", f"Authorization: Bearer {KEY}"]


def checked(url: str, folder: Path, flags: list[str]) -> dict[str, int]:
    result = bench(url, folder, *flags).result
    if result["failed"]:
        raise RuntimeError(f"requests failed: {result['failures']}")
    return result


def in_turns(
    upstream: str, folder: Path, core: int, measure: Callable[[str, Proxy], float]
) -> dict[str, list[float]]:
    """One round warms each up. Turns make them all meet the same noise."""
    with contextlib.ExitStack() as stack:
        running = {
            name: stack.enter_context(proxy(name, upstream, folder, core)) for name in PROXIES
        }
        found: dict[str, list[float]] = {name: [] for name in PROXIES}
        for _ in range(1 + ROUNDS):
            for name, each in running.items():
                found[name].append(measure(name, each))
        if running["tokenpace"].metric("tokenpace_records_dropped_total"):
            raise RuntimeError("the gateway dropped records")
    return {name: figures[1:] for name, figures in found.items()}


def cpu_us(
    folder: Path, model: list[str], flags: list[str], requests: int, each: int = 1
) -> dict[str, list[float]]:
    def measure(name: str, running: Proxy) -> float:
        count = max(requests // SLOWNESS.get(name, 1), 20)
        before = running.cpu_seconds()
        checked(running.url, folder, [*flags, "--requests", str(count)])
        time.sleep(0.5)  # for the last records to be written
        return (running.cpu_seconds() - before) / (count * each) * 1e6

    with apart() as core, simulator(*model, "--model", "m") as upstream:
        return in_turns(upstream, folder, core, measure)


def against_peers(title: str, found: dict[str, list[float]], **targets: float) -> bool:
    print(title)
    for name, figures in found.items():
        report(f"{name} ({min(figures):,.1f} to {max(figures):,.1f})", f"{median(figures):,.1f} µs")
    met = []
    for peer in (name for name in ("haproxy", "nginx", "baseline") if name in found):
        most = (targets | {"baseline": 1.05}).get(peer)
        ratio = median(
            ours / theirs for ours, theirs in zip(found["tokenpace"], found[peer], strict=True)
        )
        target = f"at most {most}" if most else ""
        met.append(
            report(f"tokenpace over {peer}", f"{ratio:.2f}", target, not most or ratio <= most)
        )
    return all(met)


def cpu(folder: Path) -> list[bool]:
    at_once = steady_model("0", "0")
    short = ["--concurrency", "32", "--output-tokens", "1"]
    small, large = prompts(folder, 1_000), prompts(folder, 400_000)
    streams = [*small, "--concurrency", "200", "--output-tokens", "200", "--ramp", "200ms"]
    keyed = folder / "keyed"
    keyed.mkdir()
    (keyed / "keys.toml").write_text('[keys.web]\nkey_env = "GATEWAY_KEY"\n')
    return [
        against_peers(
            "CPU a request: 1 KB, not streamed, with keys",
            cpu_us(keyed, at_once, [*small, *short, "--no-stream"], 40_000),
        ),
        against_peers(
            "CPU a request: 1 KB, not streamed",
            cpu_us(folder, at_once, [*small, *short, "--no-stream"], 40_000),
            haproxy=1.2,
            nginx=1.5,
        ),
        against_peers(
            "CPU a request: 1 KB, one token streamed",
            cpu_us(folder, at_once, [*small, *short], 40_000),
            nginx=1.5,
        ),
        against_peers(
            "CPU a token: 200 streams at 100 a second",
            cpu_us(folder, steady_model("10ms", "10ms"), streams, 400, 200),
            haproxy=0.9,
            nginx=1.1,
        ),
        against_peers(
            "CPU a request: 400 KB",
            cpu_us(folder, at_once, [*large, "--concurrency", "4", "--output-tokens", "1"], 1_000),
        ),
    ]


def added_ms(folder: Path, size: int, rate: int) -> dict[str, tuple[float, float]]:
    """A request's TTFT, less the simulator's own time for it, less the same with no proxy."""
    log, records = folder / "sent.jsonl", folder / "records.jsonl"
    flags = [
        *prompts(folder, size),
        "--output-tokens",
        "4",
        "--records",
        str(records),
        "--duration",
        "4s",
    ]
    seen: dict[str, list[dict[str, float]]] = {}

    def measure(name: str, running: Proxy) -> float:
        checked(
            running.url,
            folder,
            [*flags, "--rate", str(min(rate, 20) if name == "litellm" else rate)],
        )
        seen.setdefault(name, []).append(
            {each["response_id"]: each["ttft_ms"] for each in json_lines(records)}
        )
        return 0

    with (
        apart() as core,
        simulator(*steady_model("10ms", "5ms"), "--model", "m", "--send-log", log) as upstream,
    ):
        for _ in range(2):
            measure("direct", Proxy(upstream, 0))
        in_turns(upstream, folder, core, measure)
    sent = {each["id"]: each["tokens_ns"][0] / 1e6 for each in json_lines(log) if each["tokens_ns"]}
    extra = {
        name: [ms - sent[key] for one in rounds[1:] for key, ms in one.items()]
        for name, rounds in seen.items()
    }
    base = median(extra.pop("direct"))
    return {
        name: (percentile(ms, 50) - base, percentile(ms, 99) - base) for name, ms in extra.items()
    }


def latency(folder: Path) -> list[bool]:
    met = []
    for size, rate in ((1_000, 300), (400_000, 20)):
        print(f"Added TTFT, p50 and p99: {size // 1_000} KB, {rate} requests a second")
        found = added_ms(folder, size, rate)
        for name, (p50, p99) in found.items():
            report(name, f"{p50:.3f}, {p99:.3f} ms")
        for index, (title, most) in enumerate((("p50", 0.1), ("p99", 0.5))):
            more = found["tokenpace"][index] - found["nginx"][index]
            judged = size == 1_000
            met.append(
                report(
                    f"over nginx at {title}",
                    f"{more:+.3f} ms",
                    f"at most {most}" * judged,
                    more <= most or not judged,
                )
            )
    return met


async def nuisance(port: int, draw: random.Random, until: float, slow: bool) -> int:
    """One client after another that reads a quick stream slowly or never, or that vanishes."""
    loop, count = asyncio.get_running_loop(), 0
    asked = {"model": "quick" if slow else "m", "messages": [{"role": "user", "content": "hi"}]}
    body = json.dumps(asked | {"stream": True, "ignore_eos": True, "max_tokens": 40_000})
    request = f"POST /v1/chat/completions HTTP/1.1\r\nContent-Length: {len(body)}\r\n\r\n{body}"
    await asyncio.sleep(draw.uniform(0, 60 if slow else 2))
    while time.monotonic() < until:
        with socket.socket() as link, contextlib.suppress(ConnectionError):
            link.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4_096)
            link.setsockopt(
                socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", draw.randint(0, 1), 0)
            )
            link.setblocking(False)
            await loop.sock_connect(link, ("127.0.0.1", port))
            await loop.sock_sendall(
                link, request.encode()[: None if slow else draw.choice([70, None, None])]
            )
            leaves, reads = (
                min(time.monotonic() + draw.uniform(0, 100 if slow else 2), until),
                draw.random() < 0.5,
            )
            while time.monotonic() < leaves:
                await asyncio.sleep(min(0.5, leaves - time.monotonic()))
                with contextlib.suppress(BlockingIOError):
                    link.recv(2_048 * reads)
        count += 1
    return count


async def nuisances(port: int, until: float) -> list[int]:
    clients = (nuisance(port, random.Random(seed), until, seed < 100) for seed in range(150))
    counts = await asyncio.gather(*clients)
    return [sum(counts[:100]), sum(counts[100:])]


def soak(folder: Path) -> list[bool]:
    print(f"5,000 streams for {SOAK_S} s, beside 100 slow clients and 50 vanishing ones")
    load = [
        *prompts(folder, 1_000),
        "--concurrency",
        "5000",
        "--output-tokens",
        "100",
        "--ramp",
        "30s",
        "--duration",
        f"{SOAK_S + 30}s",
    ]
    with (
        simulator(*steady_model("100ms", "300ms"), "--model", "m") as steady,
        simulator(*steady_model("1ms", "0.1ms"), "--model", "quick") as quick,
    ):
        (folder / "soak.toml").write_text(f'[routes.quick]\ntargets = ["{quick}"]\n')
        with (
            proxy("tokenpace", f"{steady} --config {folder}/soak.toml", folder) as gateway,
            ThreadPoolExecutor() as pool,
        ):
            measured = pool.submit(checked, gateway.url, folder, load)
            time.sleep(30)
            until = time.monotonic() + SOAK_S
            others = pool.submit(asyncio.run, nuisances(int(gateway.url.rpartition(":")[2]), until))
            sizes, streams = [], []
            while time.monotonic() < until - 5:
                time.sleep(5)
                sizes.append(resident_mb(gateway.pid))
                streams.append(gateway.metric("tokenpace_in_flight"))
            report(
                "whole streams; slow and vanishing clients",
                f"{measured.result()['requests']:,}; {others.result()}",
            )
            time.sleep(1)
            left = gateway.metric("tokenpace_in_flight")
    minutes = [max(sizes[at : at + 12]) for at in range(0, len(sizes), 12)]
    print(f"  the most memory in each minute: {', '.join(f'{mb:.0f}' for mb in minutes)} MB")
    growth = minutes[-1] / minutes[2] - 1
    return [
        report("fewest streams open", f"{min(streams):,.0f}", "5,000", min(streams) >= 5_000),
        report("peak memory", f"{max(sizes):.0f} MB", "under 250 MB", max(sizes) < 250),
        report("the last minute's over the third's", f"{growth:+.1%}", "within 5%", growth <= 0.05),
        report("slots still held afterwards", f"{left:.0f}", "none", left == 0),
    ]


def with_peers(part: Callable[[Path], list[bool]]) -> Callable[[Path], list[bool]]:
    def run(folder: Path) -> list[bool]:
        extras = {"smg": "", "litellm": "[proxy]"}
        for name in sorted(extras.keys() & PROXIES):
            print(name, install(name, extras[name]))
        return part(folder)

    return run


if __name__ == "__main__":
    sys.exit(
        run_parts(__doc__, {"cpu": with_peers(cpu), "latency": with_peers(latency), "soak": soak})
    )
