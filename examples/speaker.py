"""A Piper voice behind an OpenAI-style /v1/audio/speech. It sends each sentence as it is made.

The first start downloads the voice (64 MB, from public-domain recordings) from Hugging Face.
"""

import itertools
import json
import struct
from collections.abc import Iterator
from pathlib import Path

import onnxruntime
import soxr
from piper import PiperConfig, PiperVoice, SynthesisConfig

from examples import service
from examples.hub import Repository
from examples.service import Json, Stream

NAME = "en_US-ljspeech-medium"
REPOSITORY = Repository("rhasspy/piper-voices", "787e2bde51f316fdd6727dbe37b765f37c766413")
FILE = f"en/en_US/ljspeech/medium/{NAME}.onnx"
RATE = 24_000  # what OpenAI's "pcm" means
MOST_CHARACTERS = 4096
UNKNOWN_LENGTH = 0xFFFFFFFF
WAV_HEADER = (
    struct.pack("<4sI4s", b"RIFF", UNKNOWN_LENGTH, b"WAVE")
    + struct.pack("<4sIHHIIHH", b"fmt ", 16, 1, 1, RATE, 2 * RATE, 2, 16)
    + struct.pack("<4sI", b"data", UNKNOWN_LENGTH)
)
# Without Piper's random variation, the same text is the same sound, and runs can be compared.
STEADY = SynthesisConfig(noise_scale=0, noise_w_scale=0)


class Voice:
    def __init__(self, folder: Path | None, threads: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        config = json.loads(Path(REPOSITORY.file(f"{FILE}.json", folder)).read_bytes())
        self.piper = PiperVoice(
            session=onnxruntime.InferenceSession(REPOSITORY.file(FILE, folder), options),
            config=PiperConfig.from_dict(config),
        )

    def speak(self, text: str) -> Iterator[bytes]:
        for sentence in self.piper.synthesize(text, STEADY):
            samples = soxr.resample(sentence.audio_float_array, sentence.sample_rate, RATE)
            yield (samples.clip(-1, 1) * 32767).astype("<i2").tobytes()

    def answer(self, request: Json) -> Stream:
        text, kind = request["input"].strip(), request.get("response_format", "wav")
        if not 0 < len(text) <= MOST_CHARACTERS:
            raise ValueError(text)
        header = {"pcm": b"", "wav": WAV_HEADER}[kind]
        return Stream(f"audio/{kind}", itertools.chain([header], self.speak(text)))


def main() -> None:
    flags = service.flag_parser(f"{NAME} on loopback, at /v1/audio/speech.", 4006).parse_args()
    voice = Voice(flags.folder, flags.threads)
    usage = f'Send an "input" of 1 to {MOST_CHARACTERS} characters, and a "response_format" of'
    usage += ' "pcm" or "wav".'
    service.serve(flags.port, service.Endpoint(NAME, "/v1/audio/speech", voice.answer, usage))


if __name__ == "__main__":
    main()
