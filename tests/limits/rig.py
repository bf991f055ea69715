"""Runs brokers and commands, each under a cap on memory, and waits for nothing without a deadline.

The executable is the one that PLAIT_EXECUTABLE names.
"""
import contextlib
import itertools
import json
import os
import re
import resource
import signal
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

from mqtt import Mqtt, connect
from native import Native, frame, hello
from raw import DEADLINE, Raw, get

KIB = 1024
MIB = 1024 * KIB
MEMORY = 256 * MIB
PLAIT = os.path.abspath(os.environ["PLAIT_EXECUTABLE"])
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("PLAIT_")}
# Otherwise the cap would also count the addresses that the allocator keeps for later.
ENVIRONMENT["MALLOC_CONF"] = "retain:false"
LISTEN = "[listen]\n" + "".join(f"{key} = '127.0.0.1:0'\n" for key in ("native", "mqtt", "http"))
HASH = f"scrypt:1024:2:1:{'0' * 32}:{'0' * 64}"
SELECT = "SELECT x FROM t"
COVERED = set()


def covers(*rows):
    """Names the rows of the manual's tables of limits that a test reaches, by how they begin."""
    COVERED.update(rows)
    return lambda test: test


def cap(memory):
    return lambda: resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))


def repeat(template, count, between=""):
    return between.join(template.format(at) for at in range(count))


class Broker:
    def __init__(self, process, log):
        self.process, self.log = process, log
        self.native, self.mqtt, self.http = map(
            int, re.findall(r"listening on 127.0.0.1:(\d+)", log.read_text()))
        self.address = f"127.0.0.1:{self.native}"

    def page(self, target):
        with Raw(self.http, get(target)) as client:
            return client.read().partition(b"\r\n\r\n")[2].decode()

    def api(self, route):
        return json.loads(self.page("/api/" + route))

    def counter(self, name):
        return self.api("status")["counters"][name]

    @contextlib.contextmanager
    def paused(self):
        self.process.send_signal(signal.SIGSTOP)
        yield
        self.process.send_signal(signal.SIGCONT)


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

    def spawn(self, *words, until="", memory=MEMORY, output=subprocess.PIPE):
        """Starts a command and waits for a line of its log. Gives the process and that log."""
        log = self.folder / f"{next(self.numbers)}.log"
        with log.open("w") as errors:
            process = self.enterContext(subprocess.Popen(
                [PLAIT, *words], stdin=subprocess.PIPE, stdout=output, stderr=errors,
                env=self.environment, preexec_fn=cap(memory)))
        self.addCleanup(process.kill)
        self.wait_for(lambda: until in log.read_text() or process.poll() is not None)
        self.assertIn(until, log.read_text())
        return process, log

    def plait(self, *words, given=""):
        """Gives "" if the command succeeds, else its status and what it says."""
        done = subprocess.run([PLAIT, *words], input=given, text=True, stdout=subprocess.DEVNULL,
                              stderr=subprocess.PIPE, env=self.environment, preexec_fn=cap(MEMORY),
                              timeout=DEADLINE)
        return f"status {done.returncode}: {done.stderr}" if done.returncode else ""

    def start(self, name, settings, timing="", memory=MEMORY):
        """Its links stay up through any pause."""
        timing = {"join_wait": "0", "down_after": "'10m'"} | dict(
            line.split(" = ") for line in timing.splitlines())
        content = f"name = '{name}'\n{settings}\n{LISTEN}[timing]\n" + "".join(
            f"{key} = {value}\n" for key, value in timing.items())
        return Broker(*self.spawn("broker", "--config", self.file(f"{name}.toml", content),
                                  until="for HTTP\n", memory=memory))

    @contextlib.contextmanager
    def broker(self, settings="", timing="", memory=MEMORY):
        """Runs the broker `a`, which has to deliver a message after whatever was done to it."""
        self.a = self.start("a", settings, timing, memory)
        self.environment["PLAIT_BROKER"] = self.a.address
        self.others = []
        yield self.a
        for each in self.a, *self.others:
            self.assertIsNone(each.process.poll(), each.log.read_text()[-KIB:])
        reader, _ = self.spawn("sub", "after", "--count", "1", "--wait", "10s", until="subscribed")
        self.assertEqual(self.plait("pub", "after", "alive", "--wait", "10s"), "")
        self.assertEqual(reader.communicate(timeout=DEADLINE)[0], b"alive\n")
        self.a.process.kill()

    def neighbour(self, name, settings="", link="", timing="", memory=MEMORY):
        """Starts a broker that dials `a`, and has to live as long."""
        other = self.start(
            name, f"{settings}\n[[peer]]\nname = 'a'\naddress = '{self.a.address}'\n{link}", timing,
            memory)
        self.others.append(other)
        self.wait_for(lambda: all(
            sum(each["reachable"] for each in end.api("status")["brokers"]) > len(self.others)
            for end in (self.a, other)))
        return other

    @contextlib.contextmanager
    def client(self, native=False, at=None, publisher=None, **fields):
        at = at or self.a
        with (Native(at.native, hello(publisher or next(self.numbers), **fields)) if native
              else Mqtt(at.mqtt, connect(**fields))) as it:
            self.assertEqual(it.answer(), "")
            yield it
            if native:
                with contextlib.suppress(OSError):
                    it.send(frame("Close"))

    def converse(self, client, packets):
        """Gives the answer to the last of these. The others have to pass."""
        *first, last = packets
        for start in range(0, len(first), 200):
            some = first[start:start + 200]
            client.send(b"".join(some))
            self.assertEqual({client.answer() for _ in some}, {""})
        client.send(last)
        return client.answer()

    def ask(self, *packets, native=False):
        """The same on a new connection."""
        with self.client(native) as client:
            return self.converse(client, packets)

    def refused(self, answer, cause):
        self.assertTrue(re.search(cause, answer, re.S), f"{answer[:300]!r} lacks {cause!r}")
        self.assertLess(len(answer), KIB, f"{answer[:300]!r} goes on and on")

    def check(self, attempt, rows):
        """A row has a limit, what makes an input of some size, and what the refusal says."""
        for limit, make, cause in rows:
            with self.subTest(limit=limit, cause=cause):
                self.assertEqual(attempt(make(limit))[:300], "")
                self.refused(attempt(make(limit + 1)), cause)
