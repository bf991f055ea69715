"""Groups, and work queues with both clients."""
import asyncio
import threading

import pytest

import plait
import plait.aio
from brokers import PATIENCE, take, wait_for


@pytest.fixture
def broker(start):
    return start("data_dir = 'store'\n[[topic]]\npattern = 'jobs/#'\ndelivery = 'durable'\n"
                 "max_deliveries = 2\n")


def join(client, *handler, **options):
    return client.subscribe("jobs/#", *handler, group="workers", **options)


def rest_of_queue(client):
    """The jobs that are left, as far as they come before a new one."""
    with join(client) as jobs:
        client.publish("jobs/t", "end")
        return list(iter(lambda: take(jobs, 1)[0], "end"))


def test_a_member_that_leaves_returns_what_it_has_not_had(broker, client):
    first = client.subscribe("plain", group="g")
    for number in range(100):
        client.publish("plain", number)
    assert take(first, 1) == ["0"] and client.flush()
    with plait.Client(broker.address) as other:
        second = other.subscribe("plain", group="g")
        first.unsubscribe()
        assert sorted(map(int, take(second, 99))) == list(range(1, 100))


def test_only_ack_acknowledges_an_iterated_job(broker, client):
    join(client).unsubscribe()
    for text in "abc":
        client.publish("jobs/t", text)
    with plait.Client(broker.address) as worker, join(worker) as jobs:
        a, b, c = (jobs.next(PATIENCE) for _ in range(3))
        assert (a.text, a.tries) == ("a", 1)
        a.ack()
        b.extend("1m")
        c.ack()
    with join(client) as jobs, jobs.next(PATIENCE) as again:
        assert again.text == "b"
    assert rest_of_queue(client) == []


def test_a_job_can_be_settled_after_its_subscription_and_client_are_dropped(broker, client):
    join(client).unsubscribe()
    client.publish("jobs/t", "a")
    job = next(join(plait.Client(broker.address)))
    job.ack()
    assert rest_of_queue(client) == []


def test_with_refuses_on_an_exception_until_the_job_is_dead(client):
    dead, jobs = client.subscribe("$dead/#"), join(client)
    client.publish("jobs/t", "poison")
    for expected in 1, 2:
        with pytest.raises(ValueError), jobs.next(PATIENCE) as job:
            assert job.tries == expected
            raise ValueError("indigestible \0 \udc80")
    letter = dead.next(PATIENCE)
    assert (letter.topic, letter.text) == ("$dead/workers/jobs/t", "poison")
    assert "ValueError: indigestible" in str(letter.attributes)


def test_extending_keeps_a_job_and_silence_loses_it(client):
    client.request("topic set", {"pattern": "jobs/quick", "delivery": "durable",
                                 "ack_timeout": "500ms"})
    jobs = join(client)
    client.publish("jobs/quick", "extended")
    extended = jobs.next(PATIENCE)
    extended.extend("1h")
    client.publish("jobs/quick", "forgotten")
    assert take(jobs, 2) == ["forgotten", "forgotten"]


def test_a_handler_settles_its_jobs_and_closing_waits_for_it(broker, client, errors):
    tries, release = [], threading.Event()

    def work(job):
        tries.append(job.tries)
        if job.tries == 1:
            raise OSError("once")
        release.wait(PATIENCE)

    with plait.Client(broker.address, on_error=errors.append) as worker:
        join(worker, work)
        client.publish("jobs/t", "a")
        wait_for(lambda: tries == [1, 2])
        threading.Timer(0.05, release.set).start()
    assert "OSError: once" in str(errors.pop())
    assert rest_of_queue(client) == []
    assert client.subscribe("$dead/#", from_="earliest").next(0.1) is None


def test_asyncio_jobs(broker, client):
    async def main():
        seen = []
        async with plait.aio.Client(broker.address) as worker:
            jobs = await worker.subscribe("jobs/#", group="workers")
            await worker.publish("jobs/t", "a")
            await worker.publish("jobs/t", "b")
            async for job in jobs:
                seen.append((job.text, job.tries))
                await job.extend(10)
                if len(seen) == 1:
                    await job.refuse("later")
                elif len(seen) == 2:
                    await job.ack()
                else:
                    async with job:
                        return seen

    assert sorted(asyncio.run(main())) == [("a", 1), ("a", 2), ("b", 1)]
    assert rest_of_queue(client) == []
