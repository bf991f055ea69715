"""Stand-ins for an SDK client and for a linked broker."""
import collections
import contextlib
import ctypes
import itertools
import struct
import time

from packing import ACK, Expander, acknowledgement, packet
from raw import Raw
from schema import Packed, Schema, View, pack

WIRE = Schema("wire", "shared", "client", "link")
CONTROL = Schema("control")
XXH3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
XXH3.restype, XXH3.argtypes = ctypes.c_uint64, (ctypes.c_char_p, ctypes.c_size_t)


def frame(kind, body=b"", /, **fields):
    header = pack(WIRE.table("Header", content=WIRE.table(kind, **fields)))
    return struct.pack("<II", len(header), len(body)) + header + body


def hello(publisher, **fields):
    return frame("ClientHello", min_version=1, max_version=1, secret=1, publisher=publisher,
                 **fields)


def request(command, **arguments):
    return frame("Request", id=1, command=command, arguments=[*itertools.chain(*arguments.items())])


def record(topic, payload=b""):
    return struct.pack("<IHH", len(payload), len(topic), 0) + topic.encode() + payload


def broker_id(name):
    return XXH3(name.encode(), len(name))


def path(*names):
    return Packed(len(names), b"".join(struct.pack("<Q", broker_id(name)) for name in names))


def link_state(name, *neighbours):
    links = [WIRE.table("Adjacency", peer=peer, latency_us=1000, settled_us=1000)
             for peer in sorted(map(broker_id, neighbours))]
    return frame("LinkState", name=name, incarnation=1, sequence=1, load=bytes(16), links=links)


class Native(Raw):
    def next(self, *kinds):
        """The next frame of one of these kinds. Its bytes are left in `header` and `body`."""
        while True:
            self.header, self.body = self.read_frame()
            content = View(WIRE, "Header", self.header).content
            if content.kind in kinds:
                return content
            self.overhear(content)

    def read_frame(self):
        sizes = struct.unpack("<II", self.read(8))
        return self.read(sizes[0]), self.read(sizes[1])

    def overhear(self, content):
        if content.kind == "Close":
            raise EOFError(content.reason)

    def answer(self):
        """The next Welcome, Subscribed, Reply or Close: "" unless it refuses, else the cause."""
        content = self.next("Welcome", "Subscribed", "Reply", "Close")
        if content.kind == "Reply":
            return "" if content.outcome == "done" else self.body.decode()
        if content.kind == "Subscribed":
            return content.error
        return content.reason if content.kind == "Close" else ""


class Peer(Native):
    """The broker "z", run 1, with a link by TCP alone to the broker "a". While it reads, it
    acknowledges packets and opens Packed frames."""

    def __init__(self, port):
        super().__init__(port, frame("PeerHello", min_version=2, max_version=2, name="z",
                                     incarnation=1, token=1, down_after_ms=600_000) + frame("Join"))
        self.started = time.monotonic()
        self.numbers = itertools.count()
        self.expander, self.unpacked = Expander(), collections.deque()
        self.their_run = self.next("PeerHello").incarnation

    def read_frame(self):
        return self.unpacked.popleft() if self.unpacked else super().read_frame()

    def overhear(self, content):
        super().overhear(content)
        if content.kind == "Packed":
            self.unpacked.extend(self.expander.expand(self.body))
        elif content.kind == "Packet" and self.body[0]:
            now_us = 1 + int(1e6 * (time.monotonic() - self.started))
            self.offer(self.packet(ACK, acknowledgement(self.body, now_us)))

    def packet(self, chunk, content):
        """The frame of its next packet."""
        return frame("Packet", packet(next(self.numbers), chunk, content))

    def offer(self, data):
        """If the link is closed, its last words can still be read. The deadline stays, or
        acknowledgements would put it off for ever."""
        with contextlib.suppress(ConnectionError):
            self.socket.sendall(data)

    def note(self, kind, **fields):
        self.offer(frame("Routed", path=path("z", "a"), note=WIRE.table(kind, **fields)))

    def answer(self):
        """Gives "" once the broker has taken all that was sent, or why it closed the link."""
        self.note("NameQuery", claimant=self.their_run)
        while (content := self.next("Routed", "Close")).kind == "Routed":
            if content.note.kind == "NameAnswer":
                return ""
        return content.reason

    def write_registry(self, entries):
        self.send(frame("RegistryUpdate", entries=[
            WIRE.table("RegistryEntry", key=key, value=value, clock=1, writer=broker_id("z"))
            for key, value in entries.items()]))
