"""Connecting, losing the broker, TLS and login."""
import subprocess

import pytest

import plait
from brokers import PATIENCE, PLAIT, take, wait_for


def test_failing_to_connect_names_the_cause(refusing, silent):
    with pytest.raises(ConnectionError, match=f"{refusing}: Connection refused"):
        plait.Client(refusing)
    with pytest.raises(plait.ConnectionError, match="within 20ms"):
        plait.Client(silent, connect_timeout="20ms")
    with pytest.raises(plait.BadInput, match="no port"):
        plait.Client("no port")
    with pytest.raises(plait.BadInput, match="missing.pem"):
        plait.Client(refusing, tls=plait.Tls(ca="missing.pem"))


def test_brokers_are_tried_in_order(refusing, broker):
    for brokers in [refusing, broker.address], f"{refusing}, {broker.address}":
        with plait.Client(brokers) as client:
            assert (client.connection.address, client.connection.broker) == (broker.address, "a")
        assert not client.connection.connected


def test_closing_counts_what_no_broker_took(refusing, errors):
    client = plait.Client(refusing, connect_timeout=0, on_error=errors.append)
    results = []
    client.publish("t", on_result=results.append)
    with pytest.raises(plait.Timeout, match="not confirmed"):
        client.subscribe("t", timeout=0.01)
    assert client.close(0) == 1
    assert results == [plait.PublishResult("unknown")]
    assert "1 published message not acknowledged" in str(errors.pop())


def test_a_restart_gives_events_and_a_gap_in_its_place(broker, caplog):
    events, story = [], []
    with plait.Client(broker.address, on_connection=events.append) as client:
        handled = client.subscribe("t", on_gap=story.append)
        unhandled = client.subscribe("t")
        broker.restart()
        wait_for(lambda: [event.connected for event in events] == [True, False, True])
        assert events[1].reason and not events[2].resumed
        client.subscribe("other")
        client.publish("t", "after")
        story += take(handled, 1)
        assert story[0].cause == "session_lost" and story[-1] == "after"
        assert take(unhandled, 1) == ["after"]
        assert f"subscription 't': {story[0]}" in caplog.text


def test_a_message_behind_a_gap_that_raises_is_not_lost_or_counted(broker, client):
    def stop(gap):
        raise LookupError(gap)

    messages = client.subscribe("#", on_gap=stop, name="reader")
    broker.restart()
    wait_for(lambda: client.connection.connected and not client.connection.resumed)
    client.publish_confirmed("kept/t", "after")
    with client.subscribe("kept/t", from_="earliest") as witness:
        assert take(witness, 1) == ["after"]
    with pytest.raises(LookupError):
        messages.next(PATIENCE)
    place = messages.position()
    assert take(client.subscribe("kept/t", from_=place), 1) == ["after"]

    def despite_gaps():
        try:
            return messages.next(0)
        except LookupError:
            return None

    assert wait_for(despite_gaps).text == "after"
    assert messages.position() != place


def test_a_message_behind_a_gap_that_raises_goes_back_to_its_group(broker, client):
    def stop(gap):
        raise LookupError(gap)

    leaving = client.subscribe("t", group="g", on_gap=stop)
    broker.restart()
    wait_for(lambda: client.connection.connected and not client.connection.resumed)
    with client.subscribe("t") as witness:
        client.publish("t", "after")
        assert take(witness, 1) == ["after"]
    staying = client.subscribe("t", group="g")
    with pytest.raises(LookupError), leaving:
        leaving.next(PATIENCE)
    assert take(staying, 1) == ["after"]


def test_a_budget_that_no_path_meets_gives_a_notice(start):
    first = start()
    second = start(f"[[peer]]\nname = 'a'\naddress = '{first.address}'", name="b")
    notices = []
    with plait.Client(first.address) as near, plait.Client(second.address) as far:
        messages = near.subscribe("t", budget=1e-6, on_budget=notices.append, on_gap=lambda _: None)
        wait_for(lambda: far.publish("t") or messages.next(0.01) and False or notices)
    assert (notices[0].origin, notices[0].met, notices[0].budget) == ("b", False, 1e-6)
    assert "no path from b" in str(notices[0])


def test_tls_and_login(start, tmp_path):
    def run(*words, given=""):
        return subprocess.run([PLAIT, *words], cwd=tmp_path, input=given, text=True, check=True,
                              capture_output=True).stdout

    run("certs", "init")
    run("certs", "client", "sensor")
    broker = start(run("certs", "broker", "a") + run("passwd", "reader", given="secret\n") +
                   "[[rule]]\nusers = ['*']\nallow = ['publish', 'subscribe']\npattern = 'open/#'")
    certs = tmp_path / "certs"
    trust = plait.Tls(ca=certs / "ca.pem", crl=certs / "crl.pem")
    identity = plait.Tls(certs / "ca.pem", certs / "sensor.pem", certs / "sensor.key")
    with (plait.Client(broker.address, tls=trust, user="reader", password="secret") as reader,
          plait.Client(broker.address, tls=identity) as sensor):
        messages = reader.subscribe("open/#")
        sensor.publish("open/t", "hi")
        assert take(messages, 1) == ["hi"]
        with pytest.raises(plait.Refused, match="closed/#"):
            reader.subscribe("closed/#")
    with pytest.raises(plait.AuthenticationError, match="password"):
        plait.Client(broker.address, tls=trust, user="reader", password="wrong")
    with pytest.raises(plait.AuthenticationError, match="certificate"):
        plait.Client(broker.address, tls=True)
