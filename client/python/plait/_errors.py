"""What the SDK raises. The text of each is one line that names the cause."""
import builtins


class Error(Exception):
    """The base of all the others."""

    __module__ = "plait"


class BadInput(Error, ValueError):
    """An address, topic, pattern, filter, payload or argument is wrong, or over its limit."""

    __module__ = "plait"


class ConnectionError(Error, builtins.ConnectionError):
    """No broker could be reached, or none answered a request."""

    __module__ = "plait"


class AuthenticationError(ConnectionError):
    """Every broker refused the password or certificate, or could not prove who it is."""

    __module__ = "plait"


class Refused(Error):
    """The broker turned a subscription, a request or published messages down."""

    __module__ = "plait"


class NoListener(Refused):
    """No subscription anywhere wants a request."""

    __module__ = "plait"


class Timeout(Error, TimeoutError):
    """The time that the caller allowed has passed."""

    __module__ = "plait"


class NoReply(Timeout):
    """No reply came in time. The request may have been carried out."""

    __module__ = "plait"


class ClientClosed(Error):
    """The client is closed, has not connected, or was made before a fork."""

    __module__ = "plait"
