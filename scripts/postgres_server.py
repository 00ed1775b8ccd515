"""A real PostgreSQL, for the tests and benchmarks of a shared store."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, Self

from scripts.engine import free_port
from scripts.harness import self_signed

PASSWORD = "made-up-password"
# PostgreSQL refuses to run as root.
AS_ITS_USER: dict[str, Any] = {"user": "nobody"} if os.geteuid() == 0 else {}


class Postgres:
    """It asks for a password, offers TLS, and can be killed and started again on its port."""

    def __init__(self, *settings: str) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="tokenpace-postgres-"))
        self.port = free_port()
        self.certificate, key = self_signed(self.folder)
        key.chmod(0o600)
        (self.folder / "password").write_text(PASSWORD)
        if AS_ITS_USER:
            for path in (self.folder, *self.folder.iterdir()):
                shutil.chown(path, "nobody")
        own = [f"port={self.port}", "listen_addresses=127.0.0.1", "unix_socket_directories="]
        own += ["ssl=on", f"ssl_cert_file={self.certificate}", f"ssl_key_file={key}"]
        self.flags = [f"--{setting}" for setting in [*own, *settings]]
        self.databases = 0

    @staticmethod
    def find() -> Path | None:
        """The folder of its programs."""
        found = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), shutil.which("initdb")]
        return Path(found[0]).resolve().parent if found[0] else None

    def program(self, name: str) -> str:
        return str((self.find() or Path()) / name)

    def url(self, database: str = "postgres") -> str:
        return f"postgres://app:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_url(self) -> str:
        self.databases += 1
        self.sql(self.url(), f"CREATE DATABASE store{self.databases}")
        return self.url(f"store{self.databases}")

    def sql(self, url: str, statement: str) -> list[str]:
        command = [self.program("psql"), "--no-psqlrc", "-At", "-d", url, "-c", statement]
        return subprocess.check_output(command, text=True).splitlines()

    def start(self) -> None:
        """After a kill, it refuses to start until the last of its old processes has gone."""
        is_ready = [self.program("pg_isready"), "-q", "-d", self.url()]
        for _ in range(100):
            self.process = subprocess.Popen(
                [self.program("postgres"), "-D", self.folder / "data", *self.flags],
                stderr=subprocess.DEVNULL,
                cwd=self.folder,
                **AS_ITS_USER,
            )
            while self.process.poll() is None:
                if subprocess.call(is_ready) == 0:
                    return
                time.sleep(0.05)
        raise RuntimeError("PostgreSQL did not start")

    def kill(self) -> None:
        """All its processes end at once, and it recovers from its log when it starts again."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def __enter__(self) -> Self:
        flags = "--username app --pwfile password --auth scram-sha-256 --encoding UTF8 --no-sync"
        subprocess.run(
            [self.program("initdb"), "-D", "data", "--locale", "C", *flags.split()],
            cwd=self.folder,
            check=True,
            capture_output=True,
            **AS_ITS_USER,
        )
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        shutil.rmtree(self.folder)
