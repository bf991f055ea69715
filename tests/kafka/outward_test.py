"""From Plait to Kafka, with kcat as the reader."""
import json

import rig
from rig import Rig, by_key, outward

load_tests = rig.load_tests

ORDERS = outward(pattern="orders/#", into="orders", key="{k}")


def orders(start, end):
    return [json.dumps({"k": f"k{n % 7}", "n": n}) for n in range(start, end)]


def headers_of(record):
    return dict(zip(record["headers"][::2], record["headers"][1::2]))


class Outward(Rig):
    def setUp(self):
        super().setUp()
        self.topic("orders", 3)

    def expect_orders(self, count, once=False):
        """Each key's records first occur in the order in which they were published."""
        pairs = [(each["key"], each["payload"]) for each in self.await_records("orders", count)]
        self.assertEqual(by_key(pairs if once else dict.fromkeys(pairs)),
                         by_key((json.loads(line)["k"], line) for line in orders(0, count)))

    def test_it_filters_and_maps(self):
        for name in "eu.m_nchen", "some":
            self.topic(name)
        bridge = self.bridge(
            outward("all", pattern="orders/#", where="total > 100", into="{2}.{3}")
            + outward("some", pattern="orders/#", into="some", key="{2}:{buyer.id}",
                      headers=["unit=x-unit"]))
        self.plait("pub", "orders/eu/m nchen", '{"total": 5}')
        self.plait("pub", "orders/eu/m nchen", '{"total": 250, "buyer": {"id": 17}}', "--attr",
                   "unit=EUR", "--attr", "rush=true", "--content-type", "application/json")
        [record] = self.await_records("eu.m_nchen", 1)
        self.assertEqual(record["key"], "orders/eu/m nchen")
        headers = headers_of(record)
        self.assertRegex(headers.pop("plait_id"), r"^[0-9a-f]+-1$")
        self.assertEqual(headers, {
            "unit": "EUR", "rush": "true", "content-type": "application/json",
            "plait_topic": "orders/eu/m nchen", "plait_bridge": "bridge:eu.m_nchen"})
        first, second = self.await_records("some", 2)
        self.assertEqual([first["key"], second["key"]], ["orders/eu/m nchen", "eu:17"])
        self.assertEqual(set(headers_of(second)),
                         {"x-unit", "plait_id", "plait_topic", "plait_bridge"})
        bridge.says('has no "buyer.id", so its topic is its key').stop()

    def test_it_resumes_where_it_was_stopped(self):
        self.publish("orders/eu", orders(0, 500))
        bridge = self.bridge(ORDERS)
        self.expect_orders(500, once=True)
        bridge.stop()
        self.publish("orders/eu", orders(500, 1000))
        self.bridge(ORDERS)
        self.expect_orders(1000, once=True)

    def test_a_route_that_starts_now_does_so_once(self):
        self.publish("orders/eu", ["old"])
        self.bridge(ORDERS + 'from = "now"').kill()
        self.publish("orders/eu", orders(0, 10))
        self.bridge(ORDERS + 'from = "now"')
        self.expect_orders(10, once=True)

    def test_kills_lose_nothing(self):
        for turn in range(4):
            bridge = self.bridge(ORDERS, kafka={"batch.num.messages": 50})
            self.mock("delay", 1, 40)
            before = len(self.records("orders"))
            self.publish("orders/eu", orders(turn * 2000, turn * 2000 + 2000))
            self.wait_for(lambda: len(self.records("orders")) > before)
            bridge.kill()
            self.mock("delay", 1, 0)
        self.bridge(ORDERS)
        self.expect_orders(8000)

    def test_passing_errors_repeat_nothing(self):
        self.bridge(ORDERS, kafka={"batch.num.messages": 100})
        for turn, error in enumerate([rig.NOT_LEADER, rig.NOT_ENOUGH_REPLICAS, rig.DISCONNECT]):
            self.mock("fail", rig.PRODUCE, error, 3)
            self.publish("orders/eu", orders(turn * 1000, turn * 1000 + 1000))
            self.expect_orders(turn * 1000 + 1000, once=True)

    def test_errors_that_end_a_producer_lose_nothing(self):
        bridge = self.bridge(ORDERS, kafka={"batch.num.messages": 100})
        for turn, error in enumerate([rig.TOPIC_DENIED, rig.BAD_SEQUENCE, rig.TOO_LARGE]):
            self.mock("fail", rig.PRODUCE, error, 1)
            self.publish("orders/eu", orders(turn * 1000, turn * 1000 + 1000))
            self.expect_orders(turn * 1000 + 1000)
        bridge.says("Kafka refused records: .*authorization failed")
        self.assertNotIn("left out", bridge.log())

    def test_what_kafka_can_never_take_is_named_and_passed(self):
        self.publish("orders/bad", ["bad", "a", "b", "c"])
        # These meet batches of four, two and one, each of which begins with the bad record.
        self.mock("fail", rig.PRODUCE, rig.BAD_RECORD, 3)
        bridge = self.bridge(ORDERS + outward("named", pattern="names/#", into="{2}"),
                             kafka={"linger.ms": 200})
        bridge.says(r'left out the message on "orders/bad" with the \$time \d+: .*validate record')
        self.publish("orders/big", ["x" * 2_000_000])
        self.publish("names/..", ["dots"])
        self.publish("orders/bad", ["d"])
        self.assertEqual([each["payload"] for each in self.await_records("orders", 4)], [*"abcd"])
        bridge.says('"orders/big" .* too large .2000000 bytes').says('".." is no Kafka topic')

    def test_it_saves_no_position_and_fills_no_memory_while_kafka_is_down(self):
        bridge = self.bridge(ORDERS + outward("bulk", pattern="bulk", into="orders"))
        self.mock("down", -1)
        self.publish("orders/eu", orders(0, 1000))
        self.publish("bulk", ["x" * 100_000] * 1500)
        bridge.says("Kafka: .*; trying again")
        self.wait_for(lambda: bridge.resident_mib() > 40)
        bridge.process.terminate()
        bridge.says("route out: the next start sends 1000 unconfirmed records again")
        bridge.says(r"route bulk: the next start sends 3\d\d unconfirmed")
        self.assertEqual(bridge.process.wait(rig.DEADLINE), 0)
        self.assertLess(bridge.log().count("\n"), 10, bridge.log())
        self.mock("up", -1)
        self.bridge(ORDERS)
        self.expect_orders(1000, once=True)

    def test_it_waits_outages_out(self):
        bridge = self.bridge(ORDERS)
        self.mock("down", -1)
        self.publish("orders/eu", orders(0, 500))
        bridge.says("Kafka: .*; trying again")
        self.broker.kill()
        bridge.says("lost Plait")
        self.mock("up", -1)
        self.start_broker()
        self.publish("orders/eu", orders(500, 1000))
        self.expect_orders(1000, once=True)

    def test_a_route_that_is_not_durable_reports_its_gaps(self):
        bridge = self.bridge(outward(pattern="live/#", into="orders", key="{k}", durable=False))
        self.publish("live/x", orders(0, 10))
        self.expect_orders(10, once=True)
        self.broker.kill()
        self.start_broker()
        bridge.says("gap: ").stop()
