"""A subscription, for either runtime. Nothing is fetched ahead: a message stays with the SDK until
it is returned, so positions, groups and queues count only what the application has had."""
from __future__ import annotations

import inspect
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Generic, get_args

from . import _native
from ._errors import AuthenticationError, BadInput, Error, Timeout
from ._message import M, describe
from ._records import BudgetNotice, Gap, GapCause
from ._runtime import Deadline, Handler, T, handling, log
from ._values import SECOND, Duration

if TYPE_CHECKING:
    from ._core import Core

_CAUSES = dict(enumerate(get_args(GapCause)))


async def _call(handler: Handler[T], value: T) -> None:
    if inspect.isawaitable(result := handler(value)):
        await result


class Receiver(Generic[M]):
    def __init__(self, core: Core[M], native: _native.Subscription[M], title: str,
                 name: str | None, on_gap: Handler[Gap] | None,
                 on_budget: Handler[BudgetNotice] | None) -> None:
        self.native = native
        # The short cut of iterators. After None they call next().
        self.take: Callable[[], M | None] = native.take
        self.runtime = core.runtime
        self._core = core
        self._title = title
        self._name = name
        self._on_gap = on_gap
        self._on_budget = on_budget
        self._served = self._busy = self._stopping = False

    async def confirm(self, timeout: Duration | None) -> None:
        try:
            deadline = Deadline(timeout)
            call = self.native.confirm()
            if not await self.runtime.done(call, deadline):
                raise Timeout(f"subscription {self._title!r:.120}: not confirmed in time")
            call.text()
        except BaseException:
            self.native.unsubscribe()
            raise

    async def next(self, timeout: Duration | None = None) -> M | None:
        """The next message, or None if the time passes or the subscription ends first.

        Raises Refused if the broker has ended it, and whatever on_gap or on_budget raise.
        """
        if self._served:
            raise BadInput("a subscription with on_message cannot be read as well")
        deadline = Deadline(timeout)
        await self.runtime.share()
        while (message := self.native.take()) is None:
            if notice := self.native.take_notice():
                await self._tell(*notice)
            elif self.native.ended() or not deadline.left():
                break
            else:
                await self.runtime.readable(self.native.fileno(), deadline)
        return message

    async def _tell(self, is_gap: bool, kind: int, first: int, second: int, origin: str,
                    reason: str, summary: str) -> None:
        if is_gap and self._on_gap:
            await _call(self._on_gap, Gap(_CAUSES.get(kind, "other"), first, origin, reason,
                                          summary))
        elif is_gap:
            self.runtime.report(Error(f"subscription {self._title!r:.120}: {summary}"))
        elif self._on_budget:
            await _call(self._on_budget, BudgetNotice(origin, bool(kind), first / SECOND,
                                                      second / SECOND, summary))
        else:
            log.info("plait: subscription %.120r: %s", self._title, summary)

    async def acknowledge(self, timeout: Duration | None = 10) -> None:
        """Saves position() under the subscription's name, and returns once that is stored.

        It waits for a disk, so call it every so many messages. A job has ack() instead.
        """
        if not self._name:
            raise BadInput("only a subscription with a name can acknowledge")
        place = {"name": self._name, "position": self.native.position()}
        await self._core.request("name acknowledge", place, timeout=timeout)

    async def unsubscribe(self) -> None:
        """Ends it. What has not been handed over goes back to the group, if there is one.

        A running on_message gets up to close_timeout to finish.
        """
        if self._core.process != os.getpid():
            return
        self._stopping = True
        if handling.get() is self and self._busy:
            # _serve() does it, once the handler's job is settled.
            return
        try:
            await self.stop_serving(Deadline(self._core.close_timeout / SECOND))
        finally:
            self.native.unsubscribe()

    def serve(self, handler: Handler[M], manual_ack: bool) -> None:
        self._served = True
        self.take = lambda: None
        self._core.served.add(self)
        self.runtime.spawn(self._serve(handler, manual_ack))

    async def stop_serving(self, deadline: Deadline) -> None:
        self._stopping = True
        while self._busy and handling.get() is None and deadline.left():
            await self.runtime.pause(0.002)

    async def _serve(self, handler: Handler[M], manual_ack: bool) -> None:
        handling.set(self)
        try:
            while await self._serve_waiting(handler, manual_ack):
                await self.runtime.readable(self.native.fileno(), Deadline(None))
        except Error as error:
            self.runtime.report(error)
        finally:
            self._core.served.discard(self)
            self.native.unsubscribe()

    async def _serve_waiting(self, handler: Handler[M], manual_ack: bool) -> bool:
        """Handles the messages that are there. False at the end."""
        # Set before _stopping is read, as stop_serving() does the reverse.
        self._busy = True
        try:
            while not self._stopping:
                await self.runtime.share()
                if message := None if self._stopping else self.native.take():
                    await self._handle(handler, message, manual_ack)
                elif notice := self.native.take_notice():
                    try:
                        await self._tell(*notice)
                    except Exception as error:
                        self.runtime.blame("on_gap" if notice[0] else "on_budget", error)
                else:
                    return not self._stopping and not self.native.ended()
            return False
        except AuthenticationError:
            # The SDK has reported it, and goes on dialling.
            await self.runtime.pause(0.1)
            return True
        finally:
            self._busy = False

    async def _handle(self, handler: Handler[M], message: M, manual_ack: bool) -> None:
        try:
            await _call(handler, message)
        except Exception as error:
            message._give_back(describe(error))
            self.runtime.blame("on_message", error)
        else:
            if not manual_ack:
                message._ack()


class BaseSubscription(Generic[M]):
    """The calls that never wait."""

    def __init__(self, receiver: Receiver[M]) -> None:
        self._receiver = receiver
        self._take = receiver.take

    def position(self) -> str:
        """The place after the last message that has been handed over, as `from_` takes it."""
        return self._receiver.native.position()

    def fileno(self) -> int:
        """For other event loops: wait for it to be readable whenever next(0) gives None."""
        return self._receiver.native.fileno()

    @property
    def active(self) -> bool:
        """False once it is unsubscribed or refused, or its client is closed."""
        return self._receiver.native.active()

    @property
    def finished(self) -> bool:
        """Whether a query with `until` has handed over its last row."""
        return self._receiver.native.finished()

    @property
    def has_history(self) -> bool:
        """Whether its pattern reaches a durable topic."""
        return self._receiver.native.has_history()

    @property
    def durable(self) -> bool:
        """Whether all of its topics are durable."""
        return self._receiver.native.durable()

    @property
    def unreachable(self) -> list[str]:
        """The brokers that could not be told of it, as of the last confirmation."""
        return self._receiver.native.unreachable().splitlines()
