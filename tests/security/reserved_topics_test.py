"""No client publishes under $SYS, $plait or $rejects, by any way in, whatever the rules say."""
from devices import connect_with_will, next_message
from mqtt import Mqtt, publish, subscribe
from native import frame, record
from raw import DEADLINE
from rig import SELECT, Rig

ALLOW_ALL = "anonymous = true\n" + "".join(
    f"[[rule]]\nusers = ['anonymous']\nallow = ['publish', 'subscribe', 'admin']\npattern = '{p}'\n"
    for p in ("#", "$SYS/#", "$plait/#", "$rejects/#", "$SYSTEM/#"))


class ReservedTopics(Rig):
    def check_refusals(self, settings):
        with self.broker(settings) as a, self.client() as witness:
            self.assertEqual(self.converse(witness, [subscribe("$SYS/x", "$SYSTEM/x")]), "")
            for topic in "$SYS/x", "$SYS", "$plait/notices", "$rejects/q":
                self.refused(self.plait("pub", topic, "x"), "is reserved")
                self.refused(self.plait("pub", topic, "x", "--retain"), "is reserved")
                self.refused(self.ask(publish(topic)), "^0x87")
                self.refused(self.plait("query", "create", "q", "SELECT x FROM t", "--into", topic),
                             "is reserved")
                with Mqtt(a.mqtt, connect_with_will("device", topic)) as device:
                    self.refused(device.answer(), "^0x87")
            self.assertEqual(self.ask(publish("$SYS/broker/connection/bridge/state")), "")
            with self.client(native=True) as client:
                client.send(frame("Publish", record("t") + record("$SYS/x") + record("$SYSTEM/x"),
                                  first_sequence=1, count=3))
                refusal = client.next("Refused", "Published")
                self.assertEqual((refusal.kind, refusal.first_sequence, refusal.count),
                                 ("Refused", 2, 1))
            self.assertEqual(next_message(witness)[0], "$SYSTEM/x")

    def test_without_rules(self):
        self.check_refusals("")

    def test_results_on_a_dollar_topic_reach_other_brokers(self):
        with self.broker():
            far = self.neighbour("b")
            reader, _ = self.spawn("sub", "$results/#", "--count", "1", "--broker", far.address,
                                   until="subscribed")
            self.assertEqual(self.plait("query", "create", "q", SELECT, "--into", "$results/q"), "")
            self.assertEqual(self.plait("pub", "t", '{"x":1}'), "")
            self.assertEqual(reader.communicate(timeout=DEADLINE)[0], b'{"x":1}\n')

    def test_with_rules_that_allow_them(self):
        self.check_refusals(ALLOW_ALL)
