"""Finds or fetches llama.cpp and a small model, and runs the one on the other.

`python -m scripts.engine` fetches. Finding and running need only the standard library.
"""

import asyncio
import contextlib
import hashlib
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tokenpace"
FETCHED_SERVER = CACHE / "llama.cpp" / "bin" / "llama-server"
FETCHED_MODEL = CACHE / "SmolLM2-135M-Instruct-Q8_0.gguf"

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
REVISION = "12fd25f77366fa6b3b4b768ec3050bf629380bac"
MODEL_FILES = {
    "config.json": "8eb740e8bbe4cff95ea7b4588d17a2432deb16e8075bc5828ff7ba9be94d982a",
    "tokenizer.json": "9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c",
    "tokenizer_config.json": "4ec77d44f62efeb38d7e044a1db318f6a939438425312dfa333b8382dbad98df",
    "model.safetensors": "5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c",
}


class EngineError(Exception):
    """The engine or its model cannot be had."""


def say(text: str) -> None:
    print(f"==> {text}", file=sys.stderr, flush=True)


def find_server() -> Path | None:
    if on_path := shutil.which("llama-server"):
        return Path(on_path)
    return FETCHED_SERVER if (FETCHED_SERVER.parents[1] / "complete").exists() else None


def find_model() -> Path | None:
    path = Path(os.environ.get("TOKENPACE_GGUF") or FETCHED_MODEL)
    return path if path.is_file() else None


def fetch_server() -> Path:
    import rattler

    prefix = FETCHED_SERVER.parents[1]
    say(f"Installing llama.cpp from conda-forge into {prefix} (about 1 GB)")

    async def install() -> None:
        packages = await rattler.solve(
            ["conda-forge"],
            ["llama.cpp * cpu*"],
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(packages, target_prefix=prefix, show_progress=False)

    try:
        asyncio.run(install())
    except Exception as error:  # rattler's errors share no narrower base
        raise EngineError(
            f"cannot install llama.cpp: {error}\nPut your own llama-server on the PATH."
        ) from error
    (prefix / "complete").touch()
    return FETCHED_SERVER


def download(name: str, folder: Path) -> None:
    hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co")
    try:
        with (
            urllib.request.urlopen(
                f"{hub}/{MODEL}/resolve/{REVISION}/{name}", timeout=300
            ) as reply,
            (folder / name).open("wb") as file,
        ):
            shutil.copyfileobj(reply, file)
    except OSError as error:
        raise EngineError(
            f"cannot download {name} of {MODEL}: {error}\nSet TOKENPACE_GGUF to a GGUF file."
        ) from error
    with (folder / name).open("rb") as saved:
        if hashlib.file_digest(saved, "sha256").hexdigest() != MODEL_FILES[name]:
            raise EngineError(f"{name} of {MODEL} arrived damaged. Try again.")


def fetch_model() -> Path:
    from scripts.convert_model import convert

    if chosen := os.environ.get("TOKENPACE_GGUF"):
        raise EngineError(f"TOKENPACE_GGUF names {chosen}, which is not a file.")
    say(f"Downloading {MODEL} (270 MB, Apache 2.0) and converting it to {FETCHED_MODEL}")
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        folder = Path(scratch)
        for name in MODEL_FILES:
            download(name, folder)
        convert(folder, folder / "model.gguf")
        (folder / "model.gguf").replace(FETCHED_MODEL)
    return FETCHED_MODEL


def fetch() -> tuple[Path, Path]:
    return find_server() or fetch_server(), find_model() or fetch_model()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def is_healthy(address: str) -> bool:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(f"http://{address}/health", timeout=2):
            return True
    except OSError:
        return False


@contextlib.contextmanager
def serve(server: Path, model: Path, *flags: str) -> Iterator[str]:
    """Runs llama-server on a free loopback port, and yields its HOST:PORT once it is ready."""
    port = free_port()
    address = f"127.0.0.1:{port}"
    command = [str(server), "--model", str(model), "--host", "127.0.0.1", "--port", str(port)]
    with (
        tempfile.TemporaryFile() as log,
        # Its own session keeps a Ctrl-C meant for the measurement from failing the open requests.
        subprocess.Popen([*command, *flags], stdout=log, stderr=log, start_new_session=True) as run,
    ):
        try:
            deadline = time.monotonic() + 120
            while not is_healthy(address):
                if run.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    tail = log.read()[-2000:].decode(errors="replace")
                    raise EngineError(f"llama-server did not start. Its log ends:\n{tail}")
                time.sleep(0.1)
            yield address
        finally:
            run.kill()


if __name__ == "__main__":
    try:
        fetch()
    except EngineError as failure:
        sys.exit(f"error: {failure}")
