"""A connection that speaks bytes, and so can send what the SDK would refuse to."""
import socket
import time

DEADLINE = 30


class Raw:
    """A loopback connection that waits DEADLINE seconds at most after each thing that it sends."""

    def __init__(self, port, first=b""):
        self.socket = socket.create_connection(("127.0.0.1", port), DEADLINE)
        self.input = self.socket.makefile("rb")
        self.send(first)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.input.close()
        self.socket.close()

    def send(self, data):
        self.socket.sendall(data)
        self.deadline = time.monotonic() + DEADLINE

    def read(self, size=-1):
        """That many bytes, or all up to the end of the connection."""
        if time.monotonic() > self.deadline:
            raise TimeoutError(f"no answer within {DEADLINE} s")
        data = self.input.read(size)
        if len(data) < size:
            raise EOFError("the broker closed the connection")
        return data


def get(target, size=0):
    """An HTTP request, padded to that size."""
    return f"GET {target} HTTP/1.1\r\nHost: localhost\r\nX: ".ljust(size - 4, "x").encode() + \
        b"\r\n\r\n"
