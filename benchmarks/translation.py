"""What a translated token costs the gateway, beside one that it relays from the same target."""

import sys
import time
from pathlib import Path
from statistics import median

from benchmarks.common import report, run_parts, steady_model
from benchmarks.proxies import Proxy, apart, proxy
from benchmarks.relay import ROUNDS, checked, prompts
from scripts.harness import simulator

TARGETS = ["openai-chat", "openai-responses", "anthropic", "gemini"]
CLIENTS = [*TARGETS, "ollama"]
STREAMS, TOKENS, MOST = 200, 150, 1.5


def cpu_us_a_token(gateway: Proxy, folder: Path, client: str) -> float:
    load = ["--concurrency", str(STREAMS), "--requests", str(STREAMS), "--ramp", "200ms"]
    flags = [*prompts(folder, 1_000), *load, "--output-tokens", str(TOKENS), "--api", client]
    before = gateway.cpu_seconds()
    checked(gateway.url, folder, flags)
    time.sleep(0.2)  # for the last records to be written
    return (gateway.cpu_seconds() - before) / (STREAMS * TOKENS) * 1e6


def from_target(folder: Path, upstream: str, core: int, api: str) -> list[bool]:
    config = folder / "translation.toml"
    config.write_text(
        f'[targets.m]\nurl = "{upstream}"\nmodel = "m"\napi = "{api}"\nonly_api = true'
    )
    with proxy("tokenpace", f"--config {config}", folder, core) as gateway:
        cpu_us_a_token(gateway, folder, api)
        rounds = [
            {client: cpu_us_a_token(gateway, folder, client) for client in CLIENTS}
            for _ in range(ROUNDS)
        ]
    print(f"From {api}: {median(each[api] for each in rounds):.1f} µs a relayed token")
    ratios = {
        client: median(each[client] / each[api] for each in rounds)
        for client in CLIENTS
        if client != api
    }
    return [
        report(f"to {client}", f"{ratio:.2f}", f"at most {MOST}", ratio <= MOST)
        for client, ratio in ratios.items()
    ]


def cpu(folder: Path) -> list[bool]:
    with apart() as core, simulator(*steady_model("10ms", "10ms"), "--model", "m") as upstream:
        return [met for api in TARGETS for met in from_target(folder, upstream, core, api)]


if __name__ == "__main__":
    sys.exit(run_parts(__doc__, {"cpu": cpu}))
