"""`./run pipeline voice|rag`: starts a pipeline's real servers on loopback, until Ctrl-C."""

import argparse
import contextlib
import json
import os
import shlex
import signal
import tempfile
import wave
from collections.abc import Iterator
from pathlib import Path

from scripts import engine
from scripts.harness import ROOT

HEADING = "# Written by ./run pipeline. The ports are new at each start.\n"
SPOKEN_QUESTION = "Hello. What should I see in Paris?"
VOICE_SYSTEM = "You are a voice assistant. Answer in two short sentences."
QUESTIONS = (
    "How do I find out how much load a server can take?",
    "How do I fail a build that makes a model slower?",
    "Which model is the cheapest that meets my budget?",
    "How do I get an alert when an endpoint slows down?",
    "How can I measure with my own prompts?",
    "Why is the first token slow?",
)
# The text model and the voice work at once, and threads that share a core wait for each other.
THREADS = str(max(1, (os.cpu_count() or 1) // 2))
BUDGETS = {"voice": "voice-turn", "rag": "ttfo=1s"}
# So small a model does not keep to two sentences when it is asked to.
CAP = ("--output-tokens", "50")
# A first start includes a download.
START_TIMEOUT = 1800


def voice_config(stt: str, llm: str, tts: str) -> str:
    return f"""{HEADING}
[pipelines.call]
stages = ["stt", "llm", "tts"]
system = "{VOICE_SYSTEM}"

[targets.stt]
url = "{stt}"
api = "openai-transcriptions"

[targets.llm]
url = "{llm}"

[targets.tts]
url = "{tts}"
api = "openai-speech"
"""


def rag_config(embed: str, search: str, rerank: str, llm: str) -> str:
    return f"""{HEADING}
[pipelines.rag]
stages = ["embed", "search", "rerank", "llm"]
system = "Answer in two short sentences, from the passages alone."
passages = 3

[targets.embed]
url = "{embed}"
api = "openai-embeddings"

[targets.search]
url = "{search}/search"
api = "http"
body = '{{"vector": {{embedding}}, "limit": 20}}'
output = "/passages"

[targets.rerank]
url = "{rerank}"
api = "rerank"

[targets.llm]
url = "{llm}"
"""


@contextlib.contextmanager
def example_server(
    module: str, environment: str, model: str, models: Path | None, *flags: str
) -> Iterator[str]:
    """Runs a module of examples/ in the Python environment that ./run made for it."""
    engine.say(f"Starting the {module} ({model})")
    port = engine.free_port()
    url = f"http://127.0.0.1:{port}"
    python = engine.CACHE / f"python-{environment}" / "bin" / "python"
    command = [str(python), "-P", "-m", f"examples.{module}", "--port", str(port)]
    command += ["--threads", THREADS, *flags]
    if models:
        command += ["--folder", str(models / model)]
    env = os.environ | {"PYTHONPATH": str(ROOT), "OPENBLAS_NUM_THREADS": THREADS}
    env |= {"HF_HUB_DISABLE_TELEMETRY": "1", "ORT_DISABLE_TELEMETRY": "1"}
    # The server is killed, so it cannot remove its own temporary files.
    with tempfile.TemporaryDirectory() as scratch:
        env["TMPDIR"] = scratch
        with engine.running(command, lambda: engine.is_healthy(url), env, START_TIMEOUT):
            yield url


@contextlib.contextmanager
def text_model() -> Iterator[str]:
    server, model = engine.fetch()
    engine.say(f"Starting llama.cpp ({model.stem})")
    flags = ["--alias", model.stem, "--ctx-size", "8192", "--threads", THREADS, "--temp", "0"]
    with engine.serve(server, model, *flags) as address:
        yield f"http://{address}"


def record_question(tts: str, path: Path) -> None:
    request = json.dumps({"input": SPOKEN_QUESTION, "response_format": "pcm"}).encode()
    with (
        engine.DIRECT.open(f"{tts}/v1/audio/speech", request) as speech,
        wave.open(str(path), "wb") as file,
    ):
        file.setparams((1, 2, 24_000, 0, "NONE", ""))
        file.writeframes(speech.read())


@contextlib.contextmanager
def voice(folder: Path, models: Path | None = None) -> Iterator[list[str]]:
    """Writes its files into the folder, and yields the words with which tokenpace measures it."""
    config, audio = folder / "tokenpace.toml", folder / "hello.wav"
    with (
        example_server("transcriber", "voice", "whisper-tiny", models) as stt,
        text_model() as llm,
        example_server("speaker", "voice", "piper-voices", models) as tts,
    ):
        config.write_text(voice_config(stt, llm, tts))
        record_question(tts, audio)
        yield ["call", "--config", str(config), "--audio", str(audio), *CAP]


@contextlib.contextmanager
def rag(
    folder: Path, models: Path | None = None, documents: Path | None = None
) -> Iterator[list[str]]:
    """As `voice` does."""
    config, prompts = folder / "tokenpace.toml", folder / "questions.csv"
    indexed = ["--documents", str(documents)] if documents else []
    with (
        example_server("embedder", "embedder", "all-MiniLM-L6-v2", models) as embed,
        example_server("search", "embedder", "all-MiniLM-L6-v2", models, *indexed) as search,
        example_server("reranker", "embedder", "ms-marco-MiniLM-L6-v2", models) as rerank,
        text_model() as llm,
    ):
        config.write_text(rag_config(embed, search, rerank, llm))
        prompts.write_text("\n".join(["prompt", *QUESTIONS, ""]))
        # The few questions repeat, and would otherwise be answered from llama.cpp's cache.
        yield ["rag", "--config", str(config), "--prompts", str(prompts), "--cache", "cold", *CAP]


def prepare_folder(folder: Path) -> None:
    """A folder with anything in it is taken only if an earlier start wrote there."""
    config = folder / "tokenpace.toml"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        is_ours = config.is_file() and config.read_bytes().startswith(HEADING.encode())
        if not is_ours and any(folder.iterdir()):
            raise engine.EngineError(f"{folder} holds other files. Give --output a new folder.")
    except OSError as error:
        raise engine.EngineError(f"cannot use {folder}: {error}. Change --output.") from error


def existing_folder(text: str) -> Path:
    if not Path(text).is_dir():
        raise argparse.ArgumentTypeError(f"{text} is not a folder")
    return Path(text)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./run pipeline", description=__doc__)
    parser.add_argument("name", choices=("voice", "rag"))
    parser.add_argument("--output", type=Path, help="the folder for its files (build/NAME)")
    parser.add_argument(
        "--models", type=existing_folder, help="holds copies of models' repositories, by name"
    )
    parser.add_argument("--documents", type=existing_folder, help="for rag: .md files to search")
    flags = parser.parse_args()
    if flags.documents and flags.name != "rag":
        parser.error("--documents is for rag")
    folder = flags.output or Path(os.path.relpath(ROOT / "build" / flags.name))
    prepare_folder(folder)
    is_voice = flags.name == "voice"
    servers = (
        voice(folder, flags.models) if is_voice else rag(folder, flags.models, flags.documents)
    )
    with servers as words:
        command = os.environ.get("TOKENPACE_COMMAND", "tokenpace")
        engine.say("Ready. Ctrl-C stops the servers. In another terminal, run:")
        question = ["--budget", BUDGETS[flags.name], "--concurrency", "1"]
        print(shlex.join([command, "bench", *words, *question]))
        print(shlex.join([command, "explain", *words]), flush=True)
        signal.pause()
    return 0


if __name__ == "__main__":
    engine.run_main(main)
