"""Goes up to each stated limit and just past it, with every process under a cap on memory and time.

Usage: limits_test.py PLAIT [UNITTEST_ARGUMENT]...
"""
import contextlib
import itertools
import json
import os
import re
import resource
import signal
import struct
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

from clients import (DEADLINE, Mqtt, Native, Raw, connect, frame, length, publish, subscribe,
                     user_property)

KIB = 1024
MIB = 1024 * KIB
MEMORY = 256 * MIB
PLAIT = os.path.abspath(sys.argv.pop(1))
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("PLAIT_")}
LISTEN = "[listen]\n" + "".join(f"{key} = '127.0.0.1:0'\n" for key in ("native", "mqtt", "http"))
HASH = f"scrypt:1024:2:1:{'0' * 32}:{'0' * 64}"
RETAIN, QOS_1, QOS_2 = 1, 2, 4
SELECT = "SELECT x FROM t"


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))


def repeat(template, count, between=""):
    return between.join(template.format(at) for at in range(count))


def nested(depth, inner="x", brackets="()"):
    return brackets[0] * depth + inner + brackets[1] * depth


def attributes(size):
    """User properties that take `size` bytes as attributes, which add 8 to each of these texts."""
    sizes = [size // 5] * 4 + [size - size // 5 * 4]
    return b"".join(user_property(name, "v" * (each - 8)) for name, each in zip("abcde", sizes))


def request(command, **arguments):
    return frame("Request", id=1, command=command, arguments=[*itertools.chain(*arguments.items())])


def get(target, size=0):
    return f"GET {target} HTTP/1.1\r\nHost: localhost\r\nX: ".ljust(size - 4, "x").encode() + \
        b"\r\n\r\n"


class Rig(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.environment = dict(ENVIRONMENT)
        self.numbers = itertools.count(1)

    def file(self, name, content):
        (self.folder / name).write_text(content)
        return str(self.folder / name)

    def wait_for(self, condition):
        deadline = time.monotonic() + DEADLINE
        while not (result := condition()):
            self.assertLess(time.monotonic(), deadline, "waited in vain")
            time.sleep(0.01)
        return result

    def spawn(self, *words, until):
        """Starts a command and waits for a line of its log. Gives the process and that log."""
        log = self.folder / f"{next(self.numbers)}.log"
        with log.open("w") as errors:
            process = self.enterContext(subprocess.Popen(
                [PLAIT, *words], stdout=subprocess.PIPE, stderr=errors, env=self.environment,
                preexec_fn=cap))
        self.addCleanup(process.kill)
        self.wait_for(lambda: until in log.read_text() or process.poll() is not None)
        self.assertIn(until, log.read_text())
        return process, log

    def plait(self, *words, given=""):
        """Gives "" if the command succeeds, else its status and what it says."""
        done = subprocess.run([PLAIT, *words], input=given, text=True, stdout=subprocess.DEVNULL,
                              stderr=subprocess.PIPE, env=self.environment, preexec_fn=cap,
                              timeout=DEADLINE)
        return f"status {done.returncode}: {done.stderr}" if done.returncode else ""

    @contextlib.contextmanager
    def broker(self, settings="", timing=""):
        """Runs a broker, which has to deliver a message after whatever was done to it."""
        content = f"{settings}\n{LISTEN}[timing]\njoin_wait = 0\n{timing}"
        process, self.log = self.spawn("broker", "--config", self.file("broker.toml", content),
                                       until="for HTTP\n")
        self.native_port, self.mqtt_port, self.http_port = map(
            int, re.findall(r"listening on 127.0.0.1:(\d+)", self.log.read_text()))
        self.environment["PLAIT_BROKER"] = f"127.0.0.1:{self.native_port}"
        yield
        self.assertIsNone(process.poll(), self.log.read_text()[-KIB:])
        reader, _ = self.spawn("sub", "after", "--count", "1", "--wait", "10s", until="subscribed")
        self.assertEqual(self.plait("pub", "after", "alive", "--wait", "10s"), "")
        self.assertEqual(reader.communicate(timeout=DEADLINE)[0], b"alive\n")
        process.kill()

    @contextlib.contextmanager
    def client(self, native=False):
        hello = frame("ClientHello", min_version=1, max_version=1, secret=1,
                      publisher=next(self.numbers))
        with Native(self.native_port, hello) if native else Mqtt(self.mqtt_port, connect()) as it:
            self.assertEqual(it.answer(), "")
            yield it
            if native:
                with contextlib.suppress(OSError):
                    it.send(frame("Close"))

    def ask(self, *packets, native=False):
        """Gives the answer to the last of these, on a new connection. The others have to pass."""
        with self.client(native) as client:
            for start in range(0, len(packets) - 1, 200):
                some = packets[:-1][start:start + 200]
                client.send(b"".join(some))
                self.assertEqual({client.answer() for _ in some}, {""})
            client.send(packets[-1])
            return client.answer()

    def http(self, data):
        with Raw(self.http_port, data) as client:
            answer = client.read().decode()
        return "" if answer.startswith("HTTP/1.1 200") else answer

    def api(self, route):
        with Raw(self.http_port, get("/api/" + route)) as client:
            return client.read().partition(b"\r\n\r\n")[2].decode()

    def status(self):
        return json.loads(self.api("status"))

    def counter(self, name):
        return self.status()["counters"][name]

    def refused(self, answer, cause):
        self.assertTrue(re.search(cause, answer, re.S), f"{answer[:300]!r} lacks {cause!r}")
        self.assertLess(len(answer), KIB, f"{answer[:300]!r} goes on and on")

    def check(self, attempt, rows):
        """A row has a limit, what makes an input of some size, and what the refusal says."""
        for limit, make, cause in rows:
            with self.subTest(limit=limit, cause=cause):
                self.assertEqual(attempt(make(limit))[:300], "")
                self.refused(attempt(make(limit + 1)), cause)


class Limits(Rig):
    def test_settings_files(self):
        def attempt(content):
            return self.plait("broker", "--check", "--config", self.file("a.toml", content))

        self.check(attempt, [
            (MIB, lambda n: "#" * n, "status 2.*1 MiB"),
            (10_000, lambda n: "#" + "." * n, "10000 dots"),
            (64, lambda n: f"name = '{'n' * n}'", "name.*64"),
            (64, lambda n: f"site = '{'s' * n}'", "site.*64 bytes"),
            (256, lambda n: f"io_threads = {n}", "io_threads.*256"),
            (1000, lambda n: "name = 'a'\n" + repeat(
                "[[peer]]\nname = 'p{0}'\naddress = '127.0.0.1:1{0}'\n", n), "peer.*1000"),
            (1000, lambda n: repeat("[[topic]]\npattern = 't{}'\n", n), "topic.*1000"),
            (256, lambda n: f"[[user]]\nname = '{'u' * n}'\npassword = '{HASH}'", "256 bytes"),
            (10_000, lambda n: "[[rule]]\nusers = ['*']\nallow = ['admin']\npattern = '#'\n" * n,
             "rule.*10000"),
            (3600, lambda n: f"[[topic]]\npattern = 't'\nbudget = '{n}s'", "budget.*1h"),
            (64, lambda n: f"[limits]\nlink_queue = '{n}GiB'", "link_queue.*64 ?GiB"),
            (600, lambda n: f"[timing]\nhandshake_timeout = '{n}s'", "handshake_timeout.*10m"),
            (256, lambda n: f"[queries]\nworkers = {n}", "workers.*256"),
            (9, lambda n: "[queries]\nvoters = [" + repeat("'v{}',", n) + "]", "voters.*9"),
        ])
        self.refused(attempt("[[user]]\n" * 10_001), "user.*10000")
        self.file("large.pem", "x" * (16 * MIB + 1))
        self.refused(attempt("[tls]\ncert = 'large.pem'\nkey = 'large.pem'"), "16 MiB")

    def test_endless_files(self):
        with self.broker():
            for words, cause in [
                (["broker", "--check", "--config"], "1 MiB"),
                (["pub", "t", "--file"], "16 MiB"),
                (["pub", "t", "--format", "csv", "--file"], "16 MiB"),
                (["query", "run", SELECT, "--format", "jsonl", "--file"], "16 MiB"),
                (["pub", "t", "x", "--user", "u", "--password-file"], "16 MiB"),
            ]:
                with self.subTest(words=words):
                    self.refused(self.plait(*words, "/dev/zero"), "status 2.*" + cause)

    def test_commands(self):
        def pub_file(name, content):
            return ["pub", "t", "--file", self.file(name, content)]

        def where(condition):
            return ["sub", "t", "--idle", "1ms", "--where", condition]

        with self.broker("data_dir = 'store'"):
            self.check(lambda words: self.plait(*words), [
                (16 * MIB, lambda n: pub_file("a.txt", "x" * n), "status 2.*16 MiB"),
                (1024, lambda n: pub_file("a.jsonl", nested(n, "1", "[]")), "line 1.*deep"),
                (16_384, lambda n: pub_file("a.csv", repeat("c{}", n, ",") + "\n1\n"), "16384"),
                (4 * KIB, lambda n: ["pub", "t" * n, "x"], "limit of 4096"),
                (128, lambda n: ["pub", repeat("t", n, "/"), "x"], "128 levels"),
                (4 * KIB, lambda n: ["sub", "t" * n, "--idle", "1ms"], "limit of 4096"),
                (128, lambda n: ["sub", repeat("+", n, "/"), "--idle", "1ms"], "128 levels"),
                (256 * KIB, lambda n: ["pub", "t", "x"] + [
                    f"--attr={name}={'v' * (size - 8)}"
                    for name, size in zip("abc", (100_000, 100_000, n - 200_000))], "256 KiB"),
                (65_535, lambda n: ["pub", "t", "x", "--content-type", "c" * n], "65535 bytes"),
                (65_535, lambda n: ["pub", "t", "x", "--correlation", "c" * n], "65535 bytes"),
                (4 * KIB, lambda n: ["pub", "t", "x", "--response-topic", "r" * n],
                 "limit of 4096"),
                (200, lambda n: where(nested(n)), "column.*200"),
                (256, lambda n: where(f"x LIKE '%{'_' * n}%'"), "256 bytes"),
                (256, lambda n: ["sub", "t", "--idle", "1ms", "--group", "g" * n], "256 bytes"),
                (3600, lambda n: ["sub", "t", "--idle", "1ms", "--budget", f"{n}s"], "1us to 1h"),
                (3600, lambda n: ["topic", "set", "p", "--budget", f"{n}s"], "1us to 1h"),
                (8, lambda n: ["topic", "set", "p", "--routing=multipath", f"--paths={n}"], "to 8"),
                (8, lambda n: ["topic", "set", "d", "--delivery=durable", f"--copies={n}"], "to 8"),
                (1024, lambda n: ["pub", "t", "x", "--user", "u", "--password-file",
                                  self.file("password", "p" * n)], "1024 bytes"),
            ])
            self.refused(self.plait("topic", "set", "p", "--budget", "0.5us"), "1us to 1h")
            self.refused(self.plait("bench", "--publishers", "101"), "publishers.*100")
            self.refused(self.plait("bench", "--size", "16777217"), "size.*(16 ?MiB|16777216)")

    def test_statements(self):
        def window(call):
            return f"SELECT COUNT(*) FROM t GROUP BY {call}"

        self.check(lambda sql: self.plait("query", "explain", sql), [
            (32, lambda n: "SELECT x FROM (" * (n - 1) + SELECT + ")" * (n - 1), "32 topics"),
            (1000, lambda n: f"SELECT {repeat('c{}', n, ',')} FROM t", "1000 entries"),
            (3600, lambda n: window(f"HOP(ts, INTERVAL '1' SECOND, INTERVAL '{n}' SECOND)"),
             "3600"),
            (36_500, lambda n: window(f"TUMBLE(ts, INTERVAL '{n}' DAY)"), "100 years"),
            (1000, lambda n: f"SELECT LAG(x, {n}) OVER (PARTITION BY k) FROM t", "1 to 1000"),
        ])

    def test_state_of_a_query(self):
        sql = "SELECT LAG(k) OVER (PARTITION BY k) FROM t"
        rows = self.file("rows.jsonl", repeat('{{"k": "{:01000}"}}\n', 3000))
        self.refused(self.plait("query", "run", sql, "--file", rows, "--memory", "1MiB"), "1 ?MiB")
        with self.broker("[queries]\nmemory = '1MiB'"):
            self.assertEqual(self.plait("query", "create", "q", sql, "--into", "out"), "")
            self.assertEqual(self.plait("pub", "t", "--file", rows), "")
            self.wait_for(lambda: re.search("1 ?MiB", self.api("queries")))

    def test_what_a_filter_cannot_read_is_null(self):
        widened = f"REPLACE(x, 'a', '{'a' * KIB}')"
        with self.broker():
            for limit, value, make in [
                (1024, "x", lambda n: f'{{"x": 1, "y": {nested(n - 1, "", "[]")}}}'),
                (64 * KIB, widened, lambda n: f'{{"x": "{"a" * n}"}}'),
            ]:
                with self.subTest(limit=limit):
                    reader, _ = self.spawn("sub", "t", "--count=1", f"--where={value} IS NULL",
                                           until="subscribed")
                    lines = [make(limit) + "\n", make(limit + 1) + "\n"]
                    self.assertEqual(self.plait("pub", "t", given="".join(lines)), "")
                    printed = reader.communicate(timeout=DEADLINE)[0]
                    self.assertEqual(len(printed), len(lines[1]))

    def test_frames(self):
        def subscription(**fields):
            return [frame("Subscribe", id=1, pattern="t", **fields)]

        with self.broker():
            self.check(lambda frames: self.ask(*frames, native=True), [
                (512 * KIB, lambda n: subscription(filter="x".ljust(n)), "512 KiB"),
                (128 * KIB, lambda n: subscription(query=SELECT.ljust(n)), "128 KiB"),
            ])
            self.refused(self.ask(struct.pack("<II", 8 * MIB, 17 * MIB + 1), native=True),
                         f"limit of {8 + 25 * MIB}")
            for sizes in (8 * MIB + 1, 0), (8, 17 * MIB + 1):
                self.refused(self.ask(struct.pack("<II", *sizes), native=True), "8 MiB.*17 MiB")
            with Native(self.native_port, struct.pack("<II", 16 * KIB - 7, 0)) as client:
                self.refused(client.answer(), "limit of 16384")
            self.assertEqual(self.counter("bad_frames"), 4)

    def test_budget_in_a_frame(self):
        with self.broker():
            asked = frame("Subscribe", id=1, pattern="t", budget_us=3_600_000_001)
            self.refused(self.ask(asked, native=True), "1us to 1h")

    def test_mqtt_packets(self):
        with self.broker():
            self.check(lambda packets: self.ask(*packets), [
                (16 * MIB, lambda n: [publish("t", bytes(n))], "16 MiB"),
                (256 * KIB, lambda n: [publish("t", properties=attributes(n))], "256 KiB"),
                (4 * KIB, lambda n: [publish("t" * n)], "limit of 4096"),
                (128, lambda n: [subscribe(repeat("+", n, "/"))], "0x8f.*128 levels"),
                (256, lambda n: [publish("t", properties=struct.pack(">BH", 0x23, n))],
                 "0x94.*topic alias"),
                (1024, lambda n: [publish("t", flags=QOS_2, number=at + 1) for at in range(n)],
                 "0x93.*1024"),
                (10_000, lambda n: [subscribe(*map(str, range(n)))], "0x97.*10000 topic filters"),
                (512, lambda n: [subscribe(*map(str, range(n)), properties=user_property(
                    "p", "v" * (32 * KIB - 6)))], "0x97.*16 MiB"),
            ])
            self.refused(self.ask(b"\x30" + length(17 * MIB - 4)), "0x95.*(17 MiB|17408 KiB)")
            with Raw(self.mqtt_port, b"\x10" + length(256 * KIB - 3)) as client:
                client.read()
            self.wait_for(lambda: "limit of 256 KiB" in self.log.read_text())

    def test_counts(self):
        """Each row fills a new broker, which has to take all but the last."""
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
            ("", 10_000, True, lambda at: request(
                "name acknowledge", name=f"n{at}", position="earliest"), "10000 named"),
            ("", 63, True, lambda at: request(
                "query create", name=f"q{at}", sql=SELECT.ljust(128 * KIB), into="out"), "8 MiB"),
        ]:
            with self.subTest(cause=cause), self.broker(settings):
                self.refused(self.ask(*map(make, range(limit + 1)), native=native), cause)

    def test_searches_of_retained_messages(self):
        with self.broker("[limits]\nclient_window = '64KiB'\nclient_buffer = '64KiB'"):
            retained = [publish(f"t{at}", b"x", flags=QOS_1 | RETAIN) for at in range(1000)]
            self.refused(self.ask(*retained, subscribe(*["#"] * 600)), "0x97.*searched.*retained")

    def test_connections(self):
        with self.broker("[limits]\nconnections = 3"):
            with self.client(), self.client(), self.client():
                self.refused(self.plait("pub", "t", "x"), "status 1.*limit of 3 connections")
                with Raw(self.mqtt_port) as mqtt, Raw(self.http_port) as http:
                    mqtt.read()
                    http.read()
            self.wait_for(lambda: not self.plait("status"))
            self.assertGreaterEqual(self.counter("connections_refused"), 3)

    def test_unfinished_input(self):
        begun = publish("t", bytes(16 * MIB))[:-1]
        with self.broker("[limits]\nunfinished_input = '40MiB'"), contextlib.ExitStack() as stack:
            for at in range(20):
                client = stack.enter_context(Mqtt(self.mqtt_port, connect(f"c{at}")))
                with contextlib.suppress(ConnectionError):
                    client.send(begun)
            self.wait_for(lambda: self.counter("clients_cut_off") >= 18)

    def test_sessions(self):
        with self.broker("[limits]\nconnections = 3"):
            answers = []
            for at in range(7):
                with Mqtt(self.mqtt_port, connect(f"c{at}", b"\x11\0\0\1\0") + b"\xe0\0") as client:
                    answers.append(client.answer())
                    client.read()
            self.assertEqual(answers[:6], [""] * 6)
            self.refused(answers[6], "0x97.*6 sessions")

    def test_unfinished_handshakes(self):
        with self.broker("[limits]\nhandshakes = 2"):
            with Native(self.native_port) as oldest, Raw(self.native_port), Raw(self.native_port):
                self.refused(oldest.answer(), "limit of 2 .*handshakes")

    def test_handshake_timeout(self):
        with self.broker(timing="handshake_timeout = '1s'"):
            start = time.monotonic()
            with (Native(self.native_port) as native, Raw(self.mqtt_port, connect()[:-1]) as mqtt,
                  Raw(self.http_port, get("/healthz")[:-1]) as http):
                self.assertRegex(http.read(), b"^$|^HTTP/1.1 408")
                self.assertTrue(1 <= time.monotonic() - start < 8)
                self.assertEqual(mqtt.read(), b"")
                self.refused(native.answer(), "no handshake within 1s")

    def test_http(self):
        with self.broker(), contextlib.ExitStack() as tails:
            self.check(self.http, [(16 * KIB, lambda n: get("/healthz", n), "431.*header")])
            for _ in range(64):
                tail = tails.enter_context(Raw(self.http_port, get("/api/tail?pattern=t")))
                self.assertEqual(tail.read(12), b"HTTP/1.1 200")
            self.refused(self.http(get("/api/tail?pattern=t")), "503.*64 tails")

    def test_a_subscriber_that_stops(self):
        limits = "[limits]\nclient_window = '64KiB'\nclient_buffer = '64KiB'"
        with self.broker(limits, "stuck_after = '100ms'"):
            reader, _ = self.spawn("sub", "t", until="subscribed")
            reader.send_signal(signal.SIGSTOP)
            self.assertEqual(self.plait("pub", "t", given=("x" * KIB + "\n") * 4000), "")
            self.wait_for(lambda: self.counter("clients_cut_off"))
            self.assertGreater(self.counter("dropped_for_client"), 0)

    def test_a_client_that_reads_no_answers(self):
        with self.broker(repeat("[[topic]]\npattern = '{:0900}'\n", 1000)):
            with self.client(native=True) as client:
                client.send(request("topic list") * 400)  # Their answers would not fit the cap.
                self.wait_for(lambda: self.status()["clients"] == 0)

    def test_refused_logins(self):
        with self.broker(f"anonymous = true\n[[user]]\nname = 'u'\npassword = '{HASH}'\n[[rule]]\n"
                         "users = ['anonymous']\nallow = ['publish', 'subscribe', 'admin']\n"
                         "pattern = '#'"):
            start = time.monotonic()
            for _ in range(200):
                with Native(self.native_port, frame(
                        "ClientHello", min_version=1, max_version=1, publisher=1, user="u",
                        password="wrong")) as client:
                    self.refused(client.answer(), "wrong user name or password")
            self.assertEqual(self.counter("logins_refused"), 200)
            lines = self.log.read_text().count("wrong user name")
            self.assertTrue(50 <= lines <= 51 + 5 * (time.monotonic() - start), lines)

    def test_spread_queries(self):
        sql = "SELECT k, COUNT(*) FROM t GROUP BY TUMBLE($time, INTERVAL '1' SECOND), k"
        with self.broker("data_dir = 'store'\n[[topic]]\npattern = 't'\ndelivery = 'durable'"):
            with self.client(native=True) as client:
                client.send(b"".join(
                    frame("Subscribe", id=at + 1, query=sql, until_ns=time.time_ns(), spread=1,
                          **{"from": "earliest"}) for at in range(65)))
                *taken, last = sorted(client.answer() for _ in range(65))
                self.assertEqual(set(taken), {""})
                self.refused(last, "64 spread queries")

    def test_waiting_for_a_silent_broker(self):
        with self.broker("name = 'a'", "down_after = '10m'"):
            settings = (f"name = 'b'\n{LISTEN}[timing]\ndown_after = '10m'\n[[peer]]\nname = 'a'\n"
                        f"address = '127.0.0.1:{self.native_port}'")
            other, _ = self.spawn("broker", "--config", self.file("b.toml", settings), until="HTTP")
            self.wait_for(lambda: sum(each["reachable"] for each in self.status()["brokers"]) == 2)
            other.send_signal(signal.SIGSTOP)
            self.refused(self.ask(request("survey") * 1025, native=True), "1024 commands")
            self.refused(self.ask(subscribe("t") * 65_536), "0x97.*await their SUBACK")
            other.kill()


if __name__ == "__main__":
    unittest.main()
