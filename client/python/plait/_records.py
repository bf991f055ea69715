"""The plain values that a client takes and reports."""
import os
from dataclasses import dataclass, field
from typing import Literal

GapCause = Literal["other", "slow_consumer", "origin_overflow", "expired", "origin_lost",
                   "publisher_moved", "session_lost", "retention", "unreachable", "query_loss"]
PublishStatus = Literal["published", "duplicate", "refused", "unknown"]


@dataclass(frozen=True)
class Tls:
    """The names of PEM files. The broker's certificate has to list the host that is dialled.

    ca: the authorities to trust. Without it the system's count.
    cert, key: this client's certificate, and its key unless that is in the same file.
    crl: revocation lists, among them that of the broker's issuer.
    """

    ca: str | os.PathLike[str] | None = None
    cert: str | os.PathLike[str] | None = None
    key: str | os.PathLike[str] | None = None
    crl: str | os.PathLike[str] | None = None


@dataclass(frozen=True)
class ConnectionEvent:
    """A connection that was made or lost.

    address, broker: HOST:PORT, and the name of the broker there.
    resumed: the broker kept the session, so nothing was lost or doubled.
    reason: why it is not connected.
    handed_over: the last broker passed the client on to this one, with no break between.
    """

    connected: bool
    address: str
    broker: str
    resumed: bool
    reason: str
    handed_over: bool


@dataclass(frozen=True)
class Gap:
    """Messages are, or may be, missing at this place in a subscription. str() says so in a line.

    count: at most this many, or 0 if the number is unknown.
    origin: the broker whose messages they were, if it was only one.
    reason: the cause in words.
    """

    cause: GapCause
    count: int
    origin: str
    reason: str
    summary: str = field(repr=False)

    def __str__(self) -> str:
        return self.summary


@dataclass(frozen=True)
class BudgetNotice:
    """No path from `origin` meets the budget, or one does again. The times are in seconds."""

    origin: str
    met: bool
    budget: float
    fastest: float
    summary: str = field(repr=False)

    def __str__(self) -> str:
        return self.summary


@dataclass(frozen=True)
class PublishResult:
    """What has become of one message. Its status is one of:

    "published": a broker has taken it, and stored it if its topic is durable.
    "duplicate": a message with its id was published before, and this one is left out.
    "refused": for the `reason` given.
    "unknown": the client was closed first. It may or may not have arrived.
    """

    status: PublishStatus
    reason: str = ""
