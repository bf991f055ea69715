"""For how long a repeated publish is recognised."""
import struct
import subprocess

from native import Native, frame, hello, record
from rig import Rig, covers

EARLIER, LATER = 0x1111_2222_3333_4444, 0x5555_6666_7777_8888


def message(sequence, topic):
    return frame("Publish", record(topic), first_sequence=sequence, count=1)


class Retries(Rig):
    def publish(self, at, publisher, frames):
        with self.client(native=True, at=at, publisher=publisher) as client:
            for each in frames:
                client.send(each)
                client.next("Published")

    @covers("Publishers that lost their session")
    def test_publishers_that_have_left(self):
        def visit(publisher, more=b""):
            with Native(a.native, struct.pack("<Q", publisher).join(ends) + more) as client:
                client.next("Subscribed" if more else "Published")

        def is_taken(publisher):
            """Returns once that session has ended, and so have all before it."""
            before = a.counter("published")
            visit(publisher, frame("Subscribe", id=1, pattern="other"))
            self.wait_for(lambda: a.api("status")["subscriptions"] == 0)
            return a.counter("published") > before

        ends = (hello(LATER) + message(1, "t")).split(struct.pack("<Q", LATER))
        with self.broker(timing="resume_within = 0") as a:
            self.assertEqual([*map(is_taken, (EARLIER, LATER))], [True, True])
            for publisher in range(1, 99_999):
                visit(publisher)
            self.assertEqual([*map(is_taken, (99_999, LATER, EARLIER))], [True, False, True])

    @covers("Pairs of publisher and topic")
    def test_a_repeat_by_way_of_another_broker(self):
        def crowd(count):
            self.publish(a, next(self.numbers), [
                frame("Publish", b"".join(record(f"x/{first + at}") for at in range(1000)),
                      first_sequence=first + 1, count=1000) for first in range(0, count, 1000)])

        def is_delivered(at, marker):
            with self.client(native=True) as reader:
                self.assertEqual(self.converse(reader, [frame("Subscribe", id=1, pattern="+")]), "")
                self.publish(at, EARLIER, [message(1, "t"), message(marker, "marker")])
                reader.next("Deliver")
                return reader.body == record("t")

        with self.broker() as a:
            b, c = self.neighbour("b"), self.neighbour("c")
            self.spawn("sub", "x/#", until="subscribed", output=subprocess.DEVNULL)
            self.assertTrue(is_delivered(a, 2))
            crowd(199_000)
            self.assertFalse(is_delivered(b, 3))
            crowd(400_000)
            self.assertTrue(is_delivered(c, 4))

    @covers("Durable publishers")
    def test_a_repeat_in_another_log(self):
        def batch(sequence, *records):
            return frame("Publish", b"".join(records), first_sequence=sequence, count=len(records))

        def times_read(at, publisher, frames):
            """Of the first message, up to the one that ends the frames."""
            self.publish(at, publisher, frames)
            read = b""
            while not read.endswith(end):
                reader.send(frame("Consumed", serial=reader.next("Deliver").serial))
                read += reader.body
            return read.count(first)

        def repeats(frames, others=0):
            publisher = next(self.numbers)
            self.assertEqual(times_read(a, publisher, [batch(1, first), *frames]), 1)
            for _ in range(others):
                times_read(a, next(self.numbers), [batch(1, end)])
            return times_read(b, publisher, [batch(1, first), batch(1_000_000, end)])

        def stays(count):
            return [batch(3 + 2 * at, end if at == count - 2 else plain) for at in range(count - 1)]

        def stretches(count):
            return [batch(2 + 2 * at, record("t/y"), end if at == count - 2 else plain)
                    for at in range(count - 1)]

        first, plain, end = (record("t/x", text) for text in (b"first", b"plain", b"end"))
        topics = "[[topic]]\npattern = 't/#'\ndelivery = 'durable'\n[[topic]]\npattern = 't/y'"
        # The SDK would hide these repeats with a memory of its own.
        with self.broker(f"data_dir = 'a'\n{topics}") as a, self.client(native=True) as reader:
            b = self.neighbour("b", f"data_dir = 'b'\n{topics}")
            subscribe = frame("Subscribe", id=1, pattern="t/x", **{"from": "earliest"})
            self.assertEqual(self.converse(reader, [subscribe]), "")
            self.assertEqual([repeats(stays(count)) for count in (64, 65)], [0, 1])
            self.assertEqual([repeats(stretches(count)) for count in (1024, 1025)], [0, 1])
            self.assertEqual([repeats([batch(2, end)], others) for others in (2047, 4096)], [0, 1])
