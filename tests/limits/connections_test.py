"""How many may connect, for how long they may dawdle, and how much of it is logged."""
import contextlib
import re
import resource
import socket
import time

from mqtt import Mqtt, connect, publish
from native import Native, hello
from raw import Raw, get
from rig import HASH, KIB, MIB, Rig, covers

OPEN = """anonymous = true
[[user]]
name = 'u'
password = '{}'
[[rule]]
users = ['anonymous']
allow = ['publish', 'subscribe', 'admin']
pattern = '#'
"""


class Connections(Rig):
    @covers("Connections")
    def test_connections(self):
        with self.broker("[limits]\nconnections = 3"):
            with self.client(), self.client(), self.client():
                self.refused(self.plait("pub", "t", "x"), "status 1.*limit of 3 connections")
                with Raw(self.a.mqtt) as mqtt, Raw(self.a.http) as http:
                    mqtt.read()
                    http.read()
            self.wait_for(lambda: not self.plait("status"))
            self.assertGreaterEqual(self.a.counter("connections_refused"), 3)

    @covers("Frames and packets that clients have begun")
    def test_unfinished_input(self):
        begun = publish("t", bytes(16 * MIB))[:-1]
        with self.broker("[limits]\nunfinished_input = '40MiB'"), contextlib.ExitStack() as stack:
            clients = [stack.enter_context(self.client()) for _ in range(20)]
            for client in clients:
                with contextlib.suppress(ConnectionError):
                    client.send(begun)
            self.wait_for(lambda: self.a.counter("clients_cut_off") >= 18)
            self.assertEqual(self.converse(clients[0], [b"\0"]), "")

    @covers("Sessions")
    def test_sessions(self):
        with self.broker("[limits]\nconnections = 3"):
            answers = []
            for at in range(7):
                with Mqtt(self.a.mqtt, connect(f"c{at}", b"\x11\0\0\1\0") + b"\xe0\0") as client:
                    answers.append(client.answer())
                    client.read()
            self.assertEqual(answers[:6], [""] * 6)
            self.refused(answers[6], "0x97.*6 sessions")

    @covers("Sessions, with or without")
    def test_sessions_of_the_sdk(self):
        with self.broker("[limits]\nconnections = 3") as a:
            answers = []
            for at in range(7):
                with Native(a.native, hello(at + 1)) as client:
                    answers.append(client.answer())
                    client.socket.shutdown(socket.SHUT_WR)
                    client.read()
            self.assertEqual(answers[:6], [""] * 6)
            self.refused(answers[6], "6 sessions")
            for at in range(6):
                with self.client(native=True, publisher=at + 1):
                    pass

    @covers("Unfinished handshakes")
    def test_unfinished_handshakes(self):
        with self.broker("[limits]\nhandshakes = 2"):
            with Native(self.a.native) as oldest, Raw(self.a.native), Raw(self.a.native):
                self.refused(oldest.answer(), "limit of 2 .*handshakes")

    @covers("Time to finish a handshake")
    def test_handshake_timeout(self):
        with self.broker(timing="handshake_timeout = '1s'"):
            start = time.monotonic()
            with (Native(self.a.native) as native, Raw(self.a.mqtt, connect()[:-1]) as mqtt,
                  Raw(self.a.http, get("/healthz")[:-1]) as http):
                self.assertRegex(http.read(), b"^$|^HTTP/1.1 408")
                self.assertTrue(1 <= time.monotonic() - start < 8)
                self.assertEqual(mqtt.read(), b"")
                self.refused(native.answer(), "no handshake within 1s")

    @covers("Header of an", "HTTP [tails]")
    def test_http(self):
        def fetch(data):
            with Raw(self.a.http, data) as client:
                answer = client.read().decode()
            return "" if answer.startswith("HTTP/1.1 200") else answer

        with self.broker(), contextlib.ExitStack() as tails:
            self.check(fetch, [(16 * KIB, lambda n: get("/healthz", n), "431.*header")])
            for _ in range(64):
                tail = tails.enter_context(Raw(self.a.http, get("/api/tail?pattern=t")))
                self.assertEqual(tail.read(12), b"HTTP/1.1 200")
            self.refused(fetch(get("/api/tail?pattern=t")), "503.*64 tails")

    @covers("Log lines about refused logins")
    def test_refused_logins(self):
        with self.broker(OPEN.format(HASH)):
            start = time.monotonic()
            for _ in range(200):
                with Native(self.a.native, hello(1, user="u", password="wrong")) as client:
                    self.refused(client.answer(), "wrong user name or password")
            self.assertEqual(self.a.counter("logins_refused"), 200)
            lines = self.a.log.read_text().count("wrong user name")
            self.assertTrue(50 <= lines <= 51 + 5 * (time.monotonic() - start), lines)

    @covers("Log lines about connections refused", "Log lines")
    def test_logs(self):
        def flood(port, said, count):
            for _ in range(count):
                with Raw(port, said) as client:
                    client.read()

        def left_out(pattern):
            return sum(map(int, re.findall(pattern, a.log.read_text())))

        with self.broker() as a:
            start = time.monotonic()
            flood(a.http, b"?\r\n\r\n", 100)
            flood(a.native, bytes(8), 3000)
            periods = 1 + (time.monotonic() - start) // 10
            self.wait_for(lambda: left_out(r"refused (\d+) more") >= 100 - 20 * periods and
                          left_out(r"left (\d+) lines out") >= 3000 - 1000 * periods)
            self.assertLess(a.log.read_text().count("\n"), 1020 * periods)

    @covers("Passwords that wait")
    def test_waiting_passwords(self):
        settings = OPEN.format(HASH.replace(":1024:2:", ":32768:8:"))
        _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
        with (self.broker(settings + "[limits]\nhandshakes = 8000",
                          "handshake_timeout = '1m'") as a,
              contextlib.ExitStack() as stack):
            for at in range(4500):
                stack.enter_context(Native(a.native, hello(at + 1, user="u", password="wrong")))
                if at == 4095:
                    self.assertNotIn("too many", a.log.read_text())
            self.wait_for(lambda: "too many passwords are waiting" in a.log.read_text())
