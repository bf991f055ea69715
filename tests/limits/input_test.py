"""The sizes of files, arguments, frames and packets: up to each limit, and just past it."""
import struct

from mqtt import QOS_2, length, publish, subscribe, user_property
from native import Native, frame
from raw import DEADLINE, Raw
from rig import HASH, KIB, MEMORY, MIB, SELECT, Rig, covers, repeat


def nested(depth, inner="x", brackets="()"):
    return brackets[0] * depth + inner + brackets[1] * depth


def attributes(size):
    """User properties that take `size` bytes as attributes, which add 8 to each of these texts."""
    sizes = [size // 5] * 4 + [size - size // 5 * 4]
    return b"".join(user_property(name, "v" * (each - 8)) for name, each in zip("abcde", sizes))


class Input(Rig):
    @covers("Broker name", "Budget")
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

    def test_an_array_of_records_may_be_larger_than_memory(self):
        file = self.file("a.json", "[")
        with open(file, "a") as array:
            array.writelines([f'{{"x": "{"x" * KIB}"}},' * KIB] * (MEMORY // MIB) + ['{"x": 1}]'])
        process, _ = self.spawn("query", "run", SELECT + " WHERE x = 1", "--file", file)
        self.assertEqual(process.communicate(timeout=DEADLINE)[0], b'{"x":1}\n')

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

    @covers("Payload", "Attributes of a message", "Content type", "Topic, response topic",
            "User or group name", "Password", "Name of a query", "A stretch of a `LIKE`")
    def test_commands(self):
        def pub_file(name, content):
            return ["pub", "t", "--file", self.file(name, content)]

        def where(condition):
            return ["sub", "t", "--idle", "1ms", "--where", condition]

        with self.broker("data_dir = 'store'"):
            self.check(lambda words: self.plait(*words), [
                (16 * MIB, lambda n: pub_file("a.txt", "x" * n), "status 2.*16 MiB"),
                (16 * MIB, lambda n: pub_file("a.json", f'[{{}}, {{"x": "{"x" * (n - 8)}"}}]'),
                 "status 2.*record is over 16 MiB"),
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
                (128, lambda n: ["query", "create", "q" * n, SELECT, "--into", "o"], "1 to 128"),
                (1024, lambda n: ["pub", "t", "x", "--user", "u", "--password-file",
                                  self.file("password", "p" * n)], "1024 bytes"),
            ])
            self.refused(self.plait("topic", "set", "p", "--budget", "0.5us"), "1us to 1h")
            self.refused(self.plait("bench", "--publishers", "101"), "publishers.*100")
            self.refused(self.plait("bench", "--size", "16777217"), "size.*(16 ?MiB|16777216)")

    @covers("A statement", "The size of a `HOP`", "An interval", "The distance of `LAG`")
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

    @covers("Nesting of a JSON payload", "Text that functions make")
    def test_what_a_filter_cannot_read_is_null(self):
        widened = f"REPLACE(x, 'a', '{'a' * KIB}')"
        with self.broker():
            for limit, value, make in [
                (1024, "x" + "[0]" * 1022, lambda n: f'{{"x": {nested(n - 1, "", "[]")}}}'),
                (64 * KIB, widened, lambda n: f'{{"x": "{"a" * n}"}}'),
            ]:
                with self.subTest(limit=limit):
                    reader, _ = self.spawn("sub", "t", "--count=1", f"--where={value} IS NULL",
                                           until="subscribed")
                    lines = [make(limit) + "\n", make(limit + 1) + "\n"]
                    self.assertEqual(self.plait("pub", "t", given="".join(lines)), "")
                    printed = reader.communicate(timeout=DEADLINE)[0]
                    self.assertEqual(len(printed), len(lines[1]))

    @covers("Filter", "Frame")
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
            with Native(self.a.native, struct.pack("<II", 16 * KIB - 7, 0)) as client:
                self.refused(client.answer(), "limit of 16384")
            self.assertEqual(self.a.counter("bad_frames"), 4)

    def test_budget_in_a_frame(self):
        with self.broker():
            asked = frame("Subscribe", id=1, pattern="t", budget_us=3_600_000_001)
            self.refused(self.ask(asked, native=True), "1us to 1h")

    @covers("A packet", "A version 5 client's unack", "Its topic aliases",
            "Topic filters in one packet")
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
            with Raw(self.a.mqtt, b"\x10" + length(256 * KIB - 3)) as client:
                client.read()
            self.wait_for(lambda: "limit of 256 KiB" in self.a.log.read_text())

    @covers("Sites", "A TOML topology", "A flow", "Delay, jitter", "A scenario")
    def test_topologies_and_scenarios(self):
        def links(count, more=""):
            return repeat("[[link]]\nfrom = 'hub'\nto = 's{}'\n", count) + more

        def flow(more=""):
            return f"[[flow]]\nfrom = 'hub'\ntopic = 't'\n{more}\n"

        def attempt(files):
            """The simulator reads the files before it looks for this site, and so runs nothing."""
            said = self.plait("sim", *map(self.file, ("a.toml", "a.scenario"), files), "--from=x")
            return "" if "--from" in said else said

        self.check(attempt, [
            (200, lambda n: [links(n - 1)], "200 sites"),
            (MIB, lambda n: [links(1).ljust(n - 1, "#") + "\n"], "1 MiB"),
            (1000, lambda n: [links(1, repeat("[[topic]]\npattern = 't{}'\n", n))], "1000"),
            (1000, lambda n: [links(1, flow() * n)], "1000"),
            (100_000, lambda n: [links(1, flow(f"rate = {n}"))], "100,?000"),
            (16 * MIB, lambda n: [links(1, flow(f"size = {n}"))], "16 ?MiB"),
            (10, lambda n: [links(1, f"delay = '{n}s'")], "10s"),
            (10, lambda n: [links(1, f"jitter = '{n}s'")], "10s"),
            (100_000, lambda n: [links(1), "1s heal\n" * n], "100,?000"),
            (24, lambda n: [links(1), f"{n}h heal\n"], "24h|1d"),
        ])
        self.environment["TMPDIR"] = str(self.folder)
        self.refused(self.plait("lab", "up", self.file("a.toml", links(32))), "status 2.*32")

    @covers("The wait for a broker to see every link up")
    def test_a_lab_that_never_links(self):
        self.environment["TMPDIR"] = str(self.folder)
        topology = self.file("a.toml", "[[link]]\nfrom = 'a'\nto = 'b'\ndelay = '10s'")
        process, log = self.spawn("lab", "up", topology, "--backend", "relay")
        self.assertEqual(process.wait(30 + DEADLINE), 1)
        self.refused(log.read_text(), "every link up within 30s")
