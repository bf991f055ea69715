"""Ctrl-C, exit and fork, each in a program of its own."""
import contextlib
import os
import re
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from brokers import PATIENCE, take

PRELUDE = """
import asyncio, atexit, multiprocessing, os, signal, sys, threading, time
import plait, plait.aio
signal.signal(signal.SIGINT, signal.default_int_handler)
address = sys.argv[1]
"""


@contextlib.contextmanager
def program(source, address, prelude=PRELUDE):
    with subprocess.Popen([sys.executable, "-B", "-c", prelude + textwrap.dedent(source), address],
                          text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.kill()


def outcome(source, address, prelude=PRELUDE):
    """Its status, its output and its complaints."""
    with program(source, address, prelude) as process:
        output, complaints = process.communicate(timeout=PATIENCE)
        return process.returncode, output, complaints


def test_ctrl_c_interrupts_every_wait_and_none_holds_the_gil(broker, silent):
    assert outcome(f"""
        client = plait.Client(address, close_timeout=0, on_error=lambda error: None)
        messages = client.subscribe("t", name="reader")
        os.kill({broker.process.pid}, signal.SIGSTOP)
        client.publish("t", bytes(2 << 20))

        async def wait_on_a_loop():
            await plait.aio.Client("{silent}", connect_timeout=None)

        for wait in [
            lambda: plait.Client("{silent}", connect_timeout=None), lambda: next(messages),
            lambda: client.publish("t"), lambda: client.publish_confirmed("u"), client.flush,
            lambda: client.subscribe("u"), lambda: client.ask("u", timeout=None),
            lambda: client.request("status", timeout=None), lambda: messages.acknowledge(None),
            lambda: client.run_query("SELECT x FROM t"),
            lambda: client.create_query("q", "SELECT x FROM t", "u"),
            lambda: asyncio.run(wait_on_a_loop()), lambda: client.close("1h"),
        ]:
            try:
                # The timer needs the GIL.
                threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
                wait()
            except KeyboardInterrupt:
                print(end=".")
    """, broker.address) == (0, "." * 13, "")


@pytest.mark.parametrize("source", [
    "client = plait.Client(address); send(client)",
    "send(plait.Client(address))",
    "atexit.register(lambda: send(clients[0])); clients = [plait.Client(address)]",
    """
    async def main():
        global client
        client = await plait.aio.Client(address)
        for number in range(20000):
            await client.publish("t", number)
    asyncio.run(main())
    """,
    """
    def work():
        global client
        client = plait.Client(address)
        send(client)
    multiprocessing.get_context("fork").Process(target=work).start()
    """,
    """
    client = plait.Client(address)
    def spin():
        while True:
            client.publish("other", bytes(100000))
            client.request("status")
    for work in spin, spin, client.subscribe("quiet").next:
        threading.Thread(target=work, daemon=True).start()
    client.subscribe("t", lambda message: None)
    send(client)
    """,
], ids=["open", "dropped", "atexit", "asyncio", "multiprocessing", "daemons"])
def test_exit_flushes(broker, client, source):
    messages = client.subscribe("t")
    send = "def send(client):\n for number in range(20000): client.publish('t', number)\n"
    with program(send + textwrap.dedent(source), broker.address) as process:
        assert take(messages, 20000)[-1] == "19999"
        assert (*process.communicate(timeout=PATIENCE), process.returncode) == ("", "", 0)


def test_exit_waits_for_no_handler(broker):
    assert outcome("""
        client, stuck = plait.Client(address), threading.Event()
        client.subscribe("t", lambda message: stuck.set() or time.sleep(1000))
        client.publish("t")
        stuck.wait()
    """, broker.address) == (0, "", "")


def test_exit_while_handlers_compete_for_the_gil(broker):
    # Without the prelude's modules to unload, the interpreter ends before the handlers notice.
    for _ in range(50):
        assert outcome("""
            client = plait.Client(sys.argv[1])
            for _ in range(4):
                client.subscribe("t", lambda message: sum(range(2000)))
            for number in range(20000):
                client.publish("t", number)
        """, broker.address, prelude="import sys, plait") == (0, "", "")


def test_exit_while_tls_certificates_are_being_read(silent):
    assert outcome("""
        for _ in range(4):
            threading.Thread(target=plait.Client, args=(address,), kwargs={"tls": True},
                             daemon=True).start()
        time.sleep(0.01)
        print("leaving")
        sys.exit(3)
    """, silent) == (3, "leaving\n", "")


def test_exit_without_a_broker_says_what_is_lost(refusing):
    assert outcome("""
        client = plait.Client(address, connect_timeout=0, close_timeout="50ms")
        client.publish("t")
    """, refusing) == (0, "", "plait: closed with 1 published message not acknowledged\n")


def test_ctrl_c_ends_the_flush_at_exit(refusing):
    with program("""
        client = plait.Client(address, connect_timeout=0, close_timeout="1h")
        client.publish("t")
        print("leaving", flush=True)
    """, refusing) as process:
        assert process.stdout.readline() == "leaving\n"
        for _ in range(10 * PATIENCE):
            process.send_signal(signal.SIGINT)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.1)
        assert process.returncode == -signal.SIGINT


def test_a_forked_child_leaves_its_parents_client_alone(broker):
    status, output, _ = outcome("""
        with plait.Client(address) as client, client.subscribe("t") as messages:
            if os.fork() == 0:
                try:
                    client.publish("t", "inherited")
                except plait.ClientClosed as error:
                    own = plait.Client(address)
                    own.publish("t", str(error))
                sys.exit()
            print(os.wait()[1], next(messages).text, client.connection.connected)
    """, broker.address)
    assert status == 0 and re.fullmatch("0 .*fork.* True\n", output)


def test_clients_leave_no_thread_or_descriptor_behind(broker):
    assert outcome("""
        def use():
            client = plait.Client(address)
            client.subscribe("t").next(0.001)
            client.publish_confirmed("t")
            return client

        async def use_on_a_loop():
            async with plait.aio.Client(address) as client:
                await (await client.subscribe("t")).next(0.001)

        def held():
            return [len(os.listdir(f"/proc/self/{kind}")) for kind in ("task", "fd")]

        before = held()
        use().close()
        use()
        asyncio.run(use_on_a_loop())
        while held() != before:
            time.sleep(0.01)
    """, broker.address) == (0, "", "")


def test_the_manuals_examples_run(start):
    broker = start("data_dir = 'store'\n[[topic]]\npattern = 'jobs/#'\ndelivery = 'durable'")
    page = (Path(os.path.abspath(__file__)).parents[2] / "docs/python.md").read_text()
    blocking, on_a_loop = (block.replace('"127.0.0.1:7400"', "address")
                           for block in re.findall(r"```python\n(.*?)```", page, re.S))
    unbuffered = "sys.stdout.reconfigure(line_buffering=True)\n"
    with program(unbuffered + blocking, broker.address) as process:
        assert process.stdout.readline() == "flights/uk {'altitude': 2900}\n"
    with program(unbuffered + on_a_loop, broker.address) as process:
        assert process.stdout.readline() == "cat.png 1\n"
