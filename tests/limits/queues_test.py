"""Each queue is offered more than fits under the cap, while its consumer lags or stops."""
import contextlib
import re
import select
import signal
import socket
import struct
import subprocess
import threading
import time

from mqtt import QOS_1, RETAIN, publish, subscribe
from native import frame, record, request
from raw import DEADLINE
from rig import KIB, MEMORY, MIB, Rig, covers, repeat

LINE = 16 * KIB
FLOOD = 5 * MEMORY // 4 // LINE
SMALL_BUFFERS = "[limits]\nclient_buffer = '8MiB'\ndestination_buffer = '8MiB'"
IMPATIENT = "stuck_after = '2s'"
STATEFUL = "SELECT LAG(n) OVER (PARTITION BY k) AS m FROM t"


def line(number):
    return f'{{"k": 1, "n": {number}, "x": "'.ljust(LINE - 3, "x").encode() + b'"}\n'


class Floods(Rig):
    @contextlib.contextmanager
    def flooding(self, at):
        """Publishes FLOOD numbered lines on "t", and in the end waits for their acknowledgement."""
        def write():
            with contextlib.suppress(BrokenPipeError), process.stdin:
                process.stdin.writelines(map(line, range(FLOOD)))

        process, log = self.spawn("pub", "t", "--broker", at.address)
        threading.Thread(target=write, daemon=True).start()
        yield
        self.assertEqual(process.wait(DEADLINE), 0, log.read_text())

    def flood(self, at):
        with self.flooding(at):
            pass

    def reader(self, at):
        return self.spawn("sub", "t", "--idle", f"{DEADLINE}s", "--broker", at.address,
                          until="subscribed")

    def read_all(self, reader, pause=0.0):
        for number in range(FLOOD):
            self.assertTrue(reader.stdout.readline() == line(number), number)
            if number % 64 == 0:
                time.sleep(pause)

    def read_with_gaps(self, reader, log):
        """Gives how many lines come. The gaps have to count the rest."""
        def missed():
            return sum(map(int, re.findall(r"gap: (?:up to )?(\d+)", log.read_text())))

        count = 0
        while select.select([reader.stdout], [], [], 0.1)[0] or count + missed() < FLOOD:
            self.assertIsNone(reader.poll(), f"{count} came, and {log.read_text()}")
            if select.select([reader.stdout], [], [], 0)[0]:
                count += reader.stdout.read1().count(b"\n")
        self.assertEqual(count + missed(), FLOOD)
        return count


class Queues(Floods):
    @covers("A publisher's unacknowledged", "One lane to one broker", "On the way to one client")
    def test_a_slow_subscriber_at_another_broker(self):
        with self.broker() as a:
            reader, _ = self.reader(at=self.neighbour("b"))
            with self.flooding(a):
                self.read_all(reader, pause=0.01)

    @covers("For one broker")
    def test_a_broker_that_stops(self):
        with self.broker(timing=IMPATIENT) as a:
            b = self.neighbour("b")
            reader, log = self.reader(at=b)
            with b.paused():
                self.flood(a)
            self.assertGreater(a.counter("dropped_for_broker"), FLOOD // 2)
            self.read_with_gaps(reader, log)
            self.assertIn("broker ran out of buffer", log.read_text())

    @covers("One link")
    def test_a_full_link(self):
        with self.broker("[limits]\nlink_queue = '256KiB'") as a:
            b = self.neighbour("b")
            reader, _ = self.reader(at=self.neighbour("c", link="bandwidth = '1Gbit'"))
            with self.flooding(b):
                self.read_all(reader)
            self.assertGreater(a.counter("frames_dropped"), 0)

    @covers("`durable` messages")
    def test_durable_messages_wait_in_their_log(self):
        with self.broker("data_dir = 'store'\n[[topic]]\npattern = 't'\ndelivery = 'durable'") as a:
            b = self.neighbour("b")
            readers = [self.reader(at=each)[0] for each in (a, b)]
            with b.paused():
                self.flood(a)
            for reader in readers:
                self.read_all(reader)

    @covers("`timely` messages")
    def test_timely_messages_become_a_gap(self):
        with self.broker("[[topic]]\npattern = 't'\ndelivery = 'timely'\nbudget = '1m'") as a:
            b = self.neighbour("b")
            readers = [self.reader(at=each) for each in (a, b)]
            with b.paused():
                self.flood(a)
            # A reader that began sooner could keep up with what the link still holds.
            fates = "delivered", "dropped_for_client", "gap_messages"
            self.wait_for(lambda: sum(map(b.counter, fates)) >= FLOOD)
            for reader in readers:
                self.assertLess(self.read_with_gaps(*reader) * LINE, 32 * MIB)

    @covers("For one client")
    def test_a_subscriber_that_stops(self):
        limits = "[limits]\nclient_window = '64KiB'\nclient_buffer = '64KiB'"
        with self.broker(limits, "stuck_after = '100ms'"):
            reader, _ = self.spawn("sub", "t", until="subscribed")
            reader.send_signal(signal.SIGSTOP)
            self.assertEqual(self.plait("pub", "t", given=("x" * KIB + "\n") * 4000), "")
            self.wait_for(lambda: self.a.counter("clients_cut_off"))
            self.assertGreater(self.a.counter("dropped_for_client"), 0)

    @covers("Answers and floods")
    def test_a_client_that_reads_no_answers(self):
        with self.broker(repeat("[[topic]]\npattern = '{:0900}'\n", 1000)):
            with self.client(native=True) as client:
                client.send(request("topic list") * 400)  # Their answers would not fit the cap.
                self.wait_for(lambda: self.a.api("status")["clients"] == 0)
            self.wait_for(lambda: "64 MiB" in self.a.log.read_text())

    @covers("Retained messages that wait")
    def test_retained_messages_that_nobody_reads(self):
        with self.broker("[limits]\nclient_window = '1MiB'\nclient_buffer = '1MiB'") as a:
            self.assertEqual(self.ask(*(publish(f"t{at}", bytes(MIB), flags=QOS_1 | RETAIN)
                                        for at in range(10))), "")
            with self.client(native=True) as client:
                client.send(b"".join(frame("Subscribe", id=at + 1, pattern="#")
                                     for at in range(100)))
                self.wait_for(lambda: a.counter("dropped_for_client") > 900)
                while (content := client.next("Deliver", "Gap")).kind == "Deliver":
                    client.send(frame("Consumed", serial=content.serial))
                self.assertEqual(content.cause, "slow_consumer")

    @covers("Messages for the clients on their way")
    def test_a_client_that_dawdles_between_two_brokers(self):
        with self.broker("[limits]\nclient_buffer = '8MiB'", IMPATIENT) as a:
            b, c = self.neighbour("b"), self.neighbour("c", "[offload]\nenabled = false")
            with (self.client(native=True, publisher=7, movable=1) as old,
                  self.client(native=True, publisher=7, movable=1, sought="b", at=b) as new,
                  contextlib.ExitStack() as stack):
                wish = frame("Subscribe", id=1, pattern="t")
                self.assertEqual(self.converse(old, [wish]), "")
                # The invitation may come before the reply.
                old.send(request("drain"))
                ticket, = struct.unpack_from("<24xQ", old.next("Invite").passport)
                # An origin that does not answer the flush keeps the bridge open.
                stack.enter_context(c.paused())
                new.send(struct.pack("<II", len(old.header), 0) + old.header + wish +
                         frame("Transfer", step="subscribed", ticket=ticket))
                self.assertEqual(new.next("Transfer").step, "ready")
                with b.paused():
                    old.send(frame("Transfer", step="leave", ticket=ticket))
                    self.assertEqual(old.next("Transfer").step, "cut")
                    self.flood(a)
                new.send(frame("Transfer", step="go", ticket=ticket, sequence=1))
                while (content := new.next("Deliver", "Gap")).kind == "Deliver":
                    new.send(frame("Consumed", serial=content.serial))
                self.assertEqual((content.cause, content.count), ("slow_consumer", 0))
            self.assertEqual(self.ask(request("drain", undo="1"), native=True), "")

    @covers("Unacknowledged messages to a client", "Topic aliases that the broker gives")
    def test_an_mqtt_client_that_acknowledges_nothing(self):
        most = struct.pack(">BHBH", 0x21, 300, 0x22, 1000)
        with self.broker(), self.client(properties=most) as reader:
            self.assertEqual(self.converse(reader, [subscribe("#", qos=1)]), "")
            self.assertEqual(self.ask(*(publish(f"t{at:03}") for at in range(400))), "")
            bodies = [reader.packet()[1] for _ in range(300)]
            self.assertEqual([body[9:10] for body in bodies], [b"\x23"] * 256 + [b""] * 44)
            reader.send(b"\xc0\0")
            self.assertEqual(reader.packet(), (13, b""))
            reader.send(b"\x40\2" + bodies[0][6:8])
            self.assertEqual(reader.packet()[1][2:6], b"t300")


class HeldPublishes(Rig):
    """A starting broker holds every publish until its neighbour turns up."""

    @contextlib.contextmanager
    def holding(self, memory=MEMORY):
        self.silent = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        with self.broker(
                f"[[peer]]\nname = 'z'\naddress = '127.0.0.1:{self.silent.getsockname()[1]}'",
                "join_wait = '10m'", memory) as a:
            yield a
            if not self.others:
                self.release()

    def release(self):
        self.silent.shutdown(socket.SHUT_RDWR)
        self.neighbour("z")

    def offer(self, client, mebibytes):
        with contextlib.suppress(ConnectionError):
            for at in range(mebibytes):
                client.send(frame("Publish", record("t", bytes(MIB)), first_sequence=at + 1,
                                  count=1))
            client.send(request("topic list"))
        return client.answer()

    def test_a_publisher_that_ignores_its_window(self):
        with self.holding(), self.client(native=True) as client:
            self.refused(self.offer(client, 300), "window")

    @covers("Waiting at a broker for room")
    def test_many_publishers(self):
        def offer():
            client = stack.enter_context(self.client(native=True))
            # One that does not subscribe would only be left unread.
            client.send(frame("Subscribe", id=1, pattern="other"))
            return self.offer(client, 32)

        # The allocator reserves a quarter more than these messages touch.
        with self.holding(1536 * MIB), contextlib.ExitStack() as stack:
            *taken, last = (offer() for _ in range(33))
            self.assertEqual(set(taken), {""})
            self.refused(last, "1024 MiB")

    @covers("A client's publishes that wait")
    def test_an_mqtt_publisher_is_not_read(self):
        sent = []

        def write():
            for _ in range(300):
                sent.append(client.send(publish("t", bytes(MIB))))

        with contextlib.ExitStack() as stack, self.holding() as a:
            client = stack.enter_context(self.client())
            threading.Thread(target=write, daemon=True).start()
            self.wait_for(lambda: sent and not select.select([], [client.socket], [], 1)[1])
            self.assertLess(len(sent), 30)
            self.release()
            self.assertEqual({client.answer() for _ in range(300)}, {""})
            self.assertEqual(a.counter("published"), 300)


class Queries(Floods):
    def create(self, sql, on="a"):
        self.assertEqual(self.plait("query", "create", "q", sql, "--into", "out", "--on", on), "")

    def figures(self):
        return self.a.api("queries")[0]

    def accounts_for_the_flood(self):
        """Gives how many rows the query lost."""
        self.wait_for(lambda: (of := self.figures()).get("rows_in", 0) + of.get("lost", 0) >= FLOOD)
        return self.figures()["lost"]

    @covers("Each step of a query")
    def test_a_slow_query(self):
        with self.broker() as a:
            self.create("SELECT LENGTH(REPLACE(x, 'x', 'y')) AS size FROM t")
            with self.flooding(a):
                self.wait_for(lambda: self.figures()["lag_ms"] > 1)
            self.assertEqual(self.accounts_for_the_flood(), 0)

    @covers("A query's input that its backup", "Input at a backup")
    def test_an_owner_or_a_backup_that_stops(self):
        for stopped in 0, 1:
            with self.subTest(stopped=stopped), self.broker(SMALL_BUFFERS, IMPATIENT) as a:
                ends = a, self.neighbour("b", SMALL_BUFFERS, timing=IMPATIENT)
                self.create(STATEFUL)
                self.wait_for(lambda: self.figures()["protected"])
                with ends[stopped].paused():
                    self.flood(ends[1 - stopped])
                lost = self.accounts_for_the_flood()
                # A backup holds what it can for an owner, and an owner gives a backup up.
                self.assertEqual(lost > FLOOD // 2, stopped == 0, lost)

    def subscribe_at_a_third_broker(self, sql):
        """Runs the query at `b` with `a` as its backup. Gives b, c and the subscriber's log."""
        # It fills a buffer with the input, and another with the results.
        b = self.neighbour("b", timing=IMPATIENT, memory=2 * MEMORY)
        c = self.neighbour("c", "[queries]\ncapacity = 0")
        self.create(sql, on="b")
        _, log = self.spawn("sub", "out", "--broker", c.address, until="subscribed",
                            output=subprocess.DEVNULL)
        self.wait_for(lambda: self.figures()["protected"])
        return b, c, log

    @covers("A query's input while")
    def test_checkpoints_that_wait_for_their_results(self):
        with self.broker() as a:
            _, c, _ = self.subscribe_at_a_third_broker(STATEFUL)
            with c.paused():
                self.flood(a)
                self.assertEqual(self.accounts_for_the_flood(), 0)

    @covers("A query's results that")
    def test_a_takeover_with_many_results_undelivered(self):
        with self.broker(memory=2 * MEMORY) as a:
            b, c, log = self.subscribe_at_a_third_broker(
                "SELECT LAG(x) OVER (PARTITION BY k) AS x FROM t")
            with c.paused():
                self.flood(a)
                self.wait_for(lambda: b.counter("dropped_for_broker"))
                self.others.remove(b)
                b.process.kill()
            self.wait_for(lambda: re.search("gap: .*query", log.read_text()))
            self.assertIn(("query", "q", "a"), [
                (event["kind"], event["subject"], event["to"])
                for event in a.api("survey")["brokers"]["a"]["events"]])
