"""Clients that speak bytes, and so can send what the SDK would refuse to."""
import re
import socket
import struct
import time
from pathlib import Path

DEADLINE = 15
SCHEMA = (Path(__file__).resolve().parents[2] / "protocol/schema/wire.fbs").read_text()
KINDS = [None] + re.findall(r"\w+", re.search(r"union Content {(.*?)}", SCHEMA, re.S)[1])


class Raw:
    """A loopback connection that has DEADLINE seconds for all that it does."""

    def __init__(self, port, first=b""):
        self.deadline = time.monotonic() + DEADLINE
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

    def read(self, size=-1):
        """That many bytes, or all up to the end of the connection."""
        if time.monotonic() > self.deadline:
            raise TimeoutError(f"no answer within {DEADLINE} s")
        data = self.input.read(size)
        if len(data) < size:
            raise EOFError("the broker closed the connection")
        return data


def text(value):
    return struct.pack(">H", len(value)) + value.encode()


def length(size):
    return bytes([size]) if size < 128 else bytes([128 + size % 128]) + length(size // 128)


def sized(body):
    return length(len(body)) + body


def user_property(name, value):
    return b"\x26" + text(name) + text(value)


def connect(name="", properties=b""):
    return b"\x10" + sized(text("MQTT") + b"\5\2\0\0" + sized(properties) + text(name))


def publish(topic, payload=b"", properties=b"", flags=2, number=1):
    """`flags` has the QoS in bits 1 and 2, and retain in bit 0."""
    return bytes([0x30 | flags]) + sized(
        text(topic) + struct.pack(">H", number) + sized(properties) + payload)


def subscribe(*filters, properties=b""):
    return b"\x82" + sized(
        b"\0\1" + sized(properties) + b"".join(text(each) + b"\0" for each in filters))


class Mqtt(Raw):
    """Version 5."""

    def read_length(self):
        byte = self.read(1)[0]
        return byte if byte < 128 else byte - 128 + 128 * self.read_length()

    def answer(self):
        """The next packet but a PUBLISH: "" if it has no reason code for failure, else the
        code and the reason string."""
        kind = 3
        while kind == 3:
            kind = self.read(1)[0] >> 4
            body = self.read(self.read_length())
        code = {2: body[1:2], 4: body[2:3], 5: body[2:3], 9: body[-1:], 14: body[:1]}[kind]
        return f"0x{code.hex()} {body.decode('latin-1')}" if code >= b"\x80" else ""


def table(fields):
    """A FlatBuffers table with a slot of 8 bytes for each field, and where it starts."""
    size = 8 + 8 * len(fields)
    slots = [0 if value is None else 8 + 8 * at for at, value in enumerate(fields)]
    vtable = padded(struct.pack(f"<{len(slots) + 2}H", 4 + 2 * len(slots), size, *slots))
    inline, after = struct.pack("<q", len(vtable)), b""
    for value in fields:
        if isinstance(value, (str, list, tuple)):
            child, start = encode(value)
            value = size - len(inline) + len(after) + start
            after += child
        inline += struct.pack("<Q", value or 0)
    return vtable + inline + after, len(vtable)


def encode(value):
    """A string, a list of strings, or a tuple for a table."""
    if isinstance(value, tuple):
        return table(value)
    if isinstance(value, str):
        return padded(struct.pack("<I", len(value)) + value.encode() + b"\0"), 0
    inline, after = struct.pack("<I", len(value)), b""
    for item in value:
        inline += struct.pack("<I", 4 + 4 * len(value) - len(inline) + len(after))
        after += encode(item)[0]
    return padded(inline + after), 0


def padded(data):
    return data + bytes(-len(data) % 8)


FIELDS = {name: re.findall(r"(\w+):", body) for name, body in
          re.findall(r"table (\w+) {(.*?)}", re.sub("//.*", "", SCHEMA), re.S)}


def frame(kind, **fields):
    root, start = table((KINDS.index(kind), tuple(fields.get(name) for name in FIELDS[kind])))
    return struct.pack("<IIQ", 8 + len(root), 0, 8 + start) + root


class Native(Raw):
    def answer(self):
        """The next Welcome, Subscribed, Reply or Close: "" unless it refuses, else the cause."""
        while True:
            sizes = struct.unpack("<II", self.read(8))
            header, body = self.read(sizes[0]), self.read(sizes[1])

            def load(code, at):
                return struct.unpack_from("<" + code, header, at)[0]

            def field(start, index):
                vtable = start - load("i", start)
                slot = 4 + 2 * index < load("H", vtable) and load("H", vtable + 4 + 2 * index)
                return slot and start + slot

            def follow(at):
                return at + load("I", at)

            kind = KINDS[header[field(follow(0), 0)]]
            if kind == "Welcome":
                return ""
            if kind in ("Subscribed", "Reply", "Close"):
                # Each has its error, outcome or reason second.
                at = field(follow(field(follow(0), 1)), 1)
                if not at:
                    return ""
                if kind == "Reply":
                    return body.decode()
                return header[follow(at) + 4:][:load("I", follow(at))].decode()
