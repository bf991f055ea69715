"""What a broker keeps for other brokers, filled by a stand-in for one of them."""
import json
import struct

from mqtt import QOS_1, RETAIN, publish
from native import CONTROL, WIRE, Peer, broker_id, frame, link_state, path, record, request
from packing import PADDING, REPAIR, repeated, whole
from rig import KIB, MIB, SELECT, Rig, covers
from schema import Packed, pack

MARK = 0x0123_4567_89AB_CDEF
FIRST = Packed(1, struct.pack("<HH", 0, 1))


def data(peer, lane, pattern="", hops=("a",), body=b""):
    """The first message of a lane from "z", or with no body a poll."""
    present = FIRST if body else None
    envelope = pack(WIRE.table("Envelope", incarnation=peer.their_run, stream=1, pattern=pattern))
    return frame("Data", body, provenance=struct.pack("<6Q", 1, 1, broker_id("z"), 1, 0, 0),
                 lane=lane, present=present, place=bytes(16), stripe=bytes(8), destinations=[
                     WIRE.table("Destination", path=path(*hops), wanted=present,
                                envelope=envelope.decode("latin-1"))])


class Peers(Rig):
    def tell(self, peer, frames):
        """Gives the answer to the last of these. The others have to pass."""
        *first, last = frames
        peer.send(b"".join(first))
        self.assertEqual(peer.answer(), "")
        peer.send(last)
        return peer.answer()

    def join(self, peer, *neighbours):
        peer.send(link_state("z", "a", *neighbours))
        self.wait_for(lambda: not peer.answer() and any(
            each["name"] == "z" and each["reachable"] for each in self.a.api("status")["brokers"]))

    @covers("Brokers in the overlay")
    def test_brokers(self):
        with self.broker() as a, Peer(a.native) as peer:
            self.refused(self.tell(peer, [link_state(f"n{at}") for at in range(4096)]),
                         "4096 brokers")

    def test_long_paths(self):
        chain = ["a", "z"] + [f"n{hops}" for hops in range(2, 258)]
        with self.broker() as a, Peer(a.native) as peer:
            for at in range(2, 257):
                peer.send(link_state(chain[at], chain[at - 1], chain[at + 1]))
            self.join(peer, "n2")
            self.assertEqual([len(a.api(f"route?topic=t&to=n{hops}")["paths"])
                              for hops in (255, 256)], [1, 0])
            self.refused(self.tell(peer, [data(peer, 1, hops=["a"] * n) for n in (255, 256)]),
                         "255 hops")

    @covers("Lanes that end here")
    def test_lanes(self):
        with self.broker(memory=1024 * MIB) as a, Peer(a.native) as peer:
            ends = data(peer, MARK).split(struct.pack("<Q", MARK))
            self.refused(self.tell(peer, [
                struct.pack("<Q", lane).join(ends) for lane in range(1_000_001)]), "1000000 lanes")
            self.assertEqual(a.api("status")["inbound_lanes"], 1_000_000)

    @covers("Latency histograms", "Series of one")
    def test_histograms(self):
        with self.broker() as a, Peer(a.native) as peer:
            self.assertEqual(self.tell(peer, [
                data(peer, at, f"t{at}", body=record(f"t{at}")) for at in range(12_000)]), "")
            counts = sorted(each["count"] for each in a.api("status")["latency"])
            self.assertEqual(counts, [1] * 10_000 + [2000])
            series = [line for line in a.page("/metrics").splitlines() if "seconds_count{" in line]
            self.assertLessEqual(len(series), 201)
            self.assertEqual(sum(int(line.split()[-1]) for line in series), 12_000)

    @covers("The registry")
    def test_registry(self):
        def fill(first, end):
            for at in range(first, end):
                peer.write_registry({f"other/{at}": "v" * MIB})
            return peer.answer()

        with self.broker() as a, Peer(a.native) as peer:
            write = request("topic set", pattern="t", budget="1s")
            self.assertEqual(fill(0, 15) + self.ask(write, native=True), "")
            self.refused(fill(15, 16) + self.ask(write, native=True), "registry.*16 MiB")
            self.assertEqual(fill(16, 64), "")
            self.refused(fill(64, 65), "registry.*64 MiB")

    @covers("Fragments")
    def test_fragments(self):
        def pieces(count, size, of):
            return [frame("Fragment", bytes(size), frame=at % of) for at in range(count)]

        for frames, cause in [(lambda: pieces(26, MIB, 1), "25 MiB"),
                              (lambda: pieces(65_537, 1, 65_537), "65536"),
                              (lambda: pieces(33, 16 * MIB, 33), "512 MiB")]:
            with self.subTest(cause), self.broker(memory=768 * MIB) as a, Peer(a.native) as peer:
                self.refused(self.tell(peer, frames()), cause)

    def check_each(self, rows):
        """A row has a limit, what makes a peer's frame of some size, and what the refusal says."""
        for limit, make, cause in rows:
            with self.subTest(cause), self.broker() as a, Peer(a.native) as peer:
                self.refused(self.tell(peer, [make(peer, limit), make(peer, limit + 1)]), cause)

    @covers("A link's packet", "Symbols that one repair symbol")
    def test_packets(self):
        self.check_each([
            (1167, lambda peer, size: peer.packet(PADDING, bytes(size - 4)), "packet.*size"),
            (64, lambda peer, count: peer.packet(REPAIR, struct.pack("<HBB8x", 0, count, 0)),
             "repair symbol.*window")])

    @covers("What packed frames expand to", "A header that is kept")
    def test_packed_frames(self):
        def question(size):
            """A frame of that size that asks for nothing that the broker has."""
            header = frame("SummaryRequest", broker=broker_id("nobody"))[8:].ljust(size - 8, b"\0")
            return struct.pack("<II", len(header), 0) + header

        def expanding(_, size):
            rest = size - 1023 * 4 * KIB
            return frame("Packed", whole(question(4 * KIB), template=1) + repeated(1) * 1022
                         + whole(question(rest)))

        self.check_each([
            (4 * MIB, expanding, "expand past"),
            (8 * KIB, lambda _, size: frame("Packed", whole(question(8 + size), template=1)),
             "template.*size")])
        with self.broker() as a, Peer(a.native) as peer:
            self.refused(self.tell(peer, [frame("Packed", b"zstd", plain_size=4 * MIB + 1)]),
                         "expand past")

    @covers("Another broker's summary")
    def test_summary(self):
        def summary(count):
            return frame("Summary", broker=broker_id("z"), incarnation=1, version=count,
                         added=[WIRE.table("Interest", pattern=f"t{at}") for at in range(count)])

        with self.broker() as a, Peer(a.native) as peer:
            self.join(peer)
            self.refused(self.tell(peer, [summary(60_768), summary(60_769)]), "summary.*60768")

    def test_retained_messages_from_elsewhere(self):
        with self.broker("[limits]\nretained = '1MiB'") as a:
            with self.client(at=self.neighbour("b")) as client:
                self.assertEqual(self.converse(client, [
                    publish(f"t{at}", bytes(100 * KIB), flags=QOS_1 | RETAIN) for at in range(50)
                ]), "")
            self.wait_for(lambda: a.counter("retained_dropped") == 9)
            self.assertEqual(a.api("status")["retained_topics"], 41)

    @covers("Pages of history")
    def test_pages(self):
        log = {"origin": "z", "pattern": "t", "retention_ns": 0, "retention_size": 0,
               "holders": ["z"], "joining": [], "closed_ns": 0, "used": True, "cut_short": False}

        def fetches():
            """The request_ids of those that come before the answer to a question."""
            peer.note("NameQuery", claimant=peer.their_run)
            while (note := peer.next("Routed").note).kind != "NameAnswer":
                if note.kind == "Fetch":
                    request_ids.add(note.request_id)
            return request_ids

        with self.broker() as a, Peer(a.native) as peer, self.client(native=True) as client:
            request_ids = set()
            self.join(peer)
            peer.write_registry({"log/1": json.dumps(log)})
            self.assertEqual(peer.answer(), "")
            for at in range(100):
                client.send(frame("Subscribe", id=at + 1, pattern="t", **{"from": "earliest"}))
            self.wait_for(lambda: a.api("status")["subscriptions"] == 100 and len(fetches()) > 63)
            self.assertEqual(len(fetches()), 64)
            peer.send(frame("Page", path=path("z", "a"), request_id=min(request_ids),
                            state="end", incarnation=1))
            self.wait_for(lambda: len(fetches()) == 65)

    @covers("Replicas of other brokers")
    def test_replicas(self):
        def unit(number):
            key, z = struct.pack("<QB7x", number, 1), struct.pack("<QQ", broker_id("z"), 1)
            assignment = CONTROL.table("Assignment", key=key, epoch=1, term=1, owner=z,
                                       backup=bytes(16), voters=Packed(1, z))
            peer.write_registry({f"seat/{number:x}.1.0": pack(assignment).decode("latin-1"),
                                 f"query/q{number}": json.dumps({
                                     "id": number, "sql": SELECT, "sources": ["t"], "into": "out",
                                     "lateness_ns": 0, "idle_ns": 0, "on": "", "user": "",
                                     "password_at": "", "from": ""})})
            message = pack(CONTROL.table("Message", content=CONTROL.table(
                "About", key=key, term=1, replica=1, content=CONTROL.table("Attach"))))
            return struct.pack("<I", len(message)) + message

        with self.broker() as a, Peer(a.native) as peer:
            self.join(peer)
            messages = b"".join(map(unit, range(1, 4098)))
            self.assertEqual(peer.answer(), "")
            peer.send(frame("ControlSegment", messages, path=path("z", "a"),
                            to=peer.their_run, **{"from": 1}))
            while peer.next("ControlSegment") and b"limit of 4096 replicas" not in peer.body:
                pass
            self.assertEqual(a.api("status")["subscriptions"], 4096)
