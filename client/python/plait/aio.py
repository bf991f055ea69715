"""The Plait SDK for asyncio. It has the calls of plait, awaited, and shares its errors and records.

    async with plait.aio.Client("127.0.0.1:7400") as client:
        async for job in await client.subscribe("jobs/#", group="workers"):
            await job.ack()

No call blocks the loop. Cancelling a wait for a message takes none, and a publish() that is
cancelled has published nothing. Handlers run on the loop, and may be coroutine functions.
"""
from collections.abc import Callable, Coroutine, Generator
from functools import wraps
from typing import Any, Concatenate, cast

from ._borrowing import P, R, like
from ._core import BaseClient, Core
from ._loop import TURN, Loop
from ._message import BaseMessage
from ._receiver import BaseSubscription, Receiver
from ._values import Attributes, Duration, encode, nanoseconds, pack

__all__ = ["Client", "Message", "Rows", "Subscription"]


class Message(BaseMessage):
    """As plait.Message. `async with job:` acknowledges it, or after an exception refuses it."""

    __slots__ = ()

    async def ack(self) -> None:
        """The job is done."""
        self._ack()

    async def refuse(self, reason: str = "") -> None:
        """The job is tried again later, or after its last try is a dead letter with `reason`."""
        self._give_back(reason)

    async def extend(self, time: Duration = 0) -> None:
        """The job has that long from now, or by default its topic's `ack_timeout`."""
        self._extend(nanoseconds(time, "time"))

    async def __aenter__(self) -> "Message":
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.__exit__(kind, error, traceback)


class _Core(Core[Message]):
    message_class = Message
    runtime_class = Loop
    runtime: Loop


def _awaited(
    method: Callable[Concatenate[Any, P], Coroutine[Any, Any, R]]
) -> Callable[Concatenate[Any, P], Coroutine[Any, Any, R]]:
    @wraps(method)
    async def call(self: Any, /, *arguments: P.args, **options: P.kwargs) -> R:
        return await method(self._core, *arguments, **options)
    return call


class Subscription(BaseSubscription[Message]):
    """An asynchronous iterator of messages, and a context manager that unsubscribes."""

    def __init__(self, receiver: Receiver[Message]) -> None:
        super().__init__(receiver)
        self._runtime = cast(Loop, receiver.runtime)

    def __aiter__(self) -> "Subscription":
        return self

    async def __anext__(self) -> Message:
        self._runtime.streak += 1
        if self._runtime.streak < TURN and (message := self._take()):
            return message
        if message := await self._receiver.next():
            return message
        raise StopAsyncIteration

    @like(Receiver.next)
    async def next(self, timeout: Duration | None = None) -> Message | None:
        return await self._receiver.next(timeout)

    @like(Receiver.acknowledge)
    async def acknowledge(self, timeout: Duration | None = 10) -> None:
        await self._receiver.acknowledge(timeout)

    @like(Receiver.unsubscribe)
    async def unsubscribe(self) -> None:
        await self._receiver.unsubscribe()

    async def __aenter__(self) -> "Subscription":
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.unsubscribe()


class Rows(BaseSubscription[Message]):
    """An asynchronous iterator of a query's rows, and a context manager that ends the query."""

    def __aiter__(self) -> "Rows":
        return self

    async def __anext__(self) -> dict[str, Any]:
        if (row := await self.next()) is None:
            raise StopAsyncIteration
        return row

    async def next(self, timeout: Duration | None = None) -> dict[str, Any] | None:
        """The next row, or None if the time passes or the query ends first."""
        message = await self._receiver.next(timeout)
        return message.json() if message else None

    async def close(self) -> None:
        """Ends the query."""
        await self._receiver.unsubscribe()

    async def __aenter__(self) -> "Rows":
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()


class Client(BaseClient):
    """A connection to Plait for one event loop.

    `async with` connects and closes it. `await Client(...)` or connect() only connects.
    """

    _core: _Core

    @like(_Core.__init__)
    def __init__(self, *arguments: Any, **options: Any) -> None:
        self._core = _Core(*arguments, **options)

    @like(_Core.publish)
    async def publish(self, topic: str, payload: object = b"", attributes: Attributes | None = None,
                      **options: Any) -> None:
        data = payload if type(payload) is bytes else encode(payload)
        packed = None if attributes is None else pack(attributes)
        core = self._core
        runtime = core.runtime
        runtime.streak += 1
        if (options or runtime.lines or runtime.streak >= TURN
                or not core.native.publish(topic, data, packed)):
            await core.publish(topic, data, attributes, **options)

    @like(_Core.subscribe)
    async def subscribe(self, *arguments: Any, **options: Any) -> Subscription:
        return Subscription(await self._core.subscribe(*arguments, **options))

    @like(_Core.ask)
    async def ask(self, *arguments: Any, **options: Any) -> Message:
        return await self._core.ask(*arguments, **options)

    @like(_Core.run_query)
    async def run_query(self, *arguments: Any, **options: Any) -> Rows:
        return Rows(await self._core.run_query(*arguments, **options))

    connect = _awaited(_Core.connect)
    publish_confirmed = _awaited(_Core.publish_confirmed)
    flush = _awaited(_Core.flush)
    reply = _awaited(_Core.reply)
    forget_name = _awaited(_Core.forget_name)
    create_query = _awaited(_Core.create_query)
    drop_query = _awaited(_Core.drop_query)
    list_queries = _awaited(_Core.list_queries)
    explain_query = _awaited(_Core.explain_query)
    explain_statement = _awaited(_Core.explain_statement)
    request = _awaited(_Core.request)
    close = _awaited(_Core.close)

    def __await__(self) -> Generator[Any, None, "Client"]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> "Client":
        await self.connect()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()
