"""The gateway and its peers, each on one core in front of one upstream (Linux)."""

import contextlib
import json
import os
import secrets
import socket
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.peers import program
from benchmarks.process_tree import cpu_by_process
from scripts import engine
from scripts.harness import BINARY

NGINX = """
daemon off; master_process off; user {user} {group};
pid {folder}/pid; error_log stderr; events {{ worker_connections 4096; }}
http {{
  access_log off;
  client_body_temp_path {folder}; proxy_temp_path {folder}; fastcgi_temp_path {folder};
  uwsgi_temp_path {folder}; scgi_temp_path {folder};
  client_max_body_size 0; client_body_buffer_size 1m; keepalive_requests 1000000;
  upstream model {{ server {upstream}; keepalive 512; keepalive_requests 1000000; }}
  server {{
    listen 127.0.0.1:{port};
    location / {{
      proxy_pass http://model; proxy_buffering off;
      proxy_http_version 1.1; proxy_set_header Connection "";
    }}
  }}
}}
"""
HAPROXY = """
global
  nbthread 1
  maxconn 4096
defaults
  mode http
  option http-no-delay
  timeout connect 10s
  timeout client 60s
  timeout server 60s
listen model
  bind 127.0.0.1:{port}
  http-reuse always
  server model {upstream}
"""
KEY = f"sk-{secrets.token_hex(32)}"  # LiteLLM wants one, and all are sent it
QUIET = {
    "GATEWAY_KEY": KEY,
    "LITELLM_MASTER_KEY": KEY,
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOG": "ERROR",
    "HF_HUB_OFFLINE": "1",
    "DO_NOT_TRACK": "1",
    "no_proxy": "127.0.0.1",
}


@dataclass
class Proxy:
    url: str
    pid: int

    def cpu_seconds(self) -> float:
        return sum(cpu_by_process(self.pid).values())

    def metric(self, name: str) -> float:
        scrape = urllib.request.Request(f"{self.url}/metrics", headers={"x-api-key": KEY})
        lines = engine.DIRECT.open(scrape).read().decode().splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(name))


def command_of(name: str, upstream: str, port: int, folder: Path) -> list[str]:
    if name in ("tokenpace", "baseline"):
        binary = BINARY if name == "tokenpace" else os.environ["BASELINE"]
        flags = (
            f"--listen 127.0.0.1:{port} --db {folder}/{'gateway' if binary == BINARY else name}.db"
        )
        if (folder / "keys.toml").exists():
            flags += f" --config {folder}/keys.toml"
        return f"{binary} serve {upstream} {flags}".split()
    if name == "nginx":
        found = engine.find_program("nginx", "nginx") or engine.install("nginx", "nginx")
        owner = {"user": folder.owner(), "group": folder.group()}
        text = NGINX.format(
            folder=folder, port=port, upstream=upstream.removeprefix("http://"), **owner
        )
        (folder / "nginx.conf").write_text(text)
        return f"{found} -e stderr -p {folder} -c {folder}/nginx.conf".split()
    if name == "haproxy":
        text = HAPROXY.format(port=port, upstream=upstream.removeprefix("http://"))
        (folder / "haproxy.cfg").write_text(text)
        return f"/usr/sbin/haproxy -db -f {folder}/haproxy.cfg".split()
    if name == "pump":
        return [str(BINARY.with_name("byte_pump")), str(port), upstream.rpartition(":")[2]]
    if name == "litellm":
        target = {"model": "openai/m", "api_base": f"{upstream}/v1", "api_key": "k"}
        (folder / "litellm.yaml").write_text(
            json.dumps({"model_list": [{"model_name": "m", "litellm_params": target}]})
        )
        flags = f"--config {folder}/litellm.yaml --host 127.0.0.1 --port {port} --telemetry False"
        return [str(program(name)), *flags.split()]
    return (
        f"{program(name)} launch --host 127.0.0.1 --port {port} --worker-urls {upstream}"
        f" --prometheus-host 127.0.0.1 --prometheus-port {engine.free_port()} --log-level error"
        " --policy round_robin --backend openai --disable-health-check --disable-tokenizer-autoload"
    ).split()


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def proxy(name: str, upstream: str, folder: Path, core: int | None = None) -> Iterator[Proxy]:
    """For tokenpace, `upstream` may be any words that `serve` takes."""
    port = engine.free_port()
    pinned = [] if core is None else ["taskset", "-c", str(core)]
    command = pinned + command_of(name, upstream, port, folder)
    with engine.running(command, lambda: listens(port), os.environ | QUIET) as process:
        yield Proxy(f"http://127.0.0.1:{port}", process.pid)


@contextlib.contextmanager
def apart() -> Iterator[int]:
    """Keeps all that is started off one core, which it yields."""
    cores = os.sched_getaffinity(0)
    if len(cores) < 2:
        raise RuntimeError("this takes two cores")
    os.sched_setaffinity(0, cores - {max(cores)})
    try:
        yield max(cores)
    finally:
        os.sched_setaffinity(0, cores)
