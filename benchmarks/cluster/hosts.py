"""Hosts on one machine: network namespaces around a hub that is one too (Linux, as root)."""

import contextlib
import ctypes
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

HUB = "10.77.0.1"
CLONE_NEWNET = 0x40000000


def ip(words: str) -> None:
    subprocess.run(["ip", *words.split()], check=True)


def enter(descriptor: int) -> None:
    if ctypes.CDLL(None, use_errno=True).setns(descriptor, CLONE_NEWNET) != 0:
        raise OSError(ctypes.get_errno(), "cannot enter a network namespace")


@contextlib.contextmanager
def hosts(count: int) -> Iterator[str]:
    """Moves this thread to the hub. A host's name is what it yields, and then its number."""
    if os.geteuid() != 0:
        raise SystemExit("This part makes network namespaces, so run it as root.")
    name = f"tokenpace-{os.getpid()}-"
    with contextlib.ExitStack() as stack:
        for each in ("hub", *range(count)):
            ip(f"netns add {name}{each}")
            stack.callback(ip, f"netns delete {name}{each}")
            ip(f"-n {name}{each} link set lo up")
        home = stack.enter_context(Path("/proc/thread-self/ns/net").open("rb"))
        with Path(f"/run/netns/{name}hub").open("rb") as hub:
            enter(hub.fileno())
        stack.callback(enter, home.fileno())
        ip("link add bridge type bridge")
        ip(f"address add {HUB}/24 dev bridge")
        ip("link set dev bridge up")
        for i in range(count):
            ip(f"link add to{i} type veth peer name eth0 netns {name}{i}")
            ip(f"link set to{i} master bridge up")
            ip(f"-n {name}{i} address add 10.77.0.{i + 2}/24 dev eth0")
            ip(f"-n {name}{i} link set eth0 up")
        yield name
