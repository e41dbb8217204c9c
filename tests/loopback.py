"""Blocks every socket but loopback, in the tests and in the kernels and processes that they start."""

import socket

LOOPBACK = ("127.0.0.1", "::1", "localhost")


def block_the_rest():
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


FIRST_CELL = f"import runpy; runpy.run_path({__file__!r})['block_the_rest']()"
