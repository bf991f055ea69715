"""The runtime of the blocking client. Handlers run on daemon threads, so exit never waits."""
import inspect
import os
import select
import sys
import threading
import time
from collections.abc import Callable, Coroutine
from typing import Any, cast

from . import _native
from ._runtime import Deadline, Handler, Runtime, T, handling
from ._values import SECOND

# No wait is longer, so that Python gets to run its signal handlers.
_SLICE = SECOND // 10


def run(work: Coroutine[Any, Any, T]) -> T:
    try:
        work.send(None)
    except StopIteration as end:
        return cast(T, end.value)
    work.close()
    raise TypeError("a handler of plait.Client cannot await; use plait.aio")


def _poll(descriptor: int, milliseconds: float | None) -> None:
    poller = select.poll()
    poller.register(descriptor, select.POLLIN)
    poller.poll(milliseconds)


class Threads(Runtime):
    _dispatcher: threading.Thread | None = None

    def start(self) -> None:
        if self.closed:
            while self.dispatch():
                pass
        else:
            self._dispatcher = threading.Thread(target=self._listen, name="plait", daemon=True)
            self._dispatcher.start()

    def _listen(self) -> None:
        handling.set(self)
        while not self.closed:
            _poll(self.events.fileno(), None)
            while self.dispatch():
                pass
        # A Thread may keep its context, which would make a cycle.
        handling.set(None)

    async def stop(self) -> None:
        while self._dispatcher and self._dispatcher.is_alive() and handling.get() is None:
            self._dispatcher.join(_SLICE / SECOND)

    async def done(self, call: _native.Call, deadline: Deadline | None = None) -> bool:
        while not call.wait(min(deadline.left(), _SLICE) if deadline else _SLICE):
            if deadline and not deadline.left():
                return False
        return True

    async def readable(self, descriptor: int, deadline: Deadline) -> None:
        _poll(descriptor, min(deadline.left(), _SLICE) / 1e6)

    async def pause(self, seconds: float) -> None:
        time.sleep(seconds)

    async def share(self) -> None:
        """The interpreter switches threads by itself."""

    async def offer(self, topic: str, attempt: Callable[[int], T], deadline: Deadline) -> T:
        taken = attempt(0)
        while not taken and (left := deadline.left()):
            taken = attempt(min(left, _SLICE))
        return taken

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        threading.Thread(target=run, args=(work,), name="plait handler", daemon=True).start()

    def check(self, *handlers: object) -> None:
        super().check(*handlers)
        if any(inspect.iscoroutinefunction(handler) for handler in handlers):
            raise TypeError("a handler of plait.Client cannot be async; use plait.aio")

    def notify(self, name: str, handler: Handler[T], value: T) -> None:
        try:
            handler(value)
        except (Exception, SystemExit) as error:
            self.blame(name, error)


_attended = 0


def attend_worker_exit() -> None:
    """A worker of multiprocessing skips the interpreter's exit, but waits for its threads."""
    global _attended
    processes = sys.modules.get("multiprocessing")
    if processes and processes.parent_process() and _attended != os.getpid():
        _attended = os.getpid()
        threading.Thread(target=_close_last, name="plait exit", daemon=False).start()


def _close_last() -> None:
    threading.main_thread().join()
    while others := [thread for thread in threading.enumerate()
                     if thread.is_alive() and not thread.daemon
                     and thread not in (threading.current_thread(), threading.main_thread())]:
        others[0].join()
    _native.close_all()
