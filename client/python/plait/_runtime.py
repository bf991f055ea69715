"""The difference between plait and plait.aio: how to wait, and where handlers run.

Each operation is written once, as a coroutine that waits through a Runtime. The blocking runtime's
waits never suspend, so such a coroutine runs to its end in one step.
"""
import abc
import itertools
import logging
import time
from collections.abc import Callable, Coroutine
from contextvars import ContextVar
from typing import Any, TypeVar

from . import _native
from ._errors import Error
from ._message import describe
from ._records import ConnectionEvent
from ._values import Duration, nanoseconds

T = TypeVar("T")
Handler = Callable[[T], object]

log = logging.getLogger("plait")
# Whose handler this thread or task runs. It waits for no other, which may be waiting for it.
handling: ContextVar[object] = ContextVar("handling", default=None)

_CLOSED = 0


class Deadline:
    def __init__(self, timeout: Duration | None) -> None:
        self._at = time.monotonic_ns() + nanoseconds(timeout, "timeout")

    def left(self) -> int:
        """In nanoseconds."""
        return max(self._at - time.monotonic_ns(), 0)


class Runtime(abc.ABC):
    """Waits for one client, and hands its events to the handlers."""

    def __init__(self, events: _native.Events, on_connection: Handler[ConnectionEvent] | None,
                 on_error: Handler[Error] | None) -> None:
        self.events = events
        self.closed = False
        self.watchers: dict[int, Callable[[], object]] = {}
        self._tokens = itertools.count(_CLOSED + 1)
        self._on_connection = on_connection
        self._on_error = on_error

    @abc.abstractmethod
    def start(self) -> None:
        """Sees to it that dispatch() is called when there are events."""

    @abc.abstractmethod
    async def stop(self) -> None:
        """The client has closed. Returns once its last events have been dispatched."""

    @abc.abstractmethod
    async def done(self, call: _native.Call, deadline: Deadline | None = None) -> bool:
        """Whether the call is done in time."""

    @abc.abstractmethod
    async def readable(self, descriptor: int, deadline: Deadline) -> None:
        """It may return early."""

    @abc.abstractmethod
    async def pause(self, seconds: float) -> None:
        """Sleeps."""

    @abc.abstractmethod
    async def share(self) -> None:
        """Called for each message, so that a steady stream keeps no other task from running."""

    @abc.abstractmethod
    async def offer(self, topic: str, attempt: Callable[[int], T], deadline: Deadline) -> T | bool:
        """Repeats a publish, which may wait for the nanoseconds it is given, until it is taken."""

    @abc.abstractmethod
    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        """Runs it beside the caller."""

    @abc.abstractmethod
    def notify(self, name: str, handler: Handler[T], value: T) -> None:
        """Calls a handler that nobody waits for, and reports its exception."""

    def check(self, *handlers: object) -> None:
        """Raises TypeError unless each is None, or something that this runtime can call."""
        for handler in handlers:
            if handler is not None and not callable(handler):
                raise TypeError(f"a handler has to be callable, not {type(handler).__name__}")

    def watch(self, call: _native.Call, watcher: Callable[[], object]) -> None:
        """dispatch() calls the watcher once the call is done."""
        token = next(self._tokens)
        self.watchers[token] = watcher
        call.watch(token)
        if self.closed:
            self.start()

    def dispatch(self) -> bool:
        """Hands over one event, if there is any."""
        event = self.events.take()
        if isinstance(event, tuple):
            if self._on_connection:
                self.notify("on_connection", self._on_connection, ConnectionEvent(*event))
        elif isinstance(event, Error):
            self.report(event)
        elif event == _CLOSED:
            self.closed = True
        elif event is not None:
            self.watchers.pop(event)()
        return event is not None

    def report(self, error: Error) -> None:
        if self._on_error:
            self.notify("on_error", self._on_error, error)
        else:
            _log(error)

    def blame(self, name: str, cause: BaseException) -> None:
        """Reports a handler's exception."""
        error = Error(f"{name} raised {describe(cause)}")
        error.__cause__ = cause
        if name == "on_error":
            _log(error)
        else:
            self.report(error)


def _log(error: Error) -> None:
    log.error("plait: %s", error, exc_info=error.__cause__)
