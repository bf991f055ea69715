"""Publishing and subscribing with the blocking client."""
import inspect
import select
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone

import pytest

import plait
from brokers import PATIENCE, take, wait_for


def test_a_filter_passes_only_what_it_wants(client):
    low = client.subscribe("flights/#", where="altitude < 3000", budget="50ms")
    client.publish("flights/uk", {"altitude": 9000})
    client.publish("flights/zürich", {"altitude": 2900})
    client.publish("flights/zürich", b"\xff", {"altitude": 100})
    message = next(low)
    assert (message.topic, message.json()) == ("flights/zürich", {"altitude": 2900})
    assert next(low).payload == b"\xff"
    assert low.next(0) is None


@pytest.mark.parametrize("given, sent", [
    (b"\0\xff", b"\0\xff"), (bytearray(b"ab"), b"ab"), (memoryview(b"abcd")[::2], b"ac"),
    ("é\0", "é\0".encode()), ("", b""), ([1, None, "é"], '[1,null,"é"]'.encode()), (2.5, b"2.5")])
def test_payloads(client, given, sent):
    messages = client.subscribe("t")
    client.publish("t", given)
    assert next(messages).payload == sent


def test_a_message_has_all_that_was_published(client):
    attributes = {"none": None, "yes": True, "least": -2**63, "real": 0.5, "text": "é"}
    client.publish("t", "hi", attributes, retain=True, id="m-1", content_type="text/plain",
                   response_topic="answers", correlation_data=b"\0\1", expiry="1h",
                   payload_is_utf8=True)
    assert client.flush()
    assert client.subscribe("t", retained=False).next(0) is None
    messages = client.subscribe("t")
    got = next(messages)
    assert repr(got.attributes) == repr(attributes)
    assert (got.text, got.retained, got.id, got.content_type, got.response_topic) == (
        "hi", True, "m-1", "text/plain", "answers")
    assert (got.correlation_data, got.payload_is_utf8, got.tries) == (b"\0\1", True, 0)
    assert 3500 < got.expiry <= 3600

    client.publish("t")
    client.publish("t")
    first, second = next(messages), next(messages)
    assert (first.id, first.expiry, first.content_type, first.attributes) == (None, None, None, {})
    assert (first.origin, first.path, first.retained) == ("a", ["a"], False)
    assert abs(first.time - datetime.now(timezone.utc)) < timedelta(minutes=1)
    assert second.publish_id == (first.publish_id[0], first.publish_id[1] + 1)
    assert second.origin_id > first.origin_id and 0 <= first.latency < PATIENCE


def test_bad_arguments_name_their_cause_and_spoil_nothing(client):
    messages, circle = client.subscribe("#"), []
    circle.append(circle)
    for attempt, kind, cause in [
        (lambda: client.publish("a/#"), plait.BadInput, "a/#"),
        (lambda: client.publish("a\0b"), ValueError, "null"),
        (lambda: client.publish(5), TypeError, "int"),
        (lambda: client.publish("t", {1, 2}), plait.BadInput, "set"),
        (lambda: client.publish("t", circle), plait.BadInput, "JSON"),
        (lambda: client.publish("t", float("nan")), plait.BadInput, "JSON"),
        (lambda: client.publish("t", bytes(17 << 20)), plait.BadInput, "16"),
        (lambda: client.publish("t", "", {"n": 2**63}), plait.BadInput, "64 bits"),
        (lambda: client.publish("t", "", {"n": []}), TypeError, "'n'"),
        (lambda: client.publish("t", "", 1), TypeError, "mapping"),
        (lambda: client.publish("t", id=7), TypeError, "int"),
        (lambda: client.publish("t", expiry=-1), plait.BadInput, "expiry"),
        (lambda: client.publish("t", b"\xff", payload_is_utf8=True), plait.BadInput, "UTF-8"),
        (lambda: client.publish("t", qos=1), TypeError, "qos"),
        (lambda: client.subscribe("t", where="x <"), plait.BadInput, "column"),
        (lambda: client.subscribe("t", "x < 1"), TypeError, "callable"),
        (lambda: client.subscribe("t", budget="soon"), plait.BadInput, "budget.*soon"),
        (lambda: client.subscribe("t", budget=0), plait.BadInput, "1us to 1h"),
        (lambda: client.subscribe("t", budget=timedelta(hours=2)), plait.BadInput, "1us to 1h"),
        (lambda: client.subscribe("t", from_="yesterday"), plait.BadInput, "yesterday"),
        (lambda: client.flush(float("nan")), plait.BadInput, "timeout"),
        (lambda: client.request("nonsense"), plait.Error, "nonsense"),
        (messages.acknowledge, plait.BadInput, "name"),
    ]:
        with pytest.raises(kind, match=cause) as caught:
            attempt()
        assert "\n" not in str(caught.value)
    client.publish("t", b"\xff")
    message = next(messages)
    for read in message.json, lambda: message.text:
        with pytest.raises(plait.BadInput, match="the payload on 't' is not"):
            read()


def test_each_publish_has_a_result(client):
    results = []
    client.publish("kept/t", "1", id="one", on_result=results.append)
    client.publish("kept/t", "2", id="one", on_result=results.append)
    client.publish("$plait/t", on_result=results.append)
    assert client.publish_confirmed("kept/t", "3", id="two") == plait.PublishResult("published")
    assert client.publish_confirmed("kept/t", "4", id="two").status == "duplicate"
    with pytest.raises(plait.Refused, match="plait"):
        client.publish_confirmed("$plait/t")
    assert client.flush()
    client.close()
    assert sorted((each.status, bool(each.reason)) for each in results) == [
        ("duplicate", False), ("published", False), ("refused", True)]


def test_flush_raises_a_refusal_once_even_after_giving_up(broker, client, errors):
    with broker.paused():
        client.publish("$plait/t")
        assert not client.flush("20ms")
        assert client.unacknowledged == 1
    assert isinstance(wait_for(lambda: errors and errors.pop()), plait.Refused)
    with pytest.raises(plait.Refused):
        client.flush()
    assert client.flush(0)


def test_a_full_window_times_out_and_publishes_nothing(broker, client):
    messages = client.subscribe("t")
    with broker.paused():
        client.publish("t", bytes(2 << 20))
        with pytest.raises(plait.Timeout, match="no room"):
            client.publish("t", "dropped", timeout=0.01)
    client.publish("t", "last")
    assert [len(next(messages).payload) for _ in range(2)] == [2 << 20, 4]


def test_threads_share_a_client_and_a_subscription(client):
    messages = client.subscribe("t/+")

    def send(name):
        for number in range(20_000):
            client.publish(f"t/{name}", f"{name} {number:100}")

    with ThreadPoolExecutor(4) as pool:
        readers = [pool.submit(take, messages, 20_000) for _ in range(2)]
        list(pool.map(send, "ab"))
    assert len({text for reader in readers for text in reader.result()}) == 40_000


def test_a_handler_gets_messages_and_its_exception_is_reported(client, errors):
    seen = []

    def handle(message):
        seen.append(1 / message.json())
        assert client.request("status")["name"] == "a"

    subscription = client.subscribe("t", handle)
    for value in 1, 0, 2:
        client.publish("t", value)
    wait_for(lambda: seen == [1, 0.5])
    with pytest.raises(plait.BadInput, match="on_message"):
        next(subscription)
    subscription.unsubscribe()
    assert isinstance(errors.pop().__cause__, ZeroDivisionError)


def test_a_handler_may_close_its_client(client):
    left = []
    client.subscribe("t", lambda _: left.append(client.close()))
    client.publish("t")
    wait_for(lambda: left == [0])


def test_closing_ends_another_threads_loop(client):
    messages = client.subscribe("t")
    closer = threading.Timer(0.02, client.close)
    closer.start()
    assert list(messages) == [] and not messages.active
    closer.join()
    with pytest.raises(plait.ClientClosed):
        client.publish("t")


def test_select_sees_a_message(client):
    messages = client.subscribe("t")
    assert select.select([messages], [], [], 0)[0] == []
    client.publish("t", "1")
    assert select.select([messages], [], [], PATIENCE)[0] == [messages]
    assert messages.next(0).text == "1"


def test_latest_skips_to_the_newest(client):
    values = client.subscribe("t", latest=True)
    for number in range(50_000):
        client.publish("t", number)
    assert client.flush()
    seen = 0
    while values.next(PATIENCE).json() < 49_999:
        seen += 1
        assert client.request("status")
    assert seen < 49_999


def test_request_and_reply(broker, client):
    with plait.Client(broker.address) as server:
        server.subscribe("double", lambda request: server.reply(request, 2 * request.json()))
        mute = server.subscribe("mute")
        assert client.ask("double", 21).json() == 42
        with pytest.raises(TimeoutError, match="mute"):
            client.ask("mute", timeout="20ms")
        with pytest.raises(plait.BadInput, match="no response topic"):
            server.reply(client.ask("double", 1))
        assert next(mute).response_topic.startswith("_replies/")


def test_a_request_fails_at_once_if_nobody_listens(client):
    with pytest.raises(plait.NoListener, match="nobody"):
        client.ask("nobody", timeout=None)


def test_help_shows_the_real_parameters():
    assert "where" in inspect.signature(plait.Client.subscribe).parameters
    assert "brokers" in inspect.signature(plait.Client).parameters
    assert "on_result" in plait.Client.publish.__doc__
