"""From Kafka to Plait, with kcat as the writer.

The mock cluster takes three seconds to form a group, so each test does several things with one.
"""
import rig
from rig import Rig, by_key, inward, outward

load_tests = rig.load_tests

PAYMENTS = inward(topics=["payments"], into="payments/{key}")


def payments(start, end):
    return [(f"k{n % 50}", str(n)) for n in range(start, end)]


class Inward(Rig):
    def setUp(self):
        super().setUp()
        self.topic("payments", 3)
        self.paid = 0

    def pay(self, count):
        self.produce("payments", payments(self.paid, self.paid + count),
                     "-X", "batch.num.messages=100")
        self.paid += count

    def expect_payments(self, reader):
        """Once each, and in order. Any repeat would come before the last of its key."""
        self.pay(50)
        self.assertEqual(
            by_key((each["attributes"]["kafka_key"], each["payload"])
                   for each in reader.gives(self.paid)),
            by_key(payments(0, self.paid)))

    def test_it_filters_and_maps_any_record(self):
        for name in "odd", "json", "big", "late":
            self.topic(name)
        levels = {b"a/b": "a%2Fb", b"+": "%2B", b"#": "%23", b"$x": "%24x", b"50%": "50%25",
                  "Zürich".encode(): "Zürich", b"\xff\xfe": "%FF%FE", b"\0\1": "%00%01", b"": "%"}
        self.produce("odd", [(key, "v") for key in [b"k" * 5000, *levels]])
        self.produce("odd", [("gone", "")], "-H", b"raw=\xfe", "-H", "none", "-H", "unit=EUR")
        self.produce("json", [("a", '{"total": 5, "city": "x"}'), ("b", '{"total": 250}'),
                              ("c", '{"total": 101, "city": "a/b"}')], "-H", "t=1", "-H", "u=2")
        self.kcat("-P", "-t", "big", "-X", "message.max.bytes=20000000",
                  self.file("x" * (16 * 2**20 + 1)))
        self.produce("late", [("k", "old")])
        bridge = self.bridge(
            inward("odd", topics="odd", into="{key}/{topic}/{partition}")
            + inward("json", topics="json", where="total > 100 AND t = 1", into="city/{city}",
                     headers=["u=unit"])
            + inward("typo", topics="json", where="totl > 100", into="typo")
            + inward("big", topics="big") + inward("late", topics="late", from_="now"))
        self.produce("late", [("k", "new")])

        odd = {each["topic"]: each for each in self.subscribe("+/odd/0").gives(len(levels) + 1)}
        self.assertEqual(set(odd), {f"{level}/odd/0" for level in [*levels.values(), "gone"]})
        self.assertEqual(odd["a%2Fb/odd/0"]["attributes"]["kafka_key"], "a/b")
        self.assertEqual(odd["%FF%FE/odd/0"]["attributes"]["kafka_key_base64"], "//4=")
        gone = odd["gone/odd/0"]
        self.assertGreater(gone["attributes"].pop("kafka_time"), 1.6e12)
        self.assertEqual((gone["payload"], gone["attributes"]), ("", {
            "raw_base64": "/g==", "none": None, "unit": "EUR", "kafka_key": "gone",
            "kafka_tombstone": True, "plait_bridge": "bridge:gone/odd/0"}))
        bridge.says("left out the record at offset 0 of odd, partition 0: .* over the limit")

        cities = self.subscribe("city/#").gives(2)
        self.assertEqual([each["topic"] for each in cities], ["city/%", "city/a%2Fb"])
        self.assertEqual(set(cities[0]["attributes"]),
                         {"unit", "kafka_key", "kafka_time", "plait_bridge"})
        bridge.says("route typo: no record so far has had the filter's field totl")

        bridge.says("left out the record at offset 0 of big, partition 0: its 16777217 bytes")
        # The mock cluster drops the first of these together with the large one.
        for _ in range(2):
            self.produce("big", [("k", "small")])
        self.assertEqual(self.subscribe("big").gives(1)[0]["payload"], "small")
        self.assertEqual(self.subscribe("late").gives(1)[0]["payload"], "new")
        bridge.stop()

    def test_errors_refusals_and_outages_lose_and_repeat_nothing(self):
        reader = self.subscribe("payments/#")
        bridge = self.bridge(PAYMENTS)
        self.mock("fail", rig.OFFSET_FETCH, rig.GROUP_DENIED, 1)
        for error in rig.NOT_LEADER, rig.DISCONNECT, rig.TOPIC_DENIED, rig.UNKNOWN:
            self.mock("fail", rig.FETCH, error, 2)
            self.mock("fail", rig.COMMIT, rig.GROUP_DENIED, 1)
            self.pay(500)
            reader.gives(self.paid)
        bridge.says("cannot fetch the group's offsets").says("cannot commit offsets")

        # The broker has nowhere to put a second copy, so it refuses while it needs one.
        self.plait("topic", "set", "#", "--delivery", "durable", "--copies", "2")
        self.pay(5000)
        bridge.says("Plait refused a message on .*copies")
        for copies in "12121":
            before = len(reader.objects())
            self.plait("topic", "set", "#", "--delivery", "durable", "--copies", copies)
            if copies == "1":
                reader.gives(min(before + 1, self.paid))

        self.broker.kill()
        self.pay(500)
        self.mock("down", -1)
        bridge.says("lost Plait").says("Kafka: .*; trying again")
        self.start_broker()
        self.mock("up", -1)
        self.expect_payments(reader)

    def test_a_record_waits_for_a_refused_one_of_its_key(self):
        self.plait("topic", "set", "payments/held", "--delivery", "durable", "--copies", "2")
        reader = self.subscribe("payments/#")
        self.produce("payments", [("a", '{"to": "held"}'), ("a", '{"to": "open"}'),
                                  ("b", '{"to": "other"}')], "-p", "0")
        bridge = self.bridge(inward(topics="payments", into="payments/{to}"))
        bridge.says('Plait refused a message on "payments/held"')
        self.assertEqual([each["topic"] for each in reader.gives(1)], ["payments/other"])
        self.plait("topic", "rm", "payments/held")
        self.assertEqual([each["topic"] for each in reader.gives(3)],
                         ["payments/other", "payments/held", "payments/open"])

        self.mock("down", -1)
        self.broker.kill()
        bridge.says("Kafka: .*; trying again").stop()

    def test_kills_and_rebalances_lose_and_repeat_nothing(self):
        reader = self.subscribe("payments/#")
        # With no commit, each successor reads again all that the others have published.
        self.mock("fail", rig.COMMIT, rig.GROUP_DENIED, 10_000)
        first = self.bridge(PAYMENTS)
        self.pay(5000)
        reader.gives(1000)
        first.kill()
        second, third = self.bridge(PAYMENTS), self.bridge(PAYMENTS)
        self.pay(5000)
        for each in second, third:
            each.says("reading [12] partition")
        reader.gives(6000)
        second.kill()
        self.mock("heal", rig.COMMIT)
        self.pay(1000)
        self.expect_payments(reader)
        third.stop()

    def test_it_reads_only_so_far_beyond_its_commits_and_still_rebalances(self):
        reader = self.subscribe("payments/#")
        self.mock("fail", rig.COMMIT, rig.GROUP_DENIED, 10_000)
        self.pay(21_000)
        bridge = self.bridge(PAYMENTS)
        reader.gives(20_000)
        self.mock("fail", rig.HEARTBEAT, rig.REBALANCING, 1)
        bridge.says("reading 3 partitions", 2)
        self.mock("heal", rig.COMMIT)
        self.expect_payments(reader)

    def test_it_never_echoes_and_tells_of_deleted_records(self):
        self.topic("chat")
        self.topic("short")
        routes = (outward(pattern="chat", into="chat") + inward(topics=["chat", "short"]))
        reader, short = self.subscribe("chat"), self.subscribe("short")
        self.produce("short", [("k", "first")])
        said = []
        for turn in "12":
            self.publish("chat", [f"plait {turn}"])
            self.produce("chat", [("k", f"kafka {turn}")])
            bridge = self.bridge(routes)
            said += [f"plait {turn}", f"kafka {turn}"]
            reader.gives(len(said))
            self.await_records("chat", len(said))
            if turn == "1":
                short.gives(1)
                bridge.stop()
                # The mock cluster keeps 5 MiB of a partition.
                self.produce("short", [("k", "x" * 900_000)] * 8)
        bridge.says(r"gap: records may be missing: short \[0\]")

        # An application has passed this on from another topic, with its headers.
        self.produce("chat", [("k", "passed on")], "-H", "plait_bridge=bridge:other")
        reader.gives(5)
        self.publish("chat", ["last"])
        said += ["passed on", "last"]
        self.assertCountEqual([each["payload"] for each in self.await_records("chat", 6)], said)
        self.produce("chat", [("k", "end")])
        self.assertCountEqual([each["payload"] for each in reader.gives(7)], [*said, "end"])
