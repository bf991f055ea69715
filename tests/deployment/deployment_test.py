"""Follows docs/deployment.md, command by command, with the real package.

Usage: deployment_test.py BUILD_FOLDER
"""
import itertools
import json
import re
import shutil
import subprocess
import sys
import threading
from pathlib import Path

from hosts import (HERE, HOMES, PATIENCE, Host, Network, Node, expect, isolate, run, skip,
                   wait_until)

SITES = ["frankfurt", "virginia", "tokyo"]
PORTS = [7400, 8883, 7480]
PLACES = {"your workstation": ["workstation"], "each server": SITES}


class Guide:
    def __init__(self, hosts):
        self.hosts = hosts
        page = (HERE.parents[1] / "docs/deployment.md").read_text()
        self.blocks = {section.partition("\n")[0]: re.findall(r"```sh\n(.*?)```", section, re.S)
                       for section in page.split("\n## ")}

    def follow(self, heading, after_each=lambda host: None):
        """Runs the section's next block where its first line says, and returns the outputs."""
        block = self.blocks[heading].pop(0)
        place = re.match(r"# On (.*)", block)[1]
        outputs = []
        for name in PLACES.get(place) or place.split(" and "):
            print(f"{heading}: on {name}", flush=True)
            outputs.append(self.hosts[name].run(block))
            after_each(self.hosts[name])
        return outputs


class World:
    def __init__(self):
        internet, office = Network("wan"), Network("lan")
        self.frankfurt = Host("frankfurt").join(internet, "192.0.2.1")
        self.virginia = Host("virginia").join(internet, "192.0.2.2")
        self.tokyo = Host("tokyo").join(office, "10.0.0.2")
        self.workstation = Host("workstation").join(internet, "192.0.2.10")
        self.stranger = Node("stranger").join(internet, "192.0.2.66")
        self.sensor = Node("sensor").join(office, "10.0.0.3")
        self.servers = [self.frankfurt, self.virginia, self.tokyo]

        self.router = Node("router").join(office, "10.0.0.1").join(internet, "192.0.2.3")
        self.router.run("""
            echo 1 > /proc/sys/net/ipv4/ip_forward
            nft -f - <<< 'table ip router {
              chain out { type nat hook postrouting priority srcnat; oif wan masquerade; }
              chain through { type filter hook forward priority filter; iif wan ct state new drop; }
            }'""")
        self.tokyo.run("ip route add default via 10.0.0.1")
        # With a route it is the router that keeps callers out, and not their ignorance.
        self.frankfurt.run("ip route add 10.0.0.0/24 via 192.0.2.3")

        hosts = [*self.servers, self.workstation]
        names = "".join(f"{host.address} {host.name}.example.com\n" for host in self.servers)
        for host in hosts:
            host.write("etc/hosts", "127.0.0.1 localhost\n" + names)
            host.write("etc/resolv.conf", "")
        self.workstation.write("usr/bin/scp", (HERE / "scp").read_text(), 0o755)
        run("mount", "--mkdir", "--bind", HOMES, self.workstation.root / "run/homes")
        self.guide = Guide({host.name: host for host in hosts})

    def wait_for_full_mesh(self):
        def meshed(host):
            status = json.loads(host.run("plait status --json --wait 30s"))
            if host is self.tokyo:
                return status["uplink"]["hub"] and status["uplink"]["standby"]
            return [link["state"] for link in status["links"]] == ["up", "up"]
        wait_until(lambda: all(map(meshed, self.servers)), "every link is up")


def make_packages(build):
    """Returns the package, and the same with a later version."""
    run("cpack", "--config", build / "CPackConfig.cmake", "-B", "/run/packages")
    [package] = Path("/run/packages").glob("plait_*.deb")
    run("dpkg-deb", "--raw-extract", package, "/run/next")
    control = Path("/run/next/DEBIAN/control")
    control.write_text(re.sub(r"(?m)^Version: .*", r"\g<0>+next", control.read_text()))
    run("dpkg-deb", "-Znone", "--build", "/run/next", "/run/next.deb")
    return package, Path("/run/next.deb")


def broker_pid(host):
    return (host.root / "run/plait.pid").read_text()


def three_sites(world, package):
    shutil.copy(package, world.workstation.home / "plait.deb")
    for _ in range(5):
        world.guide.follow("Three sites")
    world.wait_for_full_mesh()
    for _ in range(2):
        world.guide.follow("Three sites")
    received = world.guide.follow("Three sites")
    expect(received == ['{"id": 1}\n'] * 2, received)

    for host in world.servers:
        expect(host.run(f"ps -o user= -p {broker_pid(host)}") == "plait\n", "the broker's user")
        for secret in f"/etc/plait/{host.name}.key", "/etc/plait/plait.toml", "/var/lib/plait":
            host.run(f"test -r {secret}; runuser -u nobody -- test ! -r {secret}")

    status = "plait status --broker frankfurt.example.com:7400 --ca certs/ca.pem"
    world.workstation.run(f"{status} --cert certs/operator.pem --key certs/operator.key")
    expect(world.workstation.attempt(status).returncode == 1, "it let a client in with no login")


def default_settings(world):
    """The workstation has the package as it comes."""
    host = world.workstation
    expect(host.attempt("systemctl is-active plait").returncode == 3, "the package started it")
    host.run("systemctl start plait; plait pub hello world --wait 30s")
    expect(not world.stranger.reaches(host, 7400), "the default settings listen beyond loopback")
    host.run("systemctl stop plait; test -s /var/lib/plait/plait.db")


def firewalls(world):
    def allowed(caller, server, port):
        wait_until(lambda: caller.reaches(server, port), f"{caller.name} reaches port {port}")

    expect(not world.frankfurt.reaches(world.tokyo, 7400), "the NAT lets callers in")
    for port in PORTS:
        allowed(world.stranger, world.frankfurt, port)
    world.guide.follow("Ports and firewalls")
    # As at a boot.
    world.frankfurt.run("nft flush ruleset; nft -f /etc/nftables.conf")

    for server, port in itertools.product([world.frankfurt, world.virginia], PORTS):
        expect(not world.stranger.reaches(server, port), f"{port} is open at {server.name}")
    expect(not world.sensor.reaches(world.tokyo, 7480), "7480 is open to clients")
    allowed(world.sensor, world.tokyo, 8883)
    allowed(world.tokyo, world.frankfurt, 7400)
    allowed(world.workstation, world.frankfurt, 7480)


def reloading(world):
    host = world.frankfurt
    pid = broker_pid(host)
    host.run("cp /etc/plait/plait.toml good.toml; echo 'mistake = 1' >> /etc/plait/plait.toml")
    expect(host.attempt("systemctl reload plait").returncode != 0, "it reloaded a mistake")
    host.run("""(cat good.toml; printf '[[topic]]\\npattern = "added/#"\\n') \\
                  > /etc/plait/plait.toml""")
    world.guide.follow("Changing settings")
    wait_until(lambda: "added/#" in host.run("plait topic list"), "the new policy is in force")
    expect(broker_pid(host) == pid, "the reload restarted the broker")


def backup_and_restore(world):
    # The hubs' rules keep this topic at the edge, so only the backup can bring it back.
    world.frankfurt.run("plait topic set 'ledger/#' --delivery durable")
    wait_until(lambda: "ledger" in world.tokyo.run("plait topic list"), "tokyo has the policy")
    world.tokyo.run("plait pub ledger/jp before")
    world.guide.follow("Backup")
    world.tokyo.run("plait pub ledger/jp forgotten")
    world.guide.follow("Backup")
    world.wait_for_full_mesh()
    world.tokyo.run("plait pub ledger/jp after")
    replay = world.tokyo.run("plait sub 'ledger/#' --from earliest --count 2")
    expect(replay == "before\nafter\n", replay)


class Stream:
    """Numbers on a durable topic, without a pause, from one site to a subscriber at another."""

    def __init__(self, source, sink):
        topic = f"orders/tokyo/{source.name}"
        self.sent = 0
        self.file = sink.home / f"from-{source.name}"
        self.file.touch()
        self.subscriber = sink.start(f"exec plait sub {topic} --from earliest > {self.file.name}")
        self.publisher = source.start(f"plait pub {topic} --timeout {PATIENCE}s",
                                      stdin=subprocess.PIPE)
        self.ending = threading.Event()
        self.feeder = threading.Thread(target=self.feed, daemon=True)
        self.feeder.start()

    def feed(self):
        while not self.ending.wait(0.005):
            print(self.sent, file=self.publisher.stdin, flush=True)
            self.sent += 1
        self.publisher.stdin.close()

    def received(self):
        return self.file.read_text().split()

    def catch_up(self):
        goal = self.sent + 1
        wait_until(lambda: len(self.received()) >= goal, f"{self.file} has {goal} messages")

    def finish(self):
        self.ending.set()
        self.feeder.join()
        expect(self.publisher.wait(PATIENCE) == 0, "the publisher failed")
        wait_until(lambda: str(self.sent - 1) in self.received(), f"{self.file} is whole")
        self.subscriber.terminate()
        self.subscriber.wait(PATIENCE)
        expect(self.received() == [str(number) for number in range(self.sent)],
               f"{self.file} does not have each of {self.sent} messages once and in order")


def rolling_upgrade(world, package):
    pids = {host: broker_pid(host) for host in world.servers}
    for host in world.servers:
        shutil.copy(package, host.home / "plait.deb")
    streams = [Stream(world.servers[index - 1], sink) for index, sink in enumerate(world.servers)]
    for stream in streams:
        stream.catch_up()

    def upgraded(host):
        expect(broker_pid(host) != pids[host], f"{host.name} has not restarted")
        expect("+next" in host.run("dpkg-query --show plait"), f"{host.name} has the old package")

    world.guide.follow("Rolling upgrade", upgraded)
    world.wait_for_full_mesh()
    for stream in streams:
        stream.catch_up()
        stream.finish()


def missed_budget(world):
    [report] = world.guide.follow("When a budget is missed")
    expect("150" in report and "frankfurt -> tokyo" in report, report)


def through_all_three(world):
    world.virginia.run(f"""nft add table ip cut
        nft 'add chain ip cut input {{ type filter hook input priority filter; }}'
        nft add rule ip cut input ip saddr {world.router.address} drop""")
    subscriber = world.virginia.start("plait sub flights/tokyo --count 1 --json",
                                      stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    expect("subscribed" in subscriber.stderr.readline(), "the subscription failed")
    world.tokyo.run("plait pub flights/tokyo hello")
    message = json.loads(subscriber.communicate(timeout=PATIENCE)[0])
    expect(message["path"] == ["tokyo", "frankfurt", "virginia"], message)


def removal(world):
    host = world.tokyo
    host.run("apt-get remove -y plait; test ! -e /usr/bin/plait -a -s /etc/plait/plait.toml")
    expect(not host.reaches(host, 7400), "the broker outlived its package")
    host.run("""apt-get purge -y plait
                test ! -e /etc/plait/plait.toml
                test ! -L /etc/systemd/system/multi-user.target.wants/plait.service
                test -s /var/lib/plait/plait.db""")


def main():
    if not shutil.which("dpkg-shlibdeps"):
        skip("it needs Debian, with dpkg-dev")
    isolate()
    package, next_package = make_packages(Path(sys.argv[1]).resolve())
    world = World()
    try:
        three_sites(world, package)
        default_settings(world)
        firewalls(world)
        reloading(world)
        backup_and_restore(world)
        rolling_upgrade(world, next_package)
        missed_budget(world)
        through_all_three(world)
        removal(world)
    except Exception:
        for log in Path("/run/hosts").glob("*/root/run/plait.log"):
            print(f"--- {log}\n{log.read_text()}", flush=True)
        raise
    left = [heading for heading, blocks in world.guide.blocks.items() if blocks]
    expect(not left, f"commands under {left} were not run")


if __name__ == "__main__":
    main()
