"""What a broker keeps for its clients, each table filled to its limit and beyond."""
import re
import time

from mqtt import QOS_1, RETAIN, publish, subscribe, user_property
from native import Peer, broker_id, frame, record, request
from rig import KIB, SELECT, Rig, covers, repeat

DURABLE = "data_dir = 'store'\n[[topic]]\npattern = 't'\ndelivery = 'durable'"


class Tables(Rig):
    @covers("Subscriptions", "Different budgets", "Shared groups", "Retained messages",
            "Topic policies", "Queries", "Named subscriptions", "Work queues")
    def test_counts(self):
        """Each row fills a new broker, which has to take all but the last."""
        position = "pos" + repeat(".1{:07x}-1", 10_000)
        for settings, limit, native, make, cause in [
            ("[limits]\nsubscriptions = 3", 3, False, lambda at: subscribe(f"t{at}"),
             "0x97.*3 subscriptions"),
            ("", 256, False, lambda at: subscribe(
                f"t{at}", properties=user_property("budget", f"{at + 1}s")), "256.*budgets"),
            ("", 10_000, False, lambda at: subscribe(f"$share/g{at}/t"), "0x97.*10000"),
            ("", 256, False, lambda at: subscribe(f"$share/g{at}/{'t' * 4 * KIB}"), "0x97.*1 MiB"),
            ("[limits]\nretained = '64KiB'", 3, False,
             lambda at: publish(f"t{at}", bytes(20_000), flags=QOS_1 | RETAIN),
             "0x97.*retained"),
            (repeat("[[topic]]\npattern = 'f{}'\n", 998), 2, True,
             lambda at: request("topic set", pattern=f"t{at}", budget="1s"), "1000 topic policies"),
            ("", 4096, True, lambda at: frame("Subscribe", id=at + 1, query=SELECT),
             "4096 queries"),
            ("", 4096, True, lambda at: request(
                "query create", name=f"q{at}", sql=SELECT, into="out"), "4096 queries"),
            (DURABLE, 4096, True, lambda at: frame(
                "Subscribe", id=at + 1, pattern="t", group=f"g{at}"), "4096 work queues"),
            (DURABLE.replace("store", "other"), 1024, True, lambda at: frame(
                "Subscribe", id=at + 1, pattern="t", group="g", filter=f"n = {at}"),
             "1024 filters"),
            ("", 10_000, True, lambda at: request(
                "name acknowledge", name=f"n{at}", position="earliest"), "10000 named"),
            ("", 38, True, lambda at: request(
                "name acknowledge", name=f"n{at}", position=position), "4 MiB"),
            ("", 63, True, lambda at: request(
                "query create", name=f"q{at}", sql=SELECT.ljust(128 * KIB), into="out"), "8 MiB"),
        ]:
            with self.subTest(cause=cause), self.broker(settings):
                self.refused(self.ask(*map(make, range(limit + 1)), native=native), cause)

    @covers("State of one query")
    def test_state_of_a_query(self):
        sql = "SELECT LAG(k) OVER (PARTITION BY k) FROM t"
        rows = self.file("rows.jsonl", repeat('{{"k": "{:01000}"}}\n', 3000))
        self.refused(self.plait("query", "run", sql, "--file", rows, "--memory", "1MiB"), "1 ?MiB")
        with self.broker("[queries]\nmemory = '1MiB'"):
            self.assertEqual(self.plait("query", "create", "q", sql, "--into", "out"), "")
            self.assertEqual(self.plait("pub", "t", "--file", rows), "")
            self.wait_for(lambda: re.search("1 ?MiB", self.a.page("/api/queries")))

    @covers("Retained messages that one client")
    def test_searches_of_retained_messages(self):
        with self.broker("[limits]\nclient_window = '64KiB'\nclient_buffer = '64KiB'"):
            retained = [publish(f"t{at}", b"x", flags=QOS_1 | RETAIN) for at in range(1000)]
            self.refused(self.ask(*retained, subscribe(*["#"] * 600)), "0x97.*searched.*retained")

    @covers("Spread history queries")
    def test_spread_queries(self):
        sql = "SELECT k, COUNT(*) FROM t GROUP BY TUMBLE($time, INTERVAL '1' SECOND), k"
        with self.broker(DURABLE):
            with self.client(native=True) as client:
                client.send(b"".join(
                    frame("Subscribe", id=at + 1, query=sql, until_ns=time.time_ns(), spread=1,
                          **{"from": "earliest"}) for at in range(65)))
                *taken, last = sorted(client.answer() for _ in range(65))
                self.assertEqual(set(taken), {""})
                self.refused(last, "64 spread queries")

    @covers("Query commands and", "Waiting for a SUBACK")
    def test_waiting_for_a_silent_broker(self):
        with self.broker(), self.neighbour("b").paused():
            self.refused(self.ask(request("survey") * 1025, native=True), "1024 commands")
            self.refused(self.ask(subscribe("t") * 65_536), "0x97.*await their SUBACK")
            self.refused(self.ask(subscribe(*["t"] * 10_000) * 101), "0x97.*await their SUBACK")

    @covers("Its summary")
    def test_a_summary_widens_and_loses_nothing(self):
        for count, topic, most in (30_000, "t/{}", 20_000), (1000, "t/{:04000}", 524):
            with self.subTest(count=count), self.broker(), self.client(native=True) as client:
                b = self.neighbour("b")
                self.assertEqual(self.converse(client, [
                    frame("Subscribe", id=at + 1, pattern=topic.format(at)) for at in range(count)
                ]), "")
                self.assertLessEqual(
                    max(each["interests"] for each in b.api("status")["brokers"]), most)
                for at in count, count - 1:
                    self.assertEqual(
                        self.plait("pub", topic.format(at), "x", "--broker", b.address), "")
                client.next("Deliver")
                self.assertEqual(client.body, record(topic.format(count - 1), b"x"))

    @covers("Lanes, as overlapping")
    def test_budgets_that_combine_in_8192_ways(self):
        with self.broker() as a, self.client() as reader:
            b = self.neighbour("b")
            self.assertEqual(self.converse(reader, [subscribe("#")] + [
                subscribe("+/" * at + "1/#", properties=user_property("budget", f"{60 + at}s"))
                for at in range(13)]), "")
            topics = ["/".join(f"{at:013b}") for at in range(8192)]
            with self.client(at=b) as writer:
                self.assertEqual(self.converse(writer, [*map(publish, topics)]), "")
            unseen = set(topics)
            while unseen:
                unseen.discard(reader.packet()[1][2:27].decode())
            self.assertIn(a.api("status")["inbound_lanes"], range(4096, 4100))

    @covers("Different pairs of pattern and time field")
    def test_filtered_queries(self):
        with self.broker(), self.client(native=True) as client, Peer(self.a.native) as peer:
            for at in range(130):
                client.send(frame("Subscribe", id=at + 1, query=f"""
                    SELECT COUNT(*) FROM t{at:03} WHERE wanted
                    GROUP BY TUMBLE(stamp, INTERVAL '1' SECOND)"""))
            self.wait_for(lambda: self.a.api("status")["queries"] == 130)
            peer.send(frame("SummaryRequest", broker=broker_id("a")))
            while not (peer.next("Summary").base == 0 and b"t129" in peer.header):
                pass
            self.assertEqual(peer.header.count(b"$amends"), 128)

    @covers("Flows that are ranked")
    def test_flows(self):
        with self.broker() as a:
            self.assertEqual(self.ask(*(publish(f"{at:04000}"[::-1]) for at in range(20_000))), "")
            self.assertEqual(self.plait("pub", "h" * 4000, given=("x" * KIB + "\n") * 50_000), "")
            self.assertEqual(a.api("flows")["flows"][0]["topic"], "h" * 62 + "...")

    @covers("Time for a hand-over")
    def test_a_client_that_ignores_its_invitation(self):
        with self.broker() as a, self.client(native=True, movable=1) as client:
            self.neighbour("b")
            self.assertEqual(self.converse(client, [frame("Subscribe", id=1, pattern="t")]), "")
            self.assertEqual(self.ask(request("drain"), native=True), "")
            client.next("Invite")
            self.assertEqual(client.next("Transfer").step, "stay")
            self.assertEqual(a.counter("handovers_failed"), 1)
            self.assertEqual(self.ask(request("drain", undo="1"), native=True), "")
