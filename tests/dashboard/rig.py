"""Real brokers and a real browser for the dashboard's test. An ExitStack ends what they start."""

import contextlib
import http.server
import json
import os
import re
import select
import shutil
import socket
import socketserver
import subprocess
import tempfile
import threading
import time
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

PATIENCE_S = 15


def wait_for(probe, accept=bool):
    """Returns the first of probe's values that is accepted."""
    deadline = time.monotonic() + PATIENCE_S
    while not accept(value := probe()):
        if time.monotonic() > deadline:
            raise AssertionError(f"still {value!r} after {PATIENCE_S} s")
        time.sleep(0.1)
    return value


def make_folder(stack):
    return Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="plait-dashboard-")))


def spawn(stack, command, **options):
    process = stack.enter_context(subprocess.Popen(command, **options))
    stack.callback(process.kill)
    return process


def listener(log, purpose=""):
    """The address that the log gives for a purpose. The native listener's line names none."""
    line = rf"listening on (\S+){purpose}\n"
    return wait_for(lambda: re.findall(line, Path(log).read_text()))[-1]


def dashboard_url(log):
    return f"http://{listener(log, ' for HTTP')}/"


def start_broker(stack, plait, settings):
    """Returns a broker's process and its log."""
    folder = make_folder(stack)
    config = folder / "broker.toml"
    config.write_text(f'{settings}\n[listen]\nnative = "127.0.0.1:0"\nhttp = "127.0.0.1:0"\n')
    with open(folder / "log", "w") as log:
        process = spawn(stack, [plait, "broker", "--config", config], stderr=log)
    return process, folder / "log"


def start_mesh(stack, plait, names):
    """Links each broker to the one before it and the seventh before. Returns their logs."""
    logs = {}
    for index, name in enumerate(names):
        settings = f'name = "{name}"\n'
        for peer in (names[index - back] for back in (1, 7) if back <= index):
            address = listener(logs[peer])
            settings += f'[[peer]]\nname = "{peer}"\naddress = "{address}"\n'
        _, logs[name] = start_broker(stack, plait, settings)
    return logs


def pass_tcp_only(stack, address):
    """Returns a loopback address that leads to that one, like a firewall that blocks UDP."""
    host, port = address.split(":")

    class Passage(socketserver.BaseRequestHandler):
        def handle(self):
            with contextlib.suppress(OSError), socket.create_connection((host, port)) as far:
                other = {self.request: far, far: self.request}
                while data := (end := select.select(list(other), [], [])[0][0]).recv(65536):
                    other[end].sendall(data)

    server = stack.enter_context(socketserver.ThreadingTCPServer(("127.0.0.1", 0), Passage))
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, daemon=True).start()
    stack.callback(server.shutdown)
    return f"127.0.0.1:{server.server_address[1]}"


class Lab:
    def __init__(self, stack, plait, topology):
        self.stack, self.plait, self.folder = stack, plait, make_folder(stack)
        file = self.folder / "topology.toml"
        file.write_text(topology)
        report = json.loads(self.control("up", file, "--backend", "relay", "--json"))
        stack.callback(self.control, "down")
        self.sites = {site["name"]: site for site in report["sites"]}

    def control(self, *arguments):
        environment = {**os.environ, "TMPDIR": str(self.folder)}
        return subprocess.check_output([self.plait, "lab", *arguments], env=environment, timeout=40)

    def url(self, site):
        return dashboard_url(self.sites[site]["log"])

    def command(self, site, *arguments):
        return [self.plait, *arguments, "--broker", self.sites[site]["address"]]

    def run(self, site, *arguments):
        subprocess.run(self.command(site, *arguments), check=True, timeout=PATIENCE_S,
                       stdout=subprocess.DEVNULL)

    def keep_running(self, site, *arguments):
        spawn(self.stack, self.command(site, *arguments), stdout=subprocess.DEVNULL)


def start_browser(stack):
    programs = {name: shutil.which(name) for name in ("chromium", "chromedriver")}
    if None in programs.values():
        raise RuntimeError("chromium and chromedriver have to be on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = programs["chromium"]
    for flag in ("headless", "disable-gpu", "disable-quic", "no-first-run",
                 "disable-background-networking", "disable-component-update", "disable-sync",
                 "window-size=1400,1300", f"user-data-dir={make_folder(stack)}"):
        options.add_argument(f"--{flag}")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    browser = webdriver.Chrome(service=Service(programs["chromedriver"]), options=options)
    stack.callback(browser.quit)
    return browser


class BlankPage(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(b"<!DOCTYPE html><title>Another site</title><body>")

    def log_message(self, *_):
        pass


def serve_other_site(stack):
    """Returns the URL of a blank page on another loopback port."""
    server = stack.enter_context(http.server.ThreadingHTTPServer(("127.0.0.1", 0), BlankPage))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    stack.callback(server.shutdown)
    return f"http://127.0.0.1:{server.server_port}/"
