"""The Plait SDK, blocking. plait.aio has the same for asyncio.

    with plait.Client("127.0.0.1:7400") as client:
        low = client.subscribe("flights/#", where="altitude < 3000")
        client.publish("flights/uk", {"altitude": 2900})
        for message in low:
            print(message.topic, message.json())

A duration is text such as "50ms", a number of seconds or a timedelta. A timeout of None never
passes. Ctrl-C interrupts every wait.
"""
from . import _native
from ._blocking import Client, Message, Rows, Subscription
from ._errors import (AuthenticationError, BadInput, ClientClosed, ConnectionError, Error,
                      NoListener, NoReply, Refused, Timeout)
from ._records import BudgetNotice, ConnectionEvent, Gap, PublishResult, Tls
from ._values import Attributes, Duration, Start

__version__: str = _native.version
__all__ = [
    "Attributes", "AuthenticationError", "BadInput", "BudgetNotice", "Client", "ClientClosed",
    "ConnectionError", "ConnectionEvent", "Duration", "Error", "Gap", "Message", "NoListener",
    "NoReply", "PublishResult", "Refused", "Rows", "Start", "Subscription", "Timeout", "Tls",
]
