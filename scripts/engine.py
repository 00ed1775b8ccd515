"""Finds or fetches real servers and a small model, and runs the one on the other.

`python -m scripts.engine` fetches. Finding and running need only the standard library.
"""

import asyncio
import contextlib
import hashlib
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tokenpace"
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@dataclass(frozen=True)
class Model:
    name: str
    revision: str
    size: str
    config_sha256: str
    weights_sha256: str

    @property
    def path(self) -> Path:
        return CACHE / f"{self.name}-Q8_0.gguf"

    @property
    def files(self) -> dict[str, str]:
        return {
            "config.json": self.config_sha256,
            "tokenizer.json": "9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c",
            "tokenizer_config.json": (
                "4ec77d44f62efeb38d7e044a1db318f6a939438425312dfa333b8382dbad98df"
            ),
            "model.safetensors": self.weights_sha256,
        }


SMALL = Model(
    "SmolLM2-135M-Instruct",
    "12fd25f77366fa6b3b4b768ec3050bf629380bac",
    "270 MB",
    "8eb740e8bbe4cff95ea7b4588d17a2432deb16e8075bc5828ff7ba9be94d982a",
    "5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c",
)
LARGE = Model(
    "SmolLM2-1.7B-Instruct",
    "31b70e2e869a7173562077fd711b654946d38674",
    "3.4 GB",
    "994f50b16abb4ae00880baefe03c10260b5bd608d2bf586f7056ca05a534feea",
    "f55217be716b6a997b97b9d8d7eb6fad02e00858f5010ec24f64603c3a98a0e8",
)


class EngineError(Exception):
    """The engine or its model cannot be had."""


def say(text: str) -> None:
    print(f"==> {text}", file=sys.stderr, flush=True)


def find_server() -> Path | None:
    return find_program("llama-server", "llama.cpp")


def find_model() -> Path | None:
    path = Path(os.environ.get("TOKENPACE_GGUF") or SMALL.path)
    return path if path.is_file() else None


def find_node_modules() -> Path | None:
    modules = CACHE / "node" / "node_modules"
    return modules if modules.is_dir() else None


def find_program(name: str, package: str) -> Path | None:
    """On the PATH, else where install() put it."""
    if on_path := shutil.which(name):
        return Path(on_path)
    prefix = CACHE / package
    return prefix / "bin" / name if (prefix / "complete").exists() else None


def install(name: str, package: str, build: str = "*", version: str = "*") -> Path:
    import rattler

    prefix = CACHE / package
    say(f"Installing {package} from conda-forge into {prefix}")

    async def solve_and_install() -> None:
        packages = await rattler.solve(
            ["conda-forge"],
            [f"{package} {version} {build}"],
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(packages, target_prefix=prefix, show_progress=False)

    try:
        asyncio.run(solve_and_install())
    except Exception as error:  # rattler's errors share no narrower base
        raise EngineError(
            f"cannot install {package}: {error}\nPut your own {name} on the PATH."
        ) from error
    (prefix / "complete").touch()
    return prefix / "bin" / name


def unpack_prometheus() -> None:
    """Debian's, since conda-forge's has no promtool. Installing it would start a service."""
    prefix = CACHE / "prometheus"
    say(f"Unpacking the system's Prometheus package into {prefix}")
    with tempfile.TemporaryDirectory() as folder:
        try:
            for package in ("prometheus", "promtool"):  # later releases have split them
                if not Path(folder, "usr", "bin", package).exists():
                    subprocess.run(["apt-get", "-qq", "download", package], cwd=folder, check=True)
                    deb = next(Path(folder).glob(f"{package}_*.deb"))
                    subprocess.run(["dpkg-deb", "--extract", deb, folder], check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            say(f"WARNING: no Prometheus ({error}). Put prometheus and promtool on the PATH.")
            return
        shutil.copytree(Path(folder, "usr", "bin"), prefix / "bin", dirs_exist_ok=True)
    (prefix / "complete").touch()


def download(name: str, folder: Path, model: Model = SMALL) -> None:
    hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co")
    try:
        with (
            urllib.request.urlopen(
                f"{hub}/HuggingFaceTB/{model.name}/resolve/{model.revision}/{name}", timeout=300
            ) as reply,
            (folder / name).open("wb") as file,
        ):
            shutil.copyfileobj(reply, file)
    except OSError as error:
        raise EngineError(
            f"cannot download {name} of {model.name}: {error}\nSet TOKENPACE_GGUF to a GGUF file."
        ) from error
    with (folder / name).open("rb") as saved:
        if hashlib.file_digest(saved, "sha256").hexdigest() != model.files[name]:
            raise EngineError(f"{name} of {model.name} arrived damaged. Try again.")


def fetch_model(model: Model) -> Path:
    from scripts.convert_model import convert

    if model.path.is_file():
        return model.path
    say(f"Downloading {model.name} ({model.size}, Apache 2.0) and converting it to {model.path}")
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        folder = Path(scratch)
        for name in model.files:
            download(name, folder, model)
        convert(model.name, folder, folder / "model.gguf")
        (folder / "model.gguf").replace(model.path)
    return model.path


def fetch() -> tuple[Path, Path]:
    server = find_server() or install("llama-server", "llama.cpp", "cpu*")
    if (chosen := os.environ.get("TOKENPACE_GGUF")) and not find_model():
        raise EngineError(f"TOKENPACE_GGUF names {chosen}, which is not a file.")
    return server, find_model() or fetch_model(SMALL)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def post(address: str, path: str, body: object) -> Any:
    with DIRECT.open(f"http://{address}{path}", json.dumps(body).encode()) as reply:
        return json.load(reply)


def is_healthy(url: str) -> bool:
    try:
        with DIRECT.open(url, timeout=2):
            return True
    except OSError:
        return False


@contextlib.contextmanager
def running(
    command: list[str],
    ready: Callable[[], bool],
    env: dict[str, str] | None = None,
    timeout: float = 120,
) -> Iterator[subprocess.Popen[bytes]]:
    """Runs a server until the block ends, and then ends whatever it started too."""
    with (
        tempfile.TemporaryFile() as log,
        # Its own session keeps a Ctrl-C meant for the measurement from failing the open requests.
        subprocess.Popen(command, stdout=log, stderr=log, env=env, start_new_session=True) as run,
    ):
        try:
            deadline = time.monotonic() + timeout
            while not ready():
                if run.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    tail = log.read()[-2000:].decode(errors="replace")
                    raise EngineError(f"{command[0]} did not start. Its log ends:\n{tail}")
                time.sleep(0.05)
            yield run
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(run.pid, signal.SIGKILL)


@contextlib.contextmanager
def serve(server: Path, model: Path, *flags: str) -> Iterator[str]:
    """Runs llama-server on a free loopback port, and yields its HOST:PORT once it is ready."""
    port = free_port()
    address = f"127.0.0.1:{port}"
    command = [str(server), "--model", str(model), "--host", "127.0.0.1", "--port", str(port)]
    with running([*command, *flags], lambda: is_healthy(f"http://{address}/health")):
        yield address


@contextlib.contextmanager
def serve_ollama(program: Path, model: Path, name: str, keep_alive: str = "5m") -> Iterator[str]:
    """The same for Ollama, with a home of its own that holds only this model."""
    address = f"127.0.0.1:{free_port()}"
    with tempfile.TemporaryDirectory() as home:
        env = {"HOME": home, "OLLAMA_HOST": address, "OLLAMA_NO_CLOUD": "1", "PATH": os.defpath}
        env["OLLAMA_KEEP_ALIVE"] = keep_alive
        recipe = Path(home) / "Modelfile"
        recipe.write_text(f"FROM {model}\n")
        with running([str(program), "serve"], lambda: is_healthy(f"http://{address}/"), env):
            create = [str(program), "create", name, "--file", str(recipe)]
            subprocess.run(create, env=env, check=True, capture_output=True)
            yield address


def run_main(main: Callable[[], int]) -> NoReturn:
    """Turns each signal to stop into an exception, so that `running` ends its server."""
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda *_: sys.exit(130))
    try:
        sys.exit(main())
    except EngineError as failure:
        sys.exit(f"error: {failure}")


if __name__ == "__main__":
    try:
        for program, variant in (("nginx", "*"), ("ollama", "cpu*")):
            if not find_program(program, program):
                install(program, program, variant)
        if not (
            find_program("prometheus", "prometheus") and find_program("promtool", "prometheus")
        ):
            unpack_prometheus()
        fetch()
    except EngineError as failure:
        sys.exit(f"error: {failure}")
