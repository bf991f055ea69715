"""The public classes of plait."""
from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any, Concatenate

from ._borrowing import P, R, like
from ._core import BaseClient, Core
from ._message import BaseMessage
from ._receiver import BaseSubscription, Receiver
from ._threads import Threads, run
from ._values import Attributes, Duration, encode, nanoseconds, pack


class Message(BaseMessage):
    """A received message. It keeps the batch that it came in, so store its payload instead.

    If it is a job of a work queue, the first ack() or refuse() settles it. Without either it is
    tried again after its topic's `ack_timeout`. For any other message these calls do nothing.
    """

    __slots__ = ()

    def ack(self) -> None:
        """The job is done."""
        self._ack()

    def refuse(self, reason: str = "") -> None:
        """The job is tried again later, or after its last try is a dead letter with `reason`."""
        self._give_back(reason)

    def extend(self, time: Duration = 0) -> None:
        """The job has that long from now, or by default its topic's `ack_timeout`."""
        self._extend(nanoseconds(time, "time"))


class _Core(Core[Message]):
    message_class = Message
    runtime_class = Threads


def _blocking(
    method: Callable[Concatenate[Any, P], Coroutine[Any, Any, R]]
) -> Callable[Concatenate[Any, P], R]:
    @wraps(method)
    def call(self: Any, /, *arguments: P.args, **options: P.kwargs) -> R:
        return run(method(self._core, *arguments, **options))
    return call


class Subscription(BaseSubscription[Message]):
    """An iterator of messages, and a context manager that unsubscribes."""

    def __iter__(self) -> "Subscription":
        return self

    def __next__(self) -> Message:
        if message := self._take() or run(self._receiver.next()):
            return message
        raise StopIteration

    @like(Receiver.next)
    def next(self, timeout: Duration | None = None) -> Message | None:
        return self._take() or run(self._receiver.next(timeout))

    @like(Receiver.acknowledge)
    def acknowledge(self, timeout: Duration | None = 10) -> None:
        run(self._receiver.acknowledge(timeout))

    @like(Receiver.unsubscribe)
    def unsubscribe(self) -> None:
        run(self._receiver.unsubscribe())

    def __enter__(self) -> "Subscription":
        return self

    def __exit__(self, *exception: object) -> None:
        self.unsubscribe()


class Rows(BaseSubscription[Message]):
    """An iterator of a query's rows, and a context manager that ends the query."""

    def __iter__(self) -> "Rows":
        return self

    def __next__(self) -> dict[str, Any]:
        if (row := self.next()) is None:
            raise StopIteration
        return row

    def next(self, timeout: Duration | None = None) -> dict[str, Any] | None:
        """The next row, or None if the time passes or the query ends first."""
        message = self._take() or run(self._receiver.next(timeout))
        return message.json() if message else None

    def close(self) -> None:
        """Ends the query."""
        run(self._receiver.unsubscribe())

    def __enter__(self) -> "Rows":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class Client(BaseClient):
    """A connection to Plait, and a context manager that closes it. Making one connects.

    Every method is safe from any thread, also inside a handler. on_connection, on_error and
    on_result run on one thread of the client's. A forked child has to make a client of its own.
    """

    _core: _Core

    @like(_Core.__init__)
    def __init__(self, *arguments: Any, **options: Any) -> None:
        self._core = _Core(*arguments, **options)
        run(self._core.connect())

    @like(_Core.publish)
    def publish(self, topic: str, payload: object = b"", attributes: Attributes | None = None,
                **options: Any) -> None:
        data = payload if type(payload) is bytes else encode(payload)
        packed = None if attributes is None else pack(attributes)
        if options or not self._core.native.publish(topic, data, packed):
            run(self._core.publish(topic, data, attributes, **options))

    @like(_Core.subscribe)
    def subscribe(self, *arguments: Any, **options: Any) -> Subscription:
        return Subscription(run(self._core.subscribe(*arguments, **options)))

    @like(_Core.ask)
    def ask(self, *arguments: Any, **options: Any) -> Message:
        return run(self._core.ask(*arguments, **options))

    @like(_Core.run_query)
    def run_query(self, *arguments: Any, **options: Any) -> Rows:
        return Rows(run(self._core.run_query(*arguments, **options)))

    publish_confirmed = _blocking(_Core.publish_confirmed)
    flush = _blocking(_Core.flush)
    reply = _blocking(_Core.reply)
    forget_name = _blocking(_Core.forget_name)
    create_query = _blocking(_Core.create_query)
    drop_query = _blocking(_Core.drop_query)
    list_queries = _blocking(_Core.list_queries)
    explain_query = _blocking(_Core.explain_query)
    explain_statement = _blocking(_Core.explain_statement)
    request = _blocking(_Core.request)
    close = _blocking(_Core.close)

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
