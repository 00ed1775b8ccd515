"""CPU per token and TTFT error beside GuideLLM and AIPerf, each asked for the same load."""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchmarks.common import percentile, report, steady_model
from benchmarks.process_tree import run_traced
from scripts import engine
from scripts.harness import BINARY, json_lines, simulator

INPUT_TOKENS, OUTPUT_TOKENS = 500, 200
RAMP_S = 10
ROUNDS = 4  # requests for each stream


@dataclass
class Job:
    url: str
    streams: int
    tokenizer: Path

    @property
    def requests(self) -> int:
        return self.streams * ROUNDS


@dataclass
class Tool:
    command: Callable[[Job], list[str]]
    ttfts_ms: Callable[[Path], list[float]]


def program(peer: str) -> Path:
    return engine.CACHE / f"peer-{peer}" / "bin" / peer


def install(peer: str, extras: str = "") -> str:
    """Installs or updates a peer to its current release, and returns that version."""
    python = program(peer).with_name("python")
    engine.say(f"Checking for the current {peer} on PyPI, in {python.parents[1]} (up to 6 GB)")
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", python.parents[1]], check=True)
    pip = ["-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--upgrade"]
    subprocess.run([python, *pip, peer + extras], check=True)
    ask = f"import importlib.metadata as m; print(m.version('{peer}'))"
    return subprocess.check_output([python, "-c", ask], text=True).strip()


def tokenpace(job: Job) -> list[str]:
    flags = (
        f"bench {job.url} --concurrency {job.streams} --requests {job.requests} --ramp {RAMP_S}s"
        f" --input-tokens {INPUT_TOKENS} --output-tokens {OUTPUT_TOKENS}"
        " --db runs.db --records records.jsonl"
    )
    return [str(BINARY), *flags.split()]


def guidellm(job: Job) -> list[str]:
    flags = (
        f"run --backend kind=openai_http,target={job.url},model=m,validate_backend=false"
        f" --profile kind=concurrent,streams={job.streams},rampup_duration={RAMP_S}"
        f" --constraint kind=max_requests,count={job.requests}"
        f" --data kind=synthetic_text,prompt_tokens={INPUT_TOKENS},output_tokens={OUTPUT_TOKENS}"
        " --output kind=json,path=result.json --disable-console-interactive"
    )
    tokenizer = f"kind=huggingface_auto,model={job.tokenizer}"
    return [str(program("guidellm")), *flags.split(), "--tokenizer", tokenizer]


def aiperf(job: Job) -> list[str]:
    flags = (
        f"profile --model m --url {job.url} --endpoint-type chat --streaming"
        f" --concurrency {job.streams} --concurrency-ramp-duration {RAMP_S}"
        f" --request-count {job.requests} --isl {INPUT_TOKENS} --osl {OUTPUT_TOKENS}"
        " --extra-inputs ignore_eos:true --use-server-token-count --no-gpu-telemetry"
        " --no-server-metrics --ui-type none --artifact-dir result"
    )
    return [str(program("aiperf")), *flags.split(), "--tokenizer", str(job.tokenizer)]


def tokenpace_ttfts(folder: Path) -> list[float]:
    return [r["ttft_ms"] for r in json_lines(folder / "records.jsonl") if r["status"] == "ok"]


def guidellm_ttfts(folder: Path) -> list[float]:
    requests = json.loads((folder / "result.json").read_bytes())["benchmarks"][0]["requests"]
    return [request["time_to_first_token_ms"] for request in requests["successful"]]


def aiperf_ttfts(folder: Path) -> list[float]:
    records = json_lines(folder / "result" / "profile_export.jsonl")
    return [r["metrics"]["time_to_first_token"]["value"] for r in records if not r.get("error")]


TOOLS = {
    "tokenpace": Tool(tokenpace, tokenpace_ttfts),
    "guidellm": Tool(guidellm, guidellm_ttfts),
    "aiperf": Tool(aiperf, aiperf_ttfts),
}


def measure(name: str, streams: int, tokenizer: Path, folder: Path) -> float:
    """Prints one tool's row, and returns its CPU microseconds per token."""
    log = folder / "sent.jsonl"
    with simulator(*steady_model("110ms", "50ms"), "--model", "m", "--send-log", log) as url:
        trace = run_traced(TOOLS[name].command(Job(url, streams, tokenizer)), folder, limit_s=900)
    replies = [sent for sent in json_lines(log) if len(sent["tokens_ns"]) == OUTPUT_TOKENS]

    # From the end of the ramp to the last request, so that start-up and reporting count for no one.
    received = [sent["received_ns"] for sent in replies]
    start, cpu_before = trace.first_sample_from(min(received) + RAMP_S * 10**9)
    end, cpu_after = trace.first_sample_from(max(received))
    tokens = sum(start <= s["received_ns"] + at < end for s in replies for at in s["tokens_ns"])
    cpu_us = (cpu_after - cpu_before) / tokens * 1e6

    true = [sent["tokens_ns"][0] / 1e6 for sent in replies]
    reported = TOOLS[name].ttfts_ms(folder)
    p99, true_p99 = percentile(reported, 99), percentile(true, 99)
    median_error = percentile(reported, 50) - percentile(true, 50)
    print(
        f"  {name:<10}{len(reported):>9,}{tokens / (end - start) * 1e9:>10,.0f}{cpu_us:>11.1f}"
        f"{true_p99:>10.2f}{p99:>10.2f}{p99 - true_p99:>11.3f}{median_error:>11.3f}",
        flush=True,
    )
    return cpu_us


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--streams", type=int, nargs="+", default=[100, 1000])
    options = parser.parse_args()
    print(", ".join(f"{peer} {install(peer)}" for peer in ("guidellm", "aiperf")))
    met = []
    with tempfile.TemporaryDirectory() as scratch:
        tokenizer = Path(scratch)
        for file in ("config.json", "tokenizer.json", "tokenizer_config.json"):
            engine.download(file, tokenizer)
        for streams in options.streams:
            print(f"{streams:,} streams of 20 tokens a second (simulated server); TTFT in ms")
            print(
                " " * 13 + "requests  tokens/s   µs/token  true p99  reported  p99 error  p50 error"
            )
            cpu = {}
            for name in TOOLS:
                with tempfile.TemporaryDirectory() as folder:
                    cpu[name] = measure(name, streams, tokenizer, Path(folder))
            share = cpu["tokenpace"] / min(cpu["guidellm"], cpu["aiperf"])
            figure = f"{share:.3f}"
            met.append(report("CPU over the better peer's", figure, "at most 0.2", share <= 0.2))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
