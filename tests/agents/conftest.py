"""Other people's agents, which run with no network and nothing of the user's. See ./run agents."""

import socket

import pytest

from tests.e2e.conftest import serve, tokenpace, upstream  # noqa: F401


@pytest.fixture(scope="session", autouse=True)
def _only_loopback():
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.exit("These tests need a network with only loopback. Use ./run agents.", 2)


@pytest.fixture(scope="module")
def bare_environment(tmp_path_factory):
    return lambda: {"HOME": str(tmp_path_factory.mktemp("home")), "DO_NOT_TRACK": "1"}
