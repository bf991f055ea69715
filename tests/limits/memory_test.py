"""Each load is several times a broker's `memory`, which it may exceed by no more than a quarter."""
import contextlib
import json
import re
import struct
import threading
from pathlib import Path

from mqtt import QOS_1, RETAIN, publish, subscribe
from rig import KIB, MIB, Rig, covers

LIMIT = 64 * MIB
SETTINGS = f"[limits]\nmemory = {LIMIT}"
LASTING = b"\x11" + struct.pack(">I", 3600)
SESSIONS = 200
EACH = 100
SIZE = 10 * KIB


class Memory(Rig):
    @contextlib.contextmanager
    def limited(self, top="", timing=""):
        self.environment.pop("MALLOC_CONF", None)
        with self.broker(f"{top}\n{SETTINGS}", timing) as a:
            yield a
            peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{a.process.pid}/status").read_text())
            self.assertLess(int(peak[1]) * KIB, LIMIT * 5 // 4)

    def send_to_each(self):
        self.assertEqual(self.ask(*(publish(f"t{at % SESSIONS}", bytes(SIZE))
                                    for at in range(SESSIONS * EACH))), "")

    def count(self, client):
        """Gives how many of its messages come. The gaps have to count the rest."""
        came = missed = 0
        while came + missed < EACH:
            kind, body = client.packet()
            if b'"notice"' in body:
                missed += json.loads(body[body.index(b"{"):])["count"]
            elif kind == 3:
                came += 1
                client.send(b"\x40\2" + body[2 + body[1]:][:2])
        self.assertEqual(came + missed, EACH)
        return came

    def test_absent_sessions(self):
        for top in "", "data_dir = 'store'":
            with self.subTest(top=top), self.limited(top):
                for at in range(SESSIONS):
                    with self.client(name=f"c{at}", properties=LASTING) as client:
                        self.converse(client, [subscribe("$plait/notices"),
                                               subscribe(f"t{at}", qos=1)])
                self.send_to_each()
                came = 0
                for at in range(SESSIONS):
                    with self.client(name=f"c{at}", properties=LASTING, clean=False) as client:
                        came += self.count(client)
                if top:
                    self.assertEqual(came, SESSIONS * EACH)
                else:
                    self.assertGreater(came * SIZE, LIMIT // 4)

    def test_subscribers_that_read_nothing(self):
        with self.limited(timing="stuck_after = '1s'") as a, contextlib.ExitStack() as stack:
            for at in range(SESSIONS):
                self.converse(stack.enter_context(self.client()), [subscribe(f"t{at}", qos=1)])
            self.send_to_each()
            self.assertGreater(a.counter("dropped_for_client"), 0)

    @covers("For one broker or client")
    def test_a_broker_that_stops(self):
        for top in "", "data_dir = 'store'":
            with self.subTest(top=top), self.limited(top, "stuck_after = '1s'") as a:
                b = self.neighbour("b")
                with self.client(at=b) as reader:
                    self.converse(reader, [subscribe("#")])
                    with b.paused():
                        self.send_to_each()
                self.assertEqual(a.counter("dropped_for_broker") == 0, bool(top))

    def test_publishers_that_wait(self):
        def write(client):
            with contextlib.suppress(OSError):
                client.send(publish("t", bytes(SIZE)) * 200)

        def all_published():
            # At its limit of memory the broker refuses the question.
            with contextlib.suppress(ValueError, OSError):
                return a.counter("published") == SESSIONS * 100

        with self.limited(timing="stuck_after = '2s'") as a, contextlib.ExitStack() as stack:
            self.converse(stack.enter_context(self.client()), [subscribe("t", qos=1)])
            for _ in range(SESSIONS // 2):
                threading.Thread(target=write, args=[stack.enter_context(self.client())],
                                 daemon=True).start()
            self.wait_for(all_published)

    def first_refusal(self, packets):
        with self.client() as client:
            for packet in packets:
                client.send(packet)
                if answer := client.answer():
                    return answer[:200]
        return ""

    def test_retained_messages(self):
        with self.limited():
            self.refused(self.first_refusal(publish(f"t{at}", bytes(SIZE), flags=QOS_1 | RETAIN)
                                            for at in range(SESSIONS * EACH)), "32768 KiB")

    def test_subscriptions(self):
        with self.limited():
            self.refused(self.first_refusal(subscribe(*(f"t/{at}/{n}" for n in range(1000)))
                                            for at in range(1000)), "64 MiB of memory")

    def test_the_state_of_queries(self):
        with self.limited() as a:
            self.assertEqual(self.plait(
                "query", "create", "q", "--into", "out",
                "SELECT k, COUNT(*) FROM t GROUP BY k, TUMBLE($time, INTERVAL '1' DAY)"), "")
            self.assertEqual(self.plait("pub", "t", given="".join(
                f'{{"k": "{at:01000}"}}\n' for at in range(200_000))), "")
            self.wait_for(lambda: "64 MiB of memory" in a.api("queries")[0].get("error", ""))
