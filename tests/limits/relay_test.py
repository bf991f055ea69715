"""What a lab's relay holds, seen by sockets that stand in for the brokers at its two ends."""
import contextlib
import json
import re
import select
import socket
import time

from raw import DEADLINE
from rig import KIB, MIB, Rig, covers

DELAY_S = 3


class Relay(Rig):
    def setUp(self):
        super().setUp()
        self.environment["TMPDIR"] = str(self.folder)
        topology = self.file("a.toml", "[[link]]\nfrom = 'a'\nto = 'b'")
        lab, _ = self.spawn("lab", "up", topology, "--backend", "relay", "--json")
        self.addCleanup(self.plait, "lab", "down")
        sites = {site["name"]: site for site in json.loads(lab.stdout.readline())["sites"]}
        settings = "".join(file.read_text() for file in self.folder.rglob("broker.toml"))
        (target, port), = re.findall(
            r"\[\[peer]]\s+name = .(\w).\s+address = .127.0.0.1:(\d+)", settings)
        self.front = "127.0.0.1", int(port)
        self.target = "127.0.0.1", int(sites[target]["address"].split(":")[1])
        for site in sites:
            self.assertEqual(self.plait("lab", "kill", site), "")

    def udp(self, address=("127.0.0.1", 0)):
        it = self.enterContext(socket.socket(type=socket.SOCK_DGRAM))
        it.settimeout(DEADLINE)
        it.bind(address)
        return it

    def delay(self, seconds):
        self.assertEqual(self.plait("lab", "set", "a", "b", "--delay", f"{seconds}s"), "")

    @covers("Under way in a relay")
    def test_senders(self):
        def port_of(sender):
            sender.sendto(b"x", self.front)
            return target.recvfrom(1)[1]

        target, first, *others = self.udp(self.target), *(self.udp() for _ in range(65))
        port = port_of(first)
        self.assertEqual(len({port, *map(port_of, others[:63])}), 64)
        self.assertEqual(port_of(first), port)
        for other in others:
            port_of(other)
        # The port is free again.
        self.udp(port)

    def test_datagrams(self):
        target, sender = self.udp(self.target), self.udp()
        target.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 * MIB)
        self.delay(DELAY_S)
        for _ in range(24 * MIB // (32 * KIB)):
            sender.sendto(bytes(32 * KIB), self.front)
            time.sleep(0.001)
        arrived = len(target.recv(64 * KIB))
        while select.select([target], [], [], 1)[0]:
            arrived += len(target.recv(64 * KIB))
        self.assertTrue(8 * MIB < arrived <= 16 * MIB, arrived)

    def test_bytes(self):
        self.enterContext(socket.create_server(self.target))
        self.delay(10)
        sender = self.enterContext(socket.create_connection(self.front, 1))
        sender.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 64 * KIB)
        taken = 0
        with contextlib.suppress(TimeoutError):
            while taken < 64 * MIB:
                taken += sender.send(bytes(64 * KIB))
        # The kernel's buffers take some too.
        self.assertTrue(8 * MIB <= taken < 48 * MIB, taken)
