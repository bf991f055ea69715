"""A client, for either runtime. The public classes borrow these signatures and docstrings."""
from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping
from typing import Any, Generic, get_args

from . import _native
from ._errors import BadInput, ClientClosed, Error, Refused, Timeout
from ._message import BaseMessage, M
from ._receiver import Receiver
from ._records import BudgetNotice, ConnectionEvent, Gap, PublishResult, PublishStatus, Tls
from ._runtime import Deadline, Handler, Runtime, handling
from ._threads import attend_worker_exit
from ._values import SECOND, Attributes, Duration, Start, encode, moment, nanoseconds, pack

# With this many results that on_result has not had, a publish that wants one waits.
MAX_PENDING_RESULTS = 65536

_RESULTS = [PublishResult(status) for status in get_args(PublishStatus)]


def _result_of(call: _native.Call) -> PublishResult:
    try:
        return _RESULTS[call.number()]
    except Refused as error:
        return PublishResult("refused", str(error))


class Core(Generic[M]):
    message_class: type[M]
    runtime_class: type[Runtime]

    def __init__(self, brokers: str | Iterable[str] = "127.0.0.1:7400", *, name: str = "",
                 tls: Tls | bool = False, user: str | None = None, password: str | None = None,
                 connect_timeout: Duration | None = 5, wait_for_broker: bool = False,
                 close_timeout: Duration = 5, follow_handovers: bool = True,
                 reply_prefix: str = "_replies",
                 on_connection: Handler[ConnectionEvent] | None = None,
                 on_error: Handler[Error] | None = None) -> None:
        """Once connected, a client reconnects by itself and repeats what is unacknowledged.

        brokers: HOST:PORT, or several to try in order, as a list or with commas.
        name: for the broker's logs.
        tls: a Tls, or True to trust the system's authorities. Without it nothing is encrypted,
            not even `user` and `password`.
        connect_timeout: for the first connection. Zero connects behind the scenes. ConnectionError
            comes sooner if every address refuses, unless `wait_for_broker` is set.
        close_timeout: how long closing, and so exit, waits for acknowledgements.
        follow_handovers: move to another broker when this one is overloaded or drained.
        reply_prefix: replies to ask() come on a random topic below this.
        on_connection: gets a ConnectionEvent for each connection made and lost.
        on_error: gets the errors that no call can raise: a handler's exception, a gap with no
            handler, refusals, messages that closing could not flush. Without it they go to the
            logger "plait", and so by default to standard error.
        """
        addresses = tuple(map(str.strip, brokers.split(",")) if isinstance(brokers, str)
                          else brokers)
        if not all(isinstance(address, str) for address in addresses):
            raise TypeError('a broker\'s address is text, such as "127.0.0.1:7400"')
        if not isinstance(tls, Tls | bool | None):
            raise TypeError(f"tls is a plait.Tls or a bool, not {type(tls).__name__}")
        files = tls if isinstance(tls, Tls) else Tls()
        self._settings = (
            addresses, name, user or "", password or "", reply_prefix,
            nanoseconds(connect_timeout, "connect_timeout"), wait_for_broker, follow_handovers,
            bool(tls),
            tuple(os.fspath(file or "") for file in (files.ca, files.cert, files.key, files.crl)))
        self._handlers = on_connection, on_error
        self.close_timeout = nanoseconds(close_timeout, "close_timeout")
        self.process = os.getpid()
        self.served: set[Receiver[M]] = set()
        self._flushing: _native.Call | None = None
        self._renew()
        self.runtime.check(*self._handlers)

    def _renew(self) -> None:
        self.native = _native.make_client(self.close_timeout)
        self.runtime = self.runtime_class(self.native.events(), *self._handlers)
        self._connecting: _native.Call | None = None

    async def connect(self) -> None:
        """Raises BadInput, ConnectionError or AuthenticationError, and may then be tried again."""
        attend_worker_exit()
        native, runtime, call = self.native, self.runtime, self._connecting
        if call:
            await runtime.done(call)
            call.text()
            return
        try:
            call = self._connecting = native.connect(*self._settings)
            await runtime.done(call)
            call.text()
            runtime.start()
        except BaseException:
            native.close(0)
            self._renew()
            raise

    async def close(self, timeout: Duration | None = None) -> int:
        """Ends every subscription, flushes for at most `timeout` (else close_timeout), disconnects.

        Returns how many messages stayed unacknowledged, of which on_error is told too. A client
        that is dropped, or is still open at exit, closes in the same way.
        """
        patience = self.close_timeout if timeout is None else nanoseconds(timeout, "timeout")
        if self.process != os.getpid():
            return 0
        try:
            deadline = Deadline(patience / SECOND)
            for receiver in list(self.served):
                await receiver.stop_serving(deadline)
        finally:
            call = self.native.close(patience)
        await self.runtime.done(call)
        await self.runtime.stop()
        return call.number()

    async def _offer(self, topic: str, payload: object, options: _native._Options, tracked: bool,
                     deadline: Deadline) -> _native.Call | bool:
        data = encode(payload)
        taken = await self.runtime.offer(
            topic, lambda wait: self.native.publish(topic, data, options, tracked, wait), deadline)
        if not taken:
            raise Timeout(f"not published on {topic!r:.120}: there was no room in time")
        return taken

    async def publish(self, topic: str, payload: object = b"",
                      attributes: Attributes | None = None, *, retain: bool = False,
                      id: str | None = None, content_type: str | None = None,
                      response_topic: str | None = None,
                      correlation_data: bytes | str | None = None, expiry: Duration | None = None,
                      payload_is_utf8: bool = False, timeout: Duration | None = None,
                      on_result: Handler[PublishResult] | None = None) -> None:
        """Copies the message into the next batch, waiting only while its topic's window is full.

        payload: bytes go as they are, text as UTF-8, and anything else as JSON.
        attributes: typed values that filters see, beside a JSON payload's fields.
        retain: keep it for later subscribers. An empty payload deletes what was kept.
        id: of this user's messages on this topic with one id, only the first is published.
        content_type, response_topic, correlation_data, expiry, payload_is_utf8: as in MQTT 5.
        timeout: for room. After it comes Timeout, and nothing is published.
        on_result: gets its PublishResult. Without it a refusal goes to on_error and flush().
        """
        options = pack(attributes, retain, content_type, response_topic, correlation_data, expiry,
                       payload_is_utf8, id)
        deadline, runtime = Deadline(timeout), self.runtime
        if on_result is None:
            await self._offer(topic, payload, options, False, deadline)
            return
        runtime.check(on_result)
        while len(runtime.watchers) >= MAX_PENDING_RESULTS and handling.get() is not runtime:
            if not deadline.left():
                raise Timeout(f"not published: {MAX_PENDING_RESULTS} results are pending")
            await runtime.pause(0.002)
        call = await self._offer(topic, payload, options, True, deadline)
        assert isinstance(call, _native.Call)
        handler, tracked = on_result, call
        runtime.watch(call, lambda: runtime.notify("on_result", handler, _result_of(tracked)))

    async def publish_confirmed(self, topic: str, payload: object = b"",
                                attributes: Attributes | None = None, *, retain: bool = False,
                                id: str | None = None, content_type: str | None = None,
                                response_topic: str | None = None,
                                correlation_data: bytes | str | None = None,
                                expiry: Duration | None = None, payload_is_utf8: bool = False,
                                timeout: Duration | None = None) -> PublishResult:
        """As publish(), but waits for the result, which is "published" or "duplicate".

        Raises Refused. After Timeout or ClientClosed the message may still have arrived.
        """
        options = pack(attributes, retain, content_type, response_topic, correlation_data, expiry,
                       payload_is_utf8, id)
        deadline = Deadline(timeout)
        call = await self._offer(topic, payload, options, True, deadline)
        assert isinstance(call, _native.Call)
        if not await self.runtime.done(call, deadline):
            raise Timeout(f"the message on {topic!r:.120} is not acknowledged yet")
        result = _RESULTS[call.number()]
        if result.status == "unknown":
            raise ClientClosed("the client was closed before the message was acknowledged")
        return result

    async def flush(self, timeout: Duration | None = None) -> bool:
        """Whether a broker acknowledged, in time, all that was published before the call.

        Raises Refused, once, for the messages that were turned down since the last time.
        """
        deadline = Deadline(timeout)
        # A flush that was given up goes on, covers less than this one, and may bring a refusal.
        if self._flushing and not await self._await_flush(self._flushing, deadline):
            return False
        if self.native.flushed():
            return True
        self._flushing = self.native.flush()
        return await self._await_flush(self._flushing, deadline)

    async def _await_flush(self, call: _native.Call, deadline: Deadline) -> bool:
        if not await self.runtime.done(call, deadline):
            return False
        if self._flushing is call:
            self._flushing = None
        return bool(call.number())

    async def ask(self, topic: str, payload: object = b"", attributes: Attributes | None = None, *,
                  timeout: Duration | None = 10, id: str | None = None,
                  content_type: str | None = None, expiry: Duration | None = None,
                  payload_is_utf8: bool = False) -> M:
        """Publishes a request, and returns the first reply.

        Raises NoListener at once if no subscription wants it, and NoReply after `timeout`.
        """
        options = pack(attributes, False, content_type, None, None, expiry, payload_is_utf8, id)
        call = self.native.ask(topic, encode(payload), options, nanoseconds(timeout, "timeout"))
        await self.runtime.done(call)
        return call.reply(self.message_class)

    async def reply(self, request: BaseMessage, payload: object = b"",
                    attributes: Attributes | None = None, *, id: str | None = None,
                    content_type: str | None = None, expiry: Duration | None = None,
                    payload_is_utf8: bool = False, timeout: Duration | None = None) -> None:
        """Publishes the answer to a request. Raises BadInput if the message asks for none."""
        topic = request.response_topic
        if topic is None:
            raise BadInput(f"the message on {request.topic!r} has no response topic to reply on")
        options = pack(attributes, False, content_type, None, request.correlation_data, expiry,
                       payload_is_utf8, id)
        await self._offer(topic, payload, options, False, Deadline(timeout))

    async def subscribe(self, pattern: str, on_message: Handler[Any] | None = None, *,
                        where: str | None = None, budget: Duration | None = None,
                        group: str | None = None, from_: Start | None = None,
                        name: str | None = None, latest: bool = False, retained: bool = True,
                        manual_ack: bool = False, on_gap: Handler[Gap] | None = None,
                        on_budget: Handler[BudgetNotice] | None = None,
                        timeout: Duration | None = None) -> Receiver[M]:
        """Returns once it is confirmed. From then on no message is missed without a gap.

        Iterate over the result, which unsubscribes when it is dropped, or give `on_message`. That
        runs on a thread (in plait.aio, a task) of its own, until unsubscribe() or close().

        where: an SQL condition on attributes and JSON fields, checked at the publisher's broker.
        budget: the latency to ask for. `on_budget` hears when no path can meet it, and when one
            can again.
        group: its members share the messages. On a durable topic it is a work queue. An iterated
            job needs ack(). on_message acknowledges by returning, unless `manual_ack` is set, and
            refuses by raising.
        from_: where durable topics start: "earliest", a time, an age such as "10m", or a
            position().
        name: start at what was last acknowledged under this name. `from_` counts while it is new.
        latest: while behind, skip to each topic's newest message.
        retained: start with the retained messages.
        on_gap: gets each Gap, in order with the messages. Without it a gap goes to on_error.
        timeout: for the confirmation. After it comes Timeout.
        """
        self.runtime.check(on_message, on_gap, on_budget)
        asked = 0 if budget is None else nanoseconds(budget, "budget")
        if budget is not None and asked == 0:
            raise BadInput("a budget has to be from 1us to 1h")
        native = self.native.subscribe(self.message_class, pattern, where, asked, group, retained,
                                       moment(from_), name, latest)
        receiver = Receiver(self, native, pattern, name, on_gap, on_budget)
        await receiver.confirm(timeout)
        if on_message is not None:
            receiver.serve(on_message, manual_ack)
        return receiver

    async def forget_name(self, name: str) -> None:
        """Drops the position of a named subscription."""
        await self.request("name forget", {"name": name})

    async def run_query(self, sql: str, *, from_: Start | None = None, until: Start | None = None,
                        spread: bool = False, lateness: Duration = 1, idle: Duration = 5,
                        corrections: Duration = "1h", on_gap: Handler[Gap] | None = None,
                        timeout: Duration | None = None) -> Receiver[M]:
        """Runs a query for this client alone, and gives its rows as dicts. Raises Refused.

        from_: where durable topics start, as in subscribe().
        until: read only the durable messages from before this time, or "now", and then end.
        spread: with `until`, run on several brokers.
        lateness: how far an event may be behind the newest, and count in a first result.
        idle: after this much silence, event time runs on with the clock.
        corrections: how long a late row still corrects results, which then have a "revision".
        on_gap: told when results lack rows. Without it a gap goes to on_error.
        timeout: for its start. After it comes Timeout.
        """
        self.runtime.check(on_gap)
        native = self.native.run_query(
            self.message_class, sql, nanoseconds(lateness, "lateness"), nanoseconds(idle, "idle"),
            nanoseconds(corrections, "corrections"), moment(from_), moment(until), spread)
        receiver = Receiver(self, native, sql, None, on_gap, None)
        await receiver.confirm(timeout)
        return receiver

    async def create_query(self, name: str, sql: str, into: str, *, from_: Start | None = None,
                           on: str | None = None, lateness: Duration = 1, idle: Duration = 5,
                           corrections: Duration = "1h") -> None:
        """Starts a query that publishes on `into` until it is dropped. Repeating this is harmless.

        `on` names the broker that starts it. The rest is as in run_query().
        """
        call = self.native.create_query(
            name, sql, into, nanoseconds(lateness, "lateness"), nanoseconds(idle, "idle"),
            nanoseconds(corrections, "corrections"), moment(from_), on or "")
        await self.runtime.done(call)
        call.text()

    async def drop_query(self, name: str) -> None:
        """Ends a named query."""
        await self.request("query drop", {"name": name})

    async def list_queries(self) -> list[dict[str, Any]]:
        """The queries that this user may manage, with their states and figures."""
        return list(await self.request("query list"))

    async def explain_query(self, name: str) -> dict[str, Any]:
        """The plan of a named query, under "steps"."""
        return dict(await self.request("query explain", {"name": name}))

    async def explain_statement(self, sql: str) -> dict[str, Any]:
        """The plan that a statement would have, under "steps"."""
        return dict(await self.request("query explain", {"sql": sql}))

    async def request(self, command: str, arguments: Mapping[str, str | float | bool] | None = None,
                      *, timeout: Duration | None = 10) -> Any:
        """Runs an administrative command, such as "status". For request and reply, see ask().

        Returns its JSON's value, or for "metrics" text. Raises BadInput, Refused or
        ConnectionError. It is never repeated.
        """
        words = tuple(word if isinstance(word, str) else json.dumps(word)
                      for pair in dict(arguments or {}).items() for word in pair)
        call = self.native.request(command, words, nanoseconds(timeout, "timeout"))
        await self.runtime.done(call)
        return call.text() if command == "metrics" else json.loads(call.text())


class BaseClient:
    """The calls that never wait."""

    _core: Core[Any]

    @property
    def connection(self) -> ConnectionEvent:
        """The state of the connection now."""
        return ConnectionEvent(*self._core.native.connection())

    @property
    def unacknowledged(self) -> int:
        """The number of published messages that await their acknowledgement."""
        return self._core.native.unacknowledged()
