"""The checks of the fields that subscriptions name, each filled to its limit and beyond."""
import contextlib

from native import frame
from rig import KIB, Rig, covers, repeat


def subscription(number, pattern="t", condition="x > 1"):
    return frame("Subscribe", id=number + 1, pattern=pattern, filter=condition)


class Fields(Rig):
    def unchecked_after(self, client, *packets):
        self.assertEqual(self.converse(client, packets), "")
        return self.a.counter("fields_unchecked")

    @covers("Checked fields")
    def test_fields_of_one_filter(self):
        with self.broker():
            condition = repeat("f{} > 1", 65, " OR ")
            _, log = self.spawn("sub", "t", "--where", condition, until="subscribed")
            self.assertEqual(self.plait("pub", "t", "{}"), "")
            self.wait_for(lambda: "field f63\n" in log.read_text())
            self.assertNotIn("f64", log.read_text())
            with self.client(native=True) as client:
                for unchecked, size in enumerate([8 * KIB - 17, 8 * KIB - 16]):
                    packet = subscription(unchecked, condition="x" * size + " > 1")
                    self.assertEqual(self.unchecked_after(client, packet), unchecked)

    @covers("Subscriptions whose fields are checked")
    def test_subscriptions(self):
        with self.broker(), self.client(native=True) as client:
            self.assertEqual(self.unchecked_after(client, *map(subscription, range(64))), 0)
            self.assertEqual(self.unchecked_after(client, subscription(64)), 1)
        for sessions, pattern, given_way in (4, "t{}/{}", 1), (256, "t", 16_384):
            with self.subTest(sessions=sessions), self.broker(), contextlib.ExitStack() as stack:
                for session in range(sessions):
                    client = stack.enter_context(self.client(native=True))
                    packets = [subscription(at, pattern.format(session, at)) for at in range(64)]
                    self.assertEqual(self.converse(client, packets), "")
                self.assertEqual(self.a.counter("fields_unchecked"), 0)
                _, log = self.spawn("sub", "new", "--where", "tmep > 1", until="subscribed")
                self.assertEqual(self.a.counter("fields_unchecked"), given_way)
                self.assertEqual(self.plait("pub", "new", '{"temp":1}'), "")
                self.wait_for(lambda: "nearest name is temp" in log.read_text())
