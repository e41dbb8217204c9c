import os
import socket
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("quick")
os.environ.setdefault("MPLBACKEND", "agg")

SHARED = Path(__file__).parents[2] / "shared"
LOOPBACK = ("127.0.0.1", "::1", "localhost")


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("the reference data folder ../shared is absent")
    return SHARED


def pytest_configure(config):
    if config.getoption("markexpr") == "live":
        return
    connect, resolve = socket.socket.connect, socket.getaddrinfo

    def loopback_connect(self, address):
        if self.family != socket.AF_UNIX and address[0] not in LOOPBACK:
            raise RuntimeError(f"tests may not connect to {address}")
        return connect(self, address)

    def loopback_resolve(host, *args, **kwargs):
        if host not in (None, *LOOPBACK):
            raise RuntimeError(f"tests may not look up {host}")
        return resolve(host, *args, **kwargs)

    socket.socket.connect, socket.getaddrinfo = loopback_connect, loopback_resolve
