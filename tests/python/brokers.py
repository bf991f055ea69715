"""Runs the executable that PLAIT_EXECUTABLE names, and waits for nothing without a deadline."""
import contextlib
import os
import re
import signal
import subprocess
import time

PLAIT = os.path.abspath(os.environ["PLAIT_EXECUTABLE"])
PATIENCE = 30


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.005)
    return result


def take(subscription, count):
    """That many payloads, as text."""
    return [subscription.next(PATIENCE).text for _ in range(count)]


class Broker:
    def __init__(self, folder, settings="", name="a"):
        self.folder, self.settings, self.name = folder, settings, name
        self.address = "127.0.0.1:0"
        self.start()

    def start(self):
        file, log = self.folder / f"{self.name}.toml", self.folder / f"{self.name}.log"
        file.write_text(f"name = '{self.name}'\n{self.settings}\n[timing]\njoin_wait = 0\n"
                        f"[listen]\nnative = '{self.address}'\nmqtt = '127.0.0.1:0'\n")
        with log.open("w") as sink:
            self.process = subprocess.Popen([PLAIT, "broker", "--config", file], stderr=sink,
                                            cwd=self.folder)

        def ports():
            assert self.process.poll() is None, log.read_text()
            found = re.findall(r"listening on 127.0.0.1:(\d+)\D", log.read_text())
            return len(found) == 2 and found

        native, mqtt = wait_for(ports)
        self.address, self.mqtt_port = f"127.0.0.1:{native}", int(mqtt)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def restart(self):
        self.kill()
        self.start()

    @contextlib.contextmanager
    def paused(self):
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)
