"""The runtime of plait.aio. Everything happens on the event loop, and no wait takes anything, so
one that is cancelled loses nothing."""
import asyncio
import contextvars
import inspect
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from . import _native
from ._errors import Error
from ._records import ConnectionEvent
from ._runtime import Deadline, Handler, Runtime, T
from ._values import SECOND

# The messages or events that are handled before other tasks get their turn.
TURN = 256
# The SDK signals no room for publishing, so a publish that waits looks again after these seconds.
_FIRST_PAUSE, _LONGEST_PAUSE = 0.001, 0.02


def _wake(*waiters: "asyncio.Future[None]") -> None:
    for waiter in waiters:
        if not waiter.done():
            waiter.set_result(None)


class Loop(Runtime):
    def __init__(self, events: _native.Events, on_connection: Handler[ConnectionEvent] | None,
                 on_error: Handler[Error] | None) -> None:
        super().__init__(events, on_connection, on_error)
        self.streak = 0
        # For each topic, the publishes that wait, in order. The first is the one that tries.
        self.lines: dict[str, OrderedDict[asyncio.Future[None], None]] = {}
        self._bound: asyncio.AbstractEventLoop | None = None
        self._readers: dict[int, set[asyncio.Future[None]]] = {}
        self._calls: dict[_native.Call, set[asyncio.Future[None]]] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    @property
    def _loop(self) -> asyncio.AbstractEventLoop:
        """The running loop. A client may move on to another once its last has closed."""
        loop = asyncio.get_running_loop()
        if loop is not self._bound:
            if self._bound and not self._bound.is_closed():
                raise Error("this client belongs to another event loop")
            self._bound = loop
            self.start()
        return loop

    def start(self) -> None:
        contextvars.Context().run(self._loop.add_reader, self.events.fileno(), self._listen)

    def _listen(self) -> None:
        if not all(self.dispatch() for _ in range(TURN)) and self.closed and not self.watchers:
            self._loop.remove_reader(self.events.fileno())

    async def stop(self) -> None:
        while self.dispatch():
            await self.share()
        self._listen()

    async def _wait(self, waiter: "asyncio.Future[None]", deadline: Deadline | None) -> None:
        timer = deadline and self._loop.call_later(deadline.left() / SECOND, _wake, waiter)
        try:
            await waiter
        finally:
            if timer:
                timer.cancel()

    async def done(self, call: _native.Call, deadline: Deadline | None = None) -> bool:
        if call.wait(0):
            return True
        waiter = self._loop.create_future()
        waiters = self._calls.get(call)
        if waiters is None:
            waiters = self._calls[call] = set()
            self.watch(call, lambda: _wake(*self._calls.pop(call)))
        waiters.add(waiter)
        try:
            await self._wait(waiter, deadline)
        finally:
            waiters.discard(waiter)
        return call.wait(0)

    async def readable(self, descriptor: int, deadline: Deadline) -> None:
        loop = self._loop
        waiter = loop.create_future()
        waiters = self._readers.setdefault(descriptor, set())
        if not waiters:
            loop.add_reader(descriptor, lambda: _wake(*waiters))
        waiters.add(waiter)
        try:
            await self._wait(waiter, deadline)
        finally:
            waiters.remove(waiter)
            if not waiters:
                del self._readers[descriptor]
                loop.remove_reader(descriptor)

    async def pause(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def share(self) -> None:
        self.streak += 1
        if self.streak >= TURN:
            self.streak = 0
            await asyncio.sleep(0)

    async def offer(self, topic: str, attempt: Callable[[int], T], deadline: Deadline) -> T | bool:
        self.streak += 1
        if topic not in self.lines and self.streak < TURN and (taken := attempt(0)):
            return taken
        line = self.lines.setdefault(topic, OrderedDict())
        turn = self._loop.create_future()
        line[turn] = None
        try:
            if len(line) > 1:
                await self._wait(turn, deadline)
                if next(iter(line)) is not turn:
                    return False
            await self.share()
            pause = _FIRST_PAUSE
            while not (taken := attempt(0)) and (left := deadline.left()):
                await asyncio.sleep(min(pause, left / SECOND))
                pause = min(2 * pause, _LONGEST_PAUSE)
            return taken
        finally:
            del line[turn]
            if line:
                _wake(next(iter(line)))
            else:
                del self.lines[topic]

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = self._loop.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def notify(self, name: str, handler: Handler[T], value: T) -> None:
        async def finish(rest: Awaitable[object]) -> None:
            try:
                await rest
            except Exception as error:
                self.blame(name, error)

        try:
            if inspect.isawaitable(result := handler(value)):
                self.spawn(finish(result))
        except Exception as error:
            self.blame(name, error)
