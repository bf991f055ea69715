"""Throwaway hosts: each is a network namespace and a copy-on-write view of the machine's files.

All of it lives in memory, in namespaces that end with the test and have no way out.
"""
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
HOMES = Path("/run/homes")
SKIPPED = 77
PATIENCE = 60


def expect(condition, complaint):
    if not condition:
        raise AssertionError(complaint)


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        expect(time.monotonic() < deadline, f"waited in vain until {what}")
        time.sleep(0.05)


def run(*words):
    subprocess.run([str(word) for word in words], check=True, timeout=5 * PATIENCE)


def skip(reason):
    print(f"skipped: {reason}")
    sys.exit(SKIPPED)


def isolate():
    """Starts the program again as the first process of new namespaces."""
    if "--isolated" not in sys.argv:
        unshare = ["unshare", "--net", "--mount", "--pid", "--kill-child", "--mount-proc"]
        if os.geteuid() != 0 or subprocess.run([*unshare, "true"]).returncode != 0:
            skip("it needs root, and the right to make namespaces")
        os.execvp("unshare", [*unshare, sys.executable, "-B", *sys.argv, "--isolated"])
    expect(os.getpid() == 1, "--isolated is not for use from outside")
    run("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", "/run")
    HOMES.mkdir()


class Network:
    def __init__(self, name):
        self.name = name
        run("ip", "link", "add", "name", name, "up", "type", "bridge")


class Node:
    """A network stack that runs the machine's own programs."""

    def __init__(self, name):
        self.name = name
        self.entry = ["ip", "netns", "exec", name]
        run("ip", "netns", "add", name)
        self.run("ip link set lo up")

    def join(self, network, address):
        self.address = address
        port = f"{network.name}-{self.name}"[:15]
        run("ip", "link", "add", "name", port, "up", "master", network.name,
            "type", "veth", "peer", "name", network.name, "netns", self.name)
        self.run(f"ip address add {address}/24 dev {network.name}; ip link set {network.name} up")
        return self

    def start(self, script, **options):
        environment = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HOME": str(HOMES),
                       "DEBIAN_FRONTEND": "noninteractive", "site": self.name}
        return subprocess.Popen([*self.entry, "bash", "-e", "-o", "pipefail", "-c", script],
                                env=environment, text=True,
                                **{"stdin": subprocess.DEVNULL, **options})

    def attempt(self, script):
        process = self.start(script, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        output, errors = process.communicate(timeout=2 * PATIENCE)
        return subprocess.CompletedProcess(script, process.returncode, output, errors)

    def run(self, script):
        done = self.attempt(script)
        expect(done.returncode == 0, f"on {self.name}:\n{script}\n{done.stdout}{done.stderr}")
        return done.stdout

    def reaches(self, other, port):
        dial = f"timeout 0.5 bash -c ': < /dev/tcp/{other.address}/{port}'"
        return self.attempt(dial).returncode == 0


class Host(Node):
    """A node with files of its own, as a fresh server has."""

    def __init__(self, name):
        self.root = None
        super().__init__(name)
        root, upper, work = (Path("/run/hosts", name, part) for part in ("root", "upper", "work"))
        self.home = HOMES / name
        for folder in root, upper, work, self.home:
            folder.mkdir(parents=True)
        run("mount", "-t", "overlay", "-o", f"lowerdir=/,upperdir={upper},workdir={work}",
            "overlay", root)
        # With no lists, apt can install only the files that it is given.
        for empty in "dev", "run", "var/lib/apt/lists":
            run("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", root / empty)
        for device in "null", "urandom":
            (root / "dev" / device).touch()
            run("mount", "--bind", f"/dev/{device}", root / "dev" / device)
        run("mount", "-t", "proc", "proc", root / "proc")
        run("mount", "--bind", self.home, root / "root")
        (self.home / ".profile").touch()

        self.root = root
        self.entry += ["chroot", str(root), "env", "HOME=/root"]
        # The machine itself may run Plait.
        self.run("dpkg --purge plait")
        for earlier in "etc/plait", "var/lib/plait", "var/backups/plait":
            shutil.rmtree(root / earlier, ignore_errors=True)
        (root / "run/systemd/system").mkdir(parents=True)
        self.write("usr/bin/systemctl", (HERE / "systemctl").read_text(), 0o755)
        # A server lets packages stop their services, which a container image does not.
        self.write("usr/sbin/policy-rc.d", "#!/bin/sh\n", 0o755)

    def write(self, name, text, mode=0o644):
        file = self.root / name
        # It may be a link, which would lead out of the host.
        file.unlink(missing_ok=True)
        file.write_text(text)
        file.chmod(mode)

    def start(self, script, **options):
        login = "cd; . ~/.profile\n" if self.root else ""
        return super().start(login + script, **options)
