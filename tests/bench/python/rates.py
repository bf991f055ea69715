#!/usr/bin/python3
"""Small messages a second through the Python SDK and through paho, with one broker on loopback.

Publishing is timed until the broker has acknowledged the last message; nobody subscribes. Receiving
is timed from the first message to the last, while another process publishes with the SDK, and reads
each topic and payload. paho uses QoS 0, its fastest, and publishes both with and without its
network thread. Each figure is the median of the rounds, which alternate between the clients.
"""
import argparse
import asyncio
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import paho.mqtt.client as mqtt

ROOT = Path(__file__).resolve().parents[3]
BUILD = ROOT / "build/release"
os.environ.setdefault("PLAIT_EXECUTABLE", str(BUILD / "plait"))
sys.path += [str(BUILD / "python"), str(ROOT / "tests/python")]

import plait  # noqa: E402
import plait.aio  # noqa: E402
from brokers import PATIENCE, Broker  # noqa: E402

TOPIC = "bench/python"
PAYLOAD = bytes(32)
ROW = {"sensor": "hall", "value": 21.5}


def publish(broker, count, payload=PAYLOAD):
    with plait.Client(broker.address) as client:
        start = time.perf_counter()
        for _ in range(count):
            client.publish(TOPIC, payload)
        assert client.flush()
        return time.perf_counter() - start


async def publish_on_a_loop(broker, count):
    async with plait.aio.Client(broker.address) as client:
        start = time.perf_counter()
        for _ in range(count):
            await client.publish(TOPIC, PAYLOAD)
        assert await client.flush()
        return time.perf_counter() - start


def connect_paho(broker):
    client = mqtt.Client()
    client.connect("127.0.0.1", broker.mqtt_port)
    while not client.is_connected():
        client.loop()
    return client


def publish_paho(broker, count, thread):
    client = connect_paho(broker)
    if thread:
        client.loop_start()
    start = time.perf_counter()
    for _ in range(count - 1):
        client.publish(TOPIC, PAYLOAD)
    last = client.publish(TOPIC, PAYLOAD, qos=1)
    while not last.is_published():
        last.wait_for_publish() if thread else client.loop()
    seconds = time.perf_counter() - start
    client.disconnect()
    client.loop_stop()
    return seconds


def feeder(broker, count):
    return subprocess.Popen([sys.executable, "-B", __file__, "--feed", broker.address, str(count)])


def receive(broker, count):
    with plait.Client(broker.address) as client:
        messages = client.subscribe(TOPIC)
        with feeder(broker, count + 1):
            next(messages)
            start = time.perf_counter()
            for _, message in zip(range(count), messages):
                assert message.topic == TOPIC and message.payload == PAYLOAD
            return time.perf_counter() - start


async def receive_on_a_loop(broker, count):
    async with plait.aio.Client(broker.address) as client:
        messages = await client.subscribe(TOPIC)
        with feeder(broker, count + 1):
            await messages.next()
            start = time.perf_counter()
            async for message in messages:
                assert message.topic == TOPIC and message.payload == PAYLOAD
                if not (count := count - 1):
                    return time.perf_counter() - start


def receive_paho(broker, count):
    client, granted, times, seen = connect_paho(broker), [], [], 0

    def on_message(_client, _data, message):
        nonlocal seen
        assert message.topic == TOPIC and message.payload == PAYLOAD
        if seen in (0, count):
            times.append(time.perf_counter())
        seen += 1

    client.on_message = on_message
    client.on_subscribe = lambda *answer: granted.append(answer)
    client.subscribe(TOPIC)
    while not granted:
        client.loop()
    deadline = time.monotonic() + PATIENCE + count / 1000
    with feeder(broker, count + 1):
        while seen <= count:
            assert client.loop() == 0 and time.monotonic() < deadline, f"paho got only {seen}"
    client.disconnect()
    return times[1] - times[0]


CASES = {
    ("publish", "plait"): publish,
    ("publish", "plait.aio"): lambda *given: asyncio.run(publish_on_a_loop(*given)),
    ("publish", "plait, a dict as JSON"): lambda *given: publish(*given, ROW),
    ("publish", "paho, with its thread"): lambda *given: publish_paho(*given, True),
    ("publish", "paho, without"): lambda *given: publish_paho(*given, False),
    ("receive", "plait"): receive,
    ("receive", "plait.aio"): lambda *given: asyncio.run(receive_on_a_loop(*given)),
    ("receive", "paho"): receive_paho,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=1_000_000, help="paho gets a twentieth")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--feed", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.feed:
        publish(argparse.Namespace(address=options.feed[0]), int(options.feed[1]))
        return

    rates = {case: [] for case in CASES}
    with tempfile.TemporaryDirectory() as folder:
        broker = Broker(Path(folder))
        try:
            for _ in range(options.rounds):
                for case, measure in CASES.items():
                    count = max(options.messages // (20 if "paho" in case[1] else 1), 1)
                    rates[case].append(count / measure(broker, count))
        finally:
            broker.kill()

    medians = {case: statistics.median(each) for case, each in rates.items()}
    print(f"{'':32}{'a second':>10}{'lowest':>11}{'highest':>11}  to paho's best")
    for (way, name), median in medians.items():
        paho = max(rate for case, rate in medians.items() if case[0] == way and "paho" in case[1])
        each = rates[way, name]
        print(f"{way:9}{name:23}{median:10,.0f}{min(each):11,.0f}{max(each):11,.0f}"
              f"{median / paho:8.1f}x")


if __name__ == "__main__":
    main()
