"""Times a voice assistant's turns as an app's author would, with the openai SDK and a clock.

It is the second opinion of benchmarks/voice.py, so it uses nothing of tokenpace's.
"""

import argparse
import array
import asyncio
import json
import re
import time
from pathlib import Path

from openai import AsyncOpenAI

RATE = 24_000
AUDIBLE = 32768 // 100  # -40 dBFS


class Player:
    """Plays each sample as soon as it can, and notes when the first loud one is heard."""

    def __init__(self) -> None:
        self.heard_at: float | None = None
        self.busy_until = 0.0
        self.bytes = 0
        self.unplayed = b""

    def play(self, chunk: bytes) -> None:
        starts_at = max(time.perf_counter(), self.busy_until)
        self.bytes += len(chunk)
        if self.heard_at is not None:
            return
        data = self.unplayed + chunk
        even = len(data) // 2 * 2
        samples, self.unplayed = array.array("h", data[:even]), data[even:]
        self.busy_until = starts_at + len(samples) / RATE
        loud = next((i for i, sample in enumerate(samples) if abs(sample) > AUDIBLE), None)
        if loud is not None:
            self.heard_at = starts_at + loud / RATE


class Assistant:
    def __init__(self, flags: argparse.Namespace) -> None:
        self.flags = flags
        self.recording = flags.audio.read_bytes()
        self.stt, self.llm, self.tts = (
            AsyncOpenAI(base_url=f"{url}/v1", api_key="unused", max_retries=0)
            for url in (flags.stt, flags.llm, flags.tts)
        )

    async def answer(self, question: str, sentences: asyncio.Queue[str | None]) -> None:
        stream = await self.llm.chat.completions.create(
            model=self.flags.model,
            messages=[
                {"role": "system", "content": self.flags.system},
                {"role": "user", "content": question},
            ],
            max_tokens=self.flags.max_tokens,
            extra_body=self.flags.extra_body,
            stream=True,
        )
        unspoken = ""
        async for chunk in stream:
            unspoken += "".join(choice.delta.content or "" for choice in chunk.choices)
            *whole, unspoken = re.split(r"(?<=[.!?])\s+", unspoken)
            for sentence in whole:
                sentences.put_nowait(sentence)
        if unspoken.strip():
            sentences.put_nowait(unspoken)
        sentences.put_nowait(None)

    async def speak(self, sentences: asyncio.Queue[str | None], player: Player) -> None:
        while sentence := await sentences.get():
            async with self.tts.audio.speech.with_streaming_response.create(
                model=self.flags.model, voice="alloy", input=sentence, response_format="pcm"
            ) as speech:
                async for chunk in speech.iter_bytes():
                    player.play(chunk)

    async def turn(self) -> dict[str, float]:
        sentences: asyncio.Queue[str | None] = asyncio.Queue()
        player = Player()
        began = time.perf_counter()
        heard = await self.stt.audio.transcriptions.create(
            model=self.flags.model, file=(self.flags.audio.name, self.recording)
        )
        await asyncio.gather(self.answer(heard.text, sentences), self.speak(sentences, player))
        if player.heard_at is None:
            raise RuntimeError("the reply was silent")
        return {
            "wait_ms": (player.heard_at - began) * 1000,
            "speech_ms": player.bytes / 2 / RATE * 1000,
        }


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("stt", "llm", "tts", "system"):
        parser.add_argument(f"--{name}", required=True)
    parser.add_argument("--audio", type=Path, required=True)
    parser.add_argument("--model", default="any", help="for all three servers")
    parser.add_argument("--max-tokens", type=int, required=True)
    parser.add_argument("--extra-body", type=json.loads)
    parser.add_argument("--turns", type=int, required=True)
    flags = parser.parse_args()
    assistant = Assistant(flags)
    await assistant.turn()  # opens the connections, and loads the SDK's lazy modules
    print(json.dumps([await assistant.turn() for _ in range(flags.turns)]))


if __name__ == "__main__":
    asyncio.run(main())
