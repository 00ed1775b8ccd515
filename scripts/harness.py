"""What the end-to-end tests and the benchmarks both need: the program, its simulator, TLS files."""

import contextlib
import json
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
BINARY = Path(os.environ.get("TOKENPACE_BINARY") or ROOT / "build" / "release" / "tokenpace")
TEST_DATA = Path(os.environ.get("TOKENPACE_TEST_DATA") or ROOT.parent / "shared")


@contextlib.contextmanager
def simulator(*flags: str | Path, listen: str = "127.0.0.1:0") -> Iterator[str]:
    """Runs `tokenpace sim` on a free port and yields its URL. Its send log is whole afterwards."""
    command: list[str | Path] = [BINARY, "sim", "--listen", listen, *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout
        assert process.stderr
        try:
            url = process.stdout.readline().decode().strip()
            if not url:
                raise RuntimeError(f"the simulator did not start: {process.stderr.read().decode()}")
            yield url
        finally:
            process.terminate()


def self_signed(folder: Path, names: str = "IP:127.0.0.1") -> tuple[Path, Path]:
    """A certificate and its key."""
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    names_flags = ["-subj", "/CN=test", "-addext", f"subjectAltName={names}"]
    subprocess.run(
        [*request.split(), *names_flags, "-keyout", str(key), "-out", str(certificate)],
        check=True,
        capture_output=True,
    )
    return certificate, key


def json_lines(path: Path) -> Iterator[dict[str, Any]]:
    with path.open(encoding="utf-8") as file:
        yield from map(json.loads, file)
