"""A real Redis or Valkey, for the tests and benchmarks of --cluster."""

import contextlib
import shutil
import socket
import subprocess
import time
from pathlib import Path
from typing import Self

from scripts.engine import free_port


class Redis:
    """It stores nothing, and can be killed and started again on its port."""

    def __init__(self, *flags: str | Path, host: str = "127.0.0.1", tls: bool = False) -> None:
        self.host, self.port = host, free_port()
        self.url = f"{'rediss' if tls else 'redis'}://{host}:{self.port}"
        ports = ["--port", "0", "--tls-port"] if tls else ["--port"]
        self.flags = ["--bind", host, *ports, str(self.port), "--save", "", *flags]

    @staticmethod
    def find() -> str | None:
        return shutil.which("redis-server") or shutil.which("valkey-server")

    def start(self) -> None:
        self.process = subprocess.Popen([self.find() or "", *self.flags], stdout=subprocess.DEVNULL)
        while self.process.poll() is None:
            with contextlib.suppress(OSError), socket.create_connection((self.host, self.port)):
                return
            time.sleep(0.01)
        raise RuntimeError("Redis did not start")

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
