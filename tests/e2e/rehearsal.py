"""Runs a command from the docs against simulators, with the files and runs that it speaks of."""

import json
import re
import socket
import wave
from dataclasses import dataclass, field
from pathlib import Path

from conftest import Program
from made_up_traces import EPOCH_MS, chat, span, tool, trace, write_traces

ADDRESS = re.compile(
    r"(?P<scheme>https?|wss?|rediss?)://(?P<user>[^/@]*@)?[\w.-]+(:\d+)?(?P<path>/.*)?"
    r"|[\w.-]+:\d+"
)
NAMED_TARGETS = ("small", "large", "decode1", "decode2", "prefill1", "prefill2")
PIPELINES = """
[pipelines.call]
stages = ["sim/stt", "sim/fast", "sim/tts"]
[pipelines.rag]
stages = ["sim/embed", "sim/search", "sim/rerank", "sim/fast"]
"""
STORED_ID = "3fa1c09b2e"

# With one of these, a command is slow, sets its own length or needs others. It is only parsed.
SLOW_FLAGS = {
    "--capacity",
    "--ramp",
    "--idle",
    "--think-time",
    "--cluster",
    "--duration",
    "--requests",
    "--tasks",
}
SERVERS = {"collect", "serve", "sim", "watch"}
VERDICTS = (0, 1, 3)


class RefusedError(Exception):
    """tokenpace did not accept the command."""


def write_speech(path: Path) -> None:
    """A second of a tone, which a simulator takes for speech."""
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, 16_000, 0, "NONE", ""))
        file.writeframes((b"\x00\x20" * 20 + b"\x00\xe0" * 20) * 400)


def write_inputs(folder: Path, urls: list[str]) -> None:
    prices = {"input_cost_per_token": 1e-7, "output_cost_per_token": 4e-7}
    vllm = {"date": "20260302-120000", "backend": "openai", "model_id": "m", "duration": 2.0}
    vllm_requests = {"input_lens": [9], "output_lens": [3], "ttfts": [0.2], "itls": [[0.01, 0.03]]}
    aiperf = {
        "metadata": {"request_start_ns": 1_798_187_071_835_779_999, "benchmark_phase": "profiling"},
        "metrics": {
            "time_to_first_token": {"value": 100, "unit": "ms"},
            "request_latency": {"value": 190, "unit": "ms"},
        },
    }
    targets = "".join(
        f'[targets.{name}]\nurl = "{urls[index % len(urls)]}"\n'
        for index, name in enumerate(NAMED_TARGETS)
    )
    files = {
        "prompt.txt": "Why is the sky blue?\n",
        "questions.csv mine.csv": "prompt\nWhy is the sky blue?\nWhy is the sea salty?\n",
        "cases.csv": "prompt,expected\n" + "".join(f"{n} + {n}?,{2 * n}\n" for n in range(40)),
        "monday.csv": "timestamp_s,input_tokens,output_tokens\n0,50,3\n32400,50,3\n32401,50,3\n",
        "prices.json": json.dumps(
            {
                "gpt-4.1-mini": prices | {"litellm_provider": "openai"},
                "groq/llama-3.1-8b-instant": prices | {"litellm_provider": "groq"},
            }
        ),
        "vllm.json vllm-results.json": json.dumps(vllm | vllm_requests | {"errors": [""]}),
        "profile_export.jsonl": json.dumps(aiperf) + "\n",
        "model.gguf small.gguf m.gguf": "GGUF",
        "tokenpace.toml prod.toml": targets + PIPELINES,
    }
    for names, text in files.items():
        for name in names.split():
            (folder / name).write_text(text)
    write_speech(folder / "hello.wav")
    steps = tool("search", 0, 20), chat(20, 30, tokens=(50, 3))
    task = span("answer", 0, 50, *steps, attributes={"user.tier": "free"})
    write_traces(folder / "spans.jsonl", [trace(n, task, EPOCH_MS + 10 * n) for n in range(30)])
    # A dry run of tune looks for its engine, and does not start it.
    (folder / "bin").mkdir()
    for engine in ("llama-server", "llama-quantize", "vllm", "python3"):
        (folder / "bin" / engine).touch(mode=0o755)


def store_runs(tokenpace: Program, url: str) -> None:
    folder = tokenpace.folder
    bench = f"bench {url} --requests 20 --input-tokens 3k --output-tokens 3 --tag gpu=h100"
    tokenpace(f"watch {url} --listen 127.0.0.1:0 --every 10ms --requests 2 --output-tokens 3")
    earlier = tokenpace(f"{bench} --db other.db --records main.jsonl --json").json["run"]
    records = (folder / "main.jsonl").read_text()
    (folder / "earlier.jsonl").write_text(records.replace(earlier, STORED_ID))
    tokenpace("runs import earlier.jsonl")
    tokenpace(bench)
    for name in ("branch.jsonl", "live.jsonl", "requests.jsonl", "requests.csv"):
        tokenpace(f"runs export last --records {name}")
    (folder / "mine.toml").write_text(tokenpace("tune sglang --print").out)


@dataclass
class Rehearsal:
    tokenpace: Program
    urls: list[str]
    # The proxy for every address but the simulators', and the place of any Redis. It never answers.
    trap: socket.socket
    stand_ins: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        owned = ",".join(url.removeprefix("http://") for url in self.urls)
        self.trap_address = f"127.0.0.1:{self.trap.getsockname()[1]}"
        self.tokenpace.env |= {"all_proxy": f"http://{self.trap_address}", "no_proxy": owned}
        self.tokenpace.env["PATH"] = str(self.tokenpace.folder / "bin")
        self.tokenpace.env["OLLAMA_HOST"] = self.urls[0]
        bench_help = self.tokenpace("bench --help").out
        listed = bench_help.partition("\nProviders:\n")[2].partition(".")[0]
        self.providers = set(re.findall(r"\w+", listed)) - {"and"}
        self.tokenpace.env |= {f"{name.upper()}_API_KEY": "made-up" for name in self.providers}
        # The built-in models keep a real one's pace, so they too give way to instant ones.
        self.providers.add("sim")

    def accept(self, *words: str, statuses: tuple[int, ...] = (0,)) -> str:
        with (self.tokenpace.folder / "prompt.txt").open() as prompt:
            process = self.tokenpace.start("", *words, stdin=prompt)
        out, err = process.communicate(timeout=300)
        if process.returncode not in statuses:
            raise RefusedError(f"tokenpace {' '.join(words)}: status {process.returncode}\n{err}")
        return str(out)

    def start_and_stop(self, *words: str) -> None:
        process = self.tokenpace.start("", *words)
        address = process.stdout.readline()
        process.terminate()
        _, err = process.communicate(timeout=300)
        if not address.startswith("http://127.0.0.1:"):
            raise RefusedError(f"tokenpace {' '.join(words)} did not start\n{err}")

    def simulator_for(self, word: str) -> str:
        if word not in self.stand_ins:
            self.stand_ins.append(word)
        return self.urls[self.stand_ins.index(word) % len(self.urls)]

    def local_address(self, word: str) -> str:
        if not (address := ADDRESS.fullmatch(word)):
            return word
        scheme, user, path = (address[part] or "" for part in ("scheme", "user", "path"))
        if scheme.startswith("redis"):
            return f"{scheme}://{user}{self.trap_address}{path}"
        return self.simulator_for(word) + path

    def with_local_addresses(self, words: list[str]) -> list[str]:
        own_end = words.index("--") if "--" in words else len(words)
        own = [part for word in words[:own_end] for part in split_flag(word)]
        return [
            word if before in ("--listen", "--model") else self.local_address(word)
            for before, word in zip(["", *own], own, strict=False)
        ] + words[own_end:]

    def without_providers(self, words: list[str]) -> list[str]:
        """Simulators in their place, with a price so that a cap on spend can be kept."""
        hosted = [
            word
            for before, word in zip(["", *words], words, strict=False)
            if word.split("/")[0] in self.providers
            and before not in ("--api", "--model")
            and word != "sim/tts"  # whose stand-in would answer in text
        ]
        for word in hosted:
            self.accept("serve", word, "--check")
        price = ["--price", "input=0.1,output=0.4"] if hosted and "--price" not in words else []
        return [self.simulator_for(word) if word in hosted else word for word in words] + price

    def check(self, shown: list[str]) -> None:
        """Raises RefusedError for a wrong command, flag, value or file."""
        self.stand_ins.clear()
        command, *rest = self.with_local_addresses(shown)
        offered = set(re.findall(r"--[a-z-]+", self.accept(command, "--help")))
        given = {word for word in rest if word.startswith("--")}
        is_stored = bool(given & {"--run", "--published", "--print"}) or (
            command == "compare" and not self.stand_ins
        )
        if command == "demo" or any(word.startswith("[") for word in rest):
            # The tour takes a minute, and a synopsis has no values to run with.
            if unknown := set(re.findall(r"--[a-z-]+", " ".join(rest))) - offered:
                raise RefusedError(f"tokenpace {command} has no {unknown}")
        elif "--help" in given or is_stored:
            self.accept(command, *rest, statuses=VERDICTS)
        elif command in SERVERS:
            self.check_server(command, rest, given)
        elif "--dry-run" in offered:
            self.check_measurement(command, rest, given)
        else:
            self.accept(command, *self.without_providers(rest), statuses=VERDICTS)

    def check_measurement(self, command: str, rest: list[str], given: set[str]) -> None:
        self.accept(command, *({"--dry-run"} - given), *rest)
        if command in ("bench", "compare", "pick") and not given & SLOW_FLAGS:
            limit = ["--tasks", "1"] if given & {"--steps", "--turns"} else ["--requests", "2"]
            self.accept(command, *limit, *self.without_providers(rest), statuses=VERDICTS)

    def check_server(self, command: str, rest: list[str], given: set[str]) -> None:
        if command == "serve":
            self.accept(command, *({"--check"} - given), *rest)
        elif "--listen" in given:
            address = rest[rest.index("--listen") + 1]
            self.accept("serve", self.urls[0], "--listen", address, "--no-keys", "--check")
        if not given & {"--check", "--cluster"}:
            rest = self.without_providers(rest)
            at = rest.index("--listen") if "--listen" in given else len(rest)
            self.start_and_stop(command, *rest[:at], "--listen", "127.0.0.1:0", *rest[at + 2 :])


def split_flag(word: str) -> list[str]:
    return word.split("=", 1) if word.startswith("--") else [word]
