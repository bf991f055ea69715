"""Runs a broker, librdkafka's mock cluster, the bridge and kcat, all on loopback.

The programs are those that PLAIT_EXECUTABLE, PLAIT_MOCK_CLUSTER and PLAIT_KAFKA name.
"""
import collections
import itertools
import json
import os
import re
import socket
import subprocess
import tempfile
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

PLAIT, MOCK_CLUSTER, BRIDGE = (os.path.abspath(os.environ[name]) for name in (
    "PLAIT_EXECUTABLE", "PLAIT_MOCK_CLUSTER", "PLAIT_KAFKA"))
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("PLAIT_")}
DEADLINE = 60

# Kafka's requests and errors. The mock cluster takes DISCONNECT for an error too.
PRODUCE, FETCH, COMMIT, OFFSET_FETCH, HEARTBEAT = 0, 1, 8, 9, 12
DISCONNECT, UNKNOWN, UNKNOWN_TOPIC, NOT_LEADER, TOO_LARGE, REBALANCING = -195, -1, 3, 6, 10, 27
NOT_ENOUGH_REPLICAS, TOPIC_DENIED, GROUP_DENIED, BAD_SEQUENCE, BAD_RECORD = 19, 29, 30, 45, 87

# The mock cluster takes 3 s to form a group, which a session has to outlast, and nearly a session
# for each rebalance.
HASTE = {"session.timeout.ms": 4000, "heartbeat.interval.ms": 200, "fetch.wait.max.ms": 20,
         "fetch.error.backoff.ms": 20, "retry.backoff.ms": 10, "reconnect.backoff.ms": 20,
         "reconnect.backoff.max.ms": 100, "topic.metadata.refresh.fast.interval.ms": 20}


class SideBySide(unittest.TestSuite):
    """Runs the cases of a module at once, since they mostly wait."""

    def run(self, result, debug=False):
        with ThreadPoolExecutor(6) as pool:
            list(pool.map(lambda case: case(result), itertools.chain(*self)))
        return result


def load_tests(_loader, suites, _pattern):
    return SideBySide(suites)


def table(heading, **values):
    return f"{heading}\n" + "".join(
        f"{key.rstrip('_')} = {json.dumps(value)}\n" for key, value in values.items())


def outward(name="out", **values):
    return table("[[to_kafka]]", name=name, **values)


def inward(name="in", **values):
    return table("[[from_kafka]]", name=name, **values)


def by_key(pairs):
    values = collections.defaultdict(list)
    for key, value in pairs:
        values[key].append(value)
    return dict(values)


class Process:
    def __init__(self, test, words):
        self.test = test
        self.out, self.err = (test.folder / f"{next(test.numbers)}.txt" for _ in range(2))
        with self.out.open("w") as out, self.err.open("w") as err:
            self.process = subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=out, stderr=err,
                                            env=ENVIRONMENT)
        test.addCleanup(self.kill)

    def log(self):
        return self.err.read_text()

    def says(self, pattern, times=1):
        def found():
            return len(re.findall(pattern, self.log())) >= times
        self.test.wait_for(lambda: found() or self.process.poll() is not None, self.log)
        self.test.assertTrue(found(), f"{pattern!r} is not in: {self.log()}")
        return self

    def objects(self):
        """Of each whole line of its output."""
        return [json.loads(line) for line in self.out.read_bytes().split(b"\n")[:-1]]

    def gives(self, count):
        self.test.wait_for(lambda: self.out.read_bytes().count(b"\n") >= count, self.test.logs)
        return self.objects()

    def resident_mib(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) // 1024

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self, status=0):
        self.process.terminate()
        self.test.assertEqual(self.process.wait(DEADLINE), status, self.log())


class Rig(unittest.TestCase):
    """All topics are durable at its broker, but for those under live/."""
    maxDiff = 2000

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.numbers = itertools.count()
        self.bridges = []
        self.cluster = self.enterContext(subprocess.Popen(
            [MOCK_CLUSTER], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True))
        self.addCleanup(self.cluster.kill)
        self.servers = self.cluster.stdout.readline().strip()
        self.address = "127.0.0.1:0"
        self.login = []
        self.start_broker()

    def start_broker(self, settings=""):
        self.broker = Process(self, [PLAIT, "broker", "--config", self.file(
            f'name = "a"\ndata_dir = "store"\n{settings}\n' + table("[listen]", native=self.address)
            + table("[timing]", join_wait=0)
            + table("[[topic]]", pattern="#", delivery="durable")
            + table("[[topic]]", pattern="live/#", delivery="reliable"))]).says("listening on")
        self.address = re.search(r"listening on (127.0.0.1:\d+)", self.broker.log())[1]

    def file(self, text):
        path = self.folder / f"{next(self.numbers)}.toml"
        path.write_text(text)
        return str(path)

    def closed_address(self):
        """It refuses connections, and no other program can take it."""
        holder = self.enterContext(socket.socket())
        holder.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{holder.getsockname()[1]}"

    def logs(self):
        return "".join(bridge.log() for bridge in self.bridges)

    def wait_for(self, condition, explain=None):
        deadline = time.monotonic() + DEADLINE
        while not (result := condition()):
            if time.monotonic() > deadline:
                self.fail(f"waited in vain: {(explain or self.logs)()}")
            time.sleep(0.01)
        return result

    def mock(self, *words):
        print(*words, file=self.cluster.stdin, flush=True)
        self.assertEqual(self.cluster.stdout.readline(), "ok\n")

    def topic(self, name, partitions=1):
        self.mock("topic", name, partitions)
        for partition in range(partitions):
            self.mock("lead", name, partition, partition % 3 + 1)

    def settings(self, routes, name="bridge", plait=(), kafka=()):
        return self.file(
            f'name = "{name}"\n' + table("[plait]", **{"brokers": self.address, **dict(plait)})
            + table("[kafka]", **{"bootstrap.servers": self.servers, **HASTE, **dict(kafka)})
            + routes)

    def bridge(self, routes, **settings):
        self.bridges.append(Process(self, [BRIDGE, "--config", self.settings(routes, **settings)]))
        return self.bridges[-1].says("copying on")

    def run_tool(self, words, given):
        done = subprocess.run(words, input=given, capture_output=True, env=ENVIRONMENT,
                              timeout=DEADLINE)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def plait(self, *words, given=b""):
        return self.run_tool([PLAIT, *words, "--broker", self.address, *self.login], given)

    def publish(self, topic, lines, *options):
        self.plait("pub", topic, *options, given="".join(f"{each}\n" for each in lines).encode())

    def subscribe(self, pattern):
        return Process(self, [PLAIT, "sub", pattern, "--json", "--from", "earliest",
                              "--broker", self.address, *self.login]).says("subscribed")

    def kcat(self, *words, given=b""):
        return self.run_tool(["kcat", "-b", self.servers, "-q", "-X", "fetch.wait.max.ms=10",
                              *words], given)

    def produce(self, topic, pairs, *options):
        """Keys and values, as text or bytes. An empty one is null."""
        def raw(part):
            return part if isinstance(part, bytes) else str(part).encode()
        self.kcat("-P", "-t", topic, "-K", "\t", "-Z", *options,
                  given=b"".join(raw(key) + b"\t" + raw(value) + b"\n" for key, value in pairs))

    def records(self, topic):
        return [json.loads(line) for line in self.kcat("-C", "-t", topic, "-e", "-J").splitlines()]

    def await_records(self, topic, count):
        """Until that many have different values."""
        def enough():
            records = self.records(topic)
            return len({each["payload"] for each in records}) >= count and records
        return self.wait_for(enough)
