"""Does `explain` recover a pipeline's hidden stages, blame the right one, and save what it says?"""

import contextlib
import json
import os
import random
import subprocess
import wave
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from benchmarks.common import report
from benchmarks.recovery import JITTER, NOISE, within
from scripts.harness import BINARY, simulator

SPEECH_S = 2
# As the simulator counts them: of that speech, of its transcript, and of each passage.
AUDIO_TOKENS, QUERY_TOKENS, PASSAGE_TOKENS = 10 * SPEECH_S, 3 * SPEECH_S, 64
TARGETS = {
    "stt": 'api = "openai-transcriptions"',
    "search": 'api = "http"\nbody = \'{"query":"{text}"}\'\noutput = "/passages"',
    "profile": 'api = "http"\nbody = \'{"query":"{text}"}\'\noutput = "/passages"',
    "rerank": 'api = "rerank"',
    "llm": 'api = "openai-chat"',
    "tts": 'api = "openai-speech"',
}


@dataclass(frozen=True)
class Hidden:
    """The settings of one simulator for each stage. Times are in milliseconds."""

    base: dict[str, float]
    stt_per_token: float
    rerank_per_token: float
    tpot: float
    passages: int = 4
    sentence: int = 8
    answer: int = 8
    silence: int = 0
    slots: int = 0
    stall: float = 0
    users: int = 4
    speak: str = "sentence"
    side_by_side: bool = True

    STALL_SHARE = 0.02

    def flags(self, stage: str) -> list[str]:
        own = {
            "stt": f"--prefill {self.stt_per_token}ms",
            "search": f"--passages {self.passages} --stall {self.stall}ms --stall-after 0 "
            f"--stall-share {self.STALL_SHARE}",
            "profile": "--passages 1",
            "rerank": f"--prefill {self.rerank_per_token}ms",
            "llm": f"--tpot {self.tpot}ms --sentence-tokens {self.sentence}"
            + (f" --slots {self.slots}" if self.slots else ""),
            "tts": f"--leading-silence {self.silence}ms --sound-per-char 1ms --speech-speed 100",
        }[stage]
        usual = {"--base-delay": f"{self.base[stage]}ms", "--prefill": "0", "--tpot": "0"}
        words = own.split()
        settings = (
            usual | {"--jitter": str(JITTER)} | dict(zip(words[::2], words[1::2], strict=True))
        )
        return [word for pair in settings.items() for word in pair]

    def truth_ms(self) -> dict[str, float]:
        """Each stage's mean time on the critical path. Beside the search, the profile has none."""
        ms = {stage: base * NOISE for stage, base in self.base.items()}
        ms["stt"] += AUDIO_TOKENS * self.stt_per_token * NOISE
        ms["search"] += self.STALL_SHARE * self.stall
        ms["profile"] *= not self.side_by_side
        tokens = (self.passages + 1) * (PASSAGE_TOKENS + QUERY_TOKENS)
        ms["rerank"] += tokens * self.rerank_per_token * NOISE
        ms["llm"] += self.tpot * ((self.sentence if self.speak == "sentence" else self.answer) - 1)
        if self.slots:
            # The slots are never free, so they set the length of each user's round.
            ms["llm"] += self.users / self.slots * ms["llm"] - sum(ms.values())
        ms["tts"] += self.silence
        return ms


def drawn(draw: random.Random) -> Hidden:
    ranges = {
        "stt": (60, 120),
        "search": (50, 70),
        "profile": (10, 20),
        "rerank": (20, 40),
        "llm": (80, 140),
        "tts": (60, 120),
    }
    return Hidden(
        base={stage: round(draw.uniform(*bounds), 1) for stage, bounds in ranges.items()},
        stt_per_token=round(draw.uniform(0.5, 1.5), 2),
        rerank_per_token=round(draw.uniform(0.02, 0.05), 3),
        tpot=round(draw.uniform(5, 7), 1),
    )


@dataclass
class Case:
    name: str
    hidden: Hidden
    blamed: str
    advice: str
    followed: dict[str, Any] = field(default_factory=dict)  # what following it changes
    in_the_tail: bool = False


def cases(draw: random.Random) -> Iterator[Case]:
    slow_stt = replace(drawn(draw), stt_per_token=round(draw.uniform(20, 30), 1))
    # To the simulator, half the audio is the same as half the time for each of its tokens.
    halved = {"stt_per_token": slow_stt.stt_per_token / 2}
    yield Case("transcription", slow_stt, "stt", "shorter_input", halved)
    slow_rerank = replace(
        drawn(draw), passages=39, rerank_per_token=round(draw.uniform(0.15, 0.25), 3)
    )
    yield Case("reranker", slow_rerank, "rerank", "fewer_passages", {"passages": 19})
    queueing = replace(drawn(draw), slots=2, users=draw.randint(16, 20))
    yield Case("queue", queueing, "llm", "more_replicas", {"slots": 0})
    tokens = draw.randint(45, 55)
    wordy = replace(drawn(draw), sentence=tokens, answer=64)
    yield Case("sentence", wordy, "llm", "shorter_first_sentence", {"sentence": 8})
    silent = replace(drawn(draw), silence=draw.randint(300, 500))
    yield Case("silence", silent, "tts", "trim_silence", {"silence": 0})
    stalling = replace(drawn(draw), stall=draw.randint(400, 600), users=40)
    yield Case("tail", stalling, "search", "hedging", in_the_tail=True)
    whole = replace(drawn(draw), sentence=15, answer=draw.randint(70, 90), speak="answer")
    yield Case("answer", whole, "llm", "overlap", {"speak": "sentence"})
    usual = drawn(draw)
    lookups = {"search": draw.randint(450, 550), "profile": draw.randint(200, 300)}
    in_a_row = replace(usual, base=usual.base | lookups, side_by_side=False)
    yield Case("lookups", in_a_row, "search", "overlap", {"side_by_side": True})


def write_tone(path: Path, seconds: float) -> None:
    """A square wave of 400 Hz, which the simulator takes for speech."""
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, 16_000, 0, "NONE", ""))
        file.writeframes((b"\x00\x20" * 20 + b"\x00\xe0" * 20) * round(400 * seconds))


@contextlib.contextmanager
def pipeline(hidden: Hidden, folder: Path) -> Iterator[list[str]]:
    """Starts its simulators, and yields the words that name it and its load."""
    with contextlib.ExitStack() as stack:
        text = ""
        for stage, settings in TARGETS.items():
            url = stack.enter_context(simulator(*hidden.flags(stage)))
            url = url.removesuffix("/v1") + "/search" if '"http"' in settings else url
            text += f'[targets.{stage}]\nurl = "{url}"\n{settings}\n'
        lookups = ["search", "profile"]
        stages = ["stt", *([lookups] if hidden.side_by_side else lookups), "rerank", "llm", "tts"]
        text += f'[pipelines.call]\nstages = {json.dumps(stages)}\nspeak = "{hidden.speak}"\n'
        (folder / "tokenpace.toml").write_text(text)
        write_tone(folder / "hello.wav", SPEECH_S)
        load = f"--concurrency {hidden.users} --output-tokens {hidden.answer}"
        yield f"call --audio hello.wav {load}".split()


def tokenpace(folder: Path, *words: str) -> dict[str, Any]:
    command = [str(BINARY), *words, "--json", "--db", "runs.db"]
    done = subprocess.run(command, cwd=folder, capture_output=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(done.stderr.decode())
    found: dict[str, Any] = json.loads(done.stdout)
    return found


def saving_holds(found: dict[str, Any], advice: dict[str, Any], after: dict[str, Any]) -> bool:
    saved = found["mean_ttfo_ms"] - after["results"][0]["ttfo_ms"]["mean"]
    return within("its saving", advice["saved_ms"], saved, 0.25)


def check(case: Case, folder: Path) -> list[bool]:
    hidden = case.hidden
    print(f"{case.name} (simulated)")
    tail_flags = ["--percentile", "99", "--requests", "1500"] if case.in_the_tail else []
    with pipeline(hidden, folder) as words:
        found = tokenpace(folder, "explain", *words, "--duration", "20s", *tail_flags)
    truth = hidden.truth_ms()
    met = [
        within(stage, found["stages_ms"][stage], ms, 0.1)
        for stage, ms in truth.items()
        if ms > sum(truth.values()) / 10 and not (case.in_the_tail and stage == case.blamed)
    ]
    if case.in_the_tail:
        stalled = hidden.base[case.blamed] * NOISE + hidden.stall
        met.append(
            within(f"{case.blamed}'s tail", found["tail_stages_ms"][case.blamed], stalled, 0.1)
        )
    blamed = found["tail_blamed_stage" if case.in_the_tail else "blamed_stage"]
    met.append(report("blamed", str(blamed), case.blamed, blamed == case.blamed))
    advice = next((each for each in found["advice"] if each["code"] == case.advice), None)
    rank = f"number {found['advice'].index(advice) + 1}" if advice else "absent"
    met.append(report(f"advice {case.advice}", rank, "given", advice is not None))
    if advice and case.followed:
        with pipeline(replace(hidden, **case.followed), folder) as words:
            after = tokenpace(folder, "bench", *words, "--requests", "60", "--warmup", "20")
        met.append(saving_holds(found, advice, after))
    return met


def end_of_turn(draw: random.Random, folder: Path) -> list[bool]:
    print("end of turn (simulated)")
    silence, base = draw.randint(600, 900), draw.randint(150, 250)
    write_tone(folder / "hello.wav", 0.5)
    flags = f"realtime --base-delay {base}ms --prefill 0 --jitter {JITTER} --sound-per-char 1ms"
    with simulator(*flags.split()) as url:
        words = [url, "--api", "openai-realtime", "--audio", "hello.wav", "--concurrency", "8"]
        found = tokenpace(
            folder, "explain", *words, "--turn-silence", f"{silence}ms", "--duration", "20s"
        )
        after = tokenpace(folder, "bench", *words, "--turn-silence", "200ms", "--requests", "40")
    first = found["advice"][0]
    return [
        within("end of turn", found["stages_ms"]["end of turn"], silence, 0.1),
        within("response", found["stages_ms"]["response"], base * NOISE, 0.1),
        report(
            "blamed",
            str(found["blamed_stage"]),
            "end of turn",
            found["blamed_stage"] == "end of turn",
        ),
        report("first advice", first["code"], "end_of_turn", first["code"] == "end_of_turn"),
        saving_holds(found, first, after),
    ]


def stages(folder: Path) -> list[bool]:
    """Set SEED to draw the same settings again."""
    seed = int(os.environ.get("SEED") or random.randrange(10**6))
    print(f"Settings drawn with SEED={seed}")
    draw = random.Random(seed)
    return [met for case in cases(draw) for met in check(case, folder)] + end_of_turn(draw, folder)
