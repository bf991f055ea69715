"""What is particular to plait.aio: cancelling, sharing the loop, and handlers that await."""
import asyncio
import contextlib
import functools

import pytest

import plait
import plait.aio
from brokers import PATIENCE


def on_loop(test):
    @functools.wraps(test)
    def run(**fixtures):
        asyncio.run(asyncio.wait_for(test(**fixtures), PATIENCE))
    return run


async def cancelled(work):
    """Cancels it once it waits, which shows too that it leaves the loop running."""
    task = asyncio.ensure_future(work)
    await asyncio.sleep(0.02)
    assert task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


@on_loop
async def test_messages_queries_and_positions(broker):
    async with plait.aio.Client(broker.address) as client:
        low = await client.subscribe("kept/#", where="n < 2", budget=0.05, name="reader")
        results = await asyncio.gather(*(
            client.publish_confirmed("kept/t", {"n": number}) for number in (2, 1, 0)))
        assert {result.status for result in results} == {"published"}
        assert (await anext(low)).json() == {"n": 1}
        await low.acknowledge()
        async with await client.subscribe("kept/#", name="reader") as again:
            assert (await again.next()).json() == {"n": 0}
        rows = await client.run_query('SELECT n FROM "kept/t"', from_="earliest", until="now")
        assert [row["n"] async for row in rows] == [2, 1, 0]
    assert [message async for message in low] == []
    assert await client.flush()


@on_loop
async def test_connecting(refusing, silent):
    client = plait.aio.Client(refusing)
    with pytest.raises(plait.ClientClosed, match="not connected"):
        await client.publish("t")
    for _ in range(2):
        with pytest.raises(plait.ConnectionError, match="refused"):
            await client
    await cancelled(plait.aio.Client(silent).connect())


@on_loop
async def test_cancelled_reads_lose_nothing(broker):
    async with plait.aio.Client(broker.address) as client:
        messages, seen = await client.subscribe("t"), []

        async def read():
            async for message in messages:
                seen.append(message.json())

        for number in range(3000):
            readers = [asyncio.create_task(read()) for _ in range(2)]
            await client.publish("t", number)
            for _ in range(number % 4):
                await asyncio.sleep(0)
            for reader in readers:
                reader.cancel()
        while len(seen) < 3000:
            with contextlib.suppress(asyncio.TimeoutError):
                seen.append((await asyncio.wait_for(messages.next(), 0.001)).json())
        assert seen == list(range(3000))


@on_loop
async def test_every_wait_can_be_cancelled(broker):
    async with plait.aio.Client(broker.address) as client:
        messages = await client.subscribe("t", name="reader")
        with broker.paused():
            await client.publish("t", bytes(2 << 20))
            await asyncio.gather(*map(cancelled, [
                client.publish("t", "cancelled"), client.publish("t", "behind it"), client.flush(),
                client.subscribe("u"), client.ask("u"), client.request("status"), messages.next(),
                messages.acknowledge(), client.run_query("SELECT x FROM t")]))
            with pytest.raises(plait.Timeout):
                await client.publish("t", "late", timeout=0.01)
            waiting = asyncio.gather(*(client.publish("t", number) for number in range(1000)))
            await asyncio.sleep(0)
        await waiting
        assert len((await messages.next()).payload) == 2 << 20
        assert [(await messages.next()).json() for _ in range(1000)] == list(range(1000))


@on_loop
async def test_a_steady_stream_lets_other_tasks_run(broker):
    async with plait.aio.Client(broker.address) as client:
        messages = await client.subscribe("t")

        async def turns_during(work):
            task, turns = asyncio.create_task(work), 0
            while not task.done():
                turns += 1
                await asyncio.sleep(0)
            return turns

        async def send():
            for _ in range(5000):
                await client.publish("t")

        async def read():
            for _ in range(5000):
                await anext(messages)

        assert await turns_during(send()) > 10
        assert await client.flush()
        assert await turns_during(read()) > 10


@on_loop
async def test_handlers_may_await(broker):
    events, errors = asyncio.Queue(), asyncio.Queue()
    async with plait.aio.Client(broker.address, on_connection=events.put,
                                on_error=errors.put_nowait) as client:
        async def invert(request):
            await client.reply(request, 1 / request.json())

        await client.subscribe("invert", invert)
        assert (await events.get()).connected
        replies = await asyncio.gather(*(client.ask("invert", n) for n in range(1, 2000)))
        assert [reply.json() for reply in replies] == [1 / n for n in range(1, 2000)]
        await client.publish("invert", 0)
        assert isinstance((await errors.get()).__cause__, ZeroDivisionError)
    with pytest.raises(TypeError, match="plait.aio"):
        plait.Client(broker.address, on_error=invert)
