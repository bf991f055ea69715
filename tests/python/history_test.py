"""Replay, named positions, queries and administration."""
from datetime import datetime, timedelta

import pytest

import plait
from brokers import PATIENCE, take, wait_for


@pytest.fixture
def ten(client):
    for number in range(10):
        client.publish("kept/t", {"n": number})
    assert client.flush()


def number(subscription):
    return subscription.next(PATIENCE).json()["n"]


def test_replay_starts_where_it_is_told(client, ten):
    for start in "earliest", "10m", timedelta(hours=1), datetime.now() - timedelta(hours=1):
        assert number(client.subscribe("kept/#", from_=start)) == 0
    history = client.subscribe("kept/#", from_="earliest")
    assert history.has_history and history.durable and history.unreachable == []
    take(history, 3)
    assert number(client.subscribe("kept/#", from_=history.position())) == 3


def test_a_name_resumes_after_what_was_handed_over(client, ten):
    with client.subscribe("kept/#", from_="earliest", name="billing") as orders:
        take(orders, 4)
        orders.acknowledge()
        take(orders, 2)
    assert number(client.subscribe("kept/#", from_="earliest", name="billing")) == 4
    client.forget_name("billing")
    assert number(client.subscribe("kept/#", from_="earliest", name="billing")) == 0


def test_a_query_over_history_ends(client, ten):
    rows = client.run_query('SELECT n FROM "kept/t" WHERE n > 6', from_="earliest", until="now")
    assert list(rows) == [{"n": 7}, {"n": 8}, {"n": 9}]
    assert rows.finished


def test_a_live_query_gives_dicts(client):
    with client.run_query("SELECT 2 * x AS y FROM t") as rows:
        client.publish("t", {"x": 4})
        assert next(rows) == {"y": 8}
    assert list(rows) == []
    with pytest.raises(plait.Refused, match="SELEKT"):
        client.run_query("SELEKT 1")


def test_named_queries(client):
    sql = "SELECT x FROM t WHERE x > 1"
    results = client.subscribe("big")
    client.create_query("big", sql, "big", lateness="10ms")
    client.publish("t", {"x": 2})
    assert results.next(PATIENCE).json() == {"x": 2}
    assert [query["name"] for query in client.list_queries()] == ["big"]
    assert client.explain_query("big")["steps"] and client.explain_statement(sql)["steps"]
    client.drop_query("big")
    wait_for(lambda: client.list_queries() == [])


def test_administrative_requests(client):
    client.request("topic set", {"pattern": "new/#", "delivery": "durable"})
    assert "new/#" in str(client.request("topic list"))
    assert "# TYPE" in client.request("metrics")
