"""whisper-tiny on CTranslate2, behind an OpenAI-style /v1/audio/transcriptions, for English.

The first start downloads the model (150 MB, Apache 2.0) from Hugging Face.
"""

import io
import json
import os
import tempfile
from pathlib import Path

import ctranslate2
import numpy as np
import soundfile
import soxr
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from examples import service
from examples.convert_whisper import Weights, convert
from examples.hub import Repository
from examples.service import Json

NAME = "whisper-tiny"
REPOSITORY = Repository(f"openai/{NAME}", "169d4a4341b33bc18d8881c4b69c2e104e1cc0af")
PROMPT = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]
RATE, MOST_SECONDS = 16_000, 30
FRAME, HOP = 400, 160

Samples = NDArray[np.float32]


def read_audio(data: bytes) -> Samples:
    try:
        with soundfile.SoundFile(io.BytesIO(data)) as file:
            if not 0 < file.frames <= MOST_SECONDS * file.samplerate:
                raise ValueError("length")
            mono = file.read(dtype="float32", always_2d=True).mean(axis=1)
            return np.asarray(soxr.resample(mono, file.samplerate, RATE)[: MOST_SECONDS * RATE])
    except soundfile.SoundFileError as error:
        raise ValueError("format") from error


class Model:
    def __init__(self, folder: Path | None, threads: int) -> None:
        config, tokenizer, features = (
            json.loads(Path(REPOSITORY.file(f"{name}.json", folder)).read_bytes())
            for name in ("config", "tokenizer", "preprocessor_config")
        )
        self.mel_filters = np.array(features["mel_filters"], dtype=np.float32)
        self.tokenizer = Tokenizer.from_file(REPOSITORY.file("tokenizer.json", folder)).compile()
        weights = Weights(load_file(REPOSITORY.file("model.safetensors", folder)))
        with tempfile.TemporaryDirectory() as converted:
            convert(config, tokenizer, weights, converted)
            self.whisper = ctranslate2.models.Whisper(
                converted,
                intra_threads=threads,
                inter_threads=max(1, (os.cpu_count() or 1) // threads),
            )

    def log_mel(self, samples: Samples) -> Samples:
        """Whisper always reads 30 s, so silence fills the rest."""
        filled = np.pad(samples, (0, MOST_SECONDS * RATE - len(samples)))
        frames = sliding_window_view(np.pad(filled, FRAME // 2, "reflect"), FRAME)[::HOP][:-1]
        power = np.abs(np.fft.rfft(frames * np.hanning(FRAME + 1)[:-1].astype(np.float32))) ** 2
        levels = np.log10(np.maximum(self.mel_filters @ power.T, 1e-10))
        return np.ascontiguousarray((np.maximum(levels, levels.max() - 8) + 4) / 4, np.float32)

    def answer(self, request: Json) -> Json:
        samples = read_audio(request["file"])
        features = ctranslate2.StorageView.from_array(self.log_mel(samples)[None])
        [result] = self.whisper.generate(features, [PROMPT], beam_size=1)
        return {
            "text": self.tokenizer.decode(result.sequences_ids[0]).strip(),
            "usage": {"type": "duration", "seconds": len(samples) / RATE},
        }


def main() -> None:
    path = "/v1/audio/transcriptions"
    flags = service.flag_parser(f"{NAME} on loopback, at {path}.", 4007).parse_args()
    model = Model(flags.folder, flags.threads)
    usage = f'Send a form whose "file" is up to {MOST_SECONDS} s of WAV, FLAC, Ogg or MP3.'
    service.serve(flags.port, service.Endpoint(NAME, path, model.answer, usage))


if __name__ == "__main__":
    main()
