"""Turns what users pass into what the extension takes."""
from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime, timedelta, timezone
from typing import Any, TypeAlias

from . import _native
from ._errors import BadInput

Duration: TypeAlias = str | float | timedelta
Start: TypeAlias = str | datetime | timedelta
Attributes: TypeAlias = Mapping[str, str | int | float | bool | None]

SECOND = 10**9
# A century, which can still be added to a clock's reading.
FOREVER = 100 * 365 * 86400 * SECOND


def _json_encoder() -> Callable[[object, int], Iterable[str]]:
    """JSONEncoder builds its C encoder anew for each value, which is most of a small one's cost."""
    plain = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    internals: Any = json.encoder
    try:
        made: Callable[[object, int], Iterable[str]] = internals.c_make_encoder(
            None, plain.default, internals.encode_basestring, None, ":", ",", False, False, False)
        made([], 0)
    except (AttributeError, TypeError):
        return lambda value, _: plain.iterencode(value)
    return made


_json_parts = _json_encoder()


def nanoseconds(duration: Duration | None, name: str) -> int:
    if duration is None:
        return FOREVER
    if isinstance(duration, str):
        try:
            return min(_native.parse_duration(duration), FOREVER)
        except BadInput as error:
            raise BadInput(f"{name}: {error}") from None
    if isinstance(duration, timedelta):
        duration = duration.total_seconds()
    if isinstance(duration, bool) or not isinstance(duration, (int, float)):
        raise TypeError(f'{name} is text such as "50ms", seconds or a timedelta, '
                        f"not {type(duration).__name__}")
    if not duration >= 0:
        raise BadInput(f"{name} has to be zero or more, not {duration}")
    return round(min(duration * SECOND, FOREVER))


def moment(start: Start | None) -> str:
    """A timedelta is an age, by this machine's clock."""
    if isinstance(start, timedelta):
        start = datetime.now(timezone.utc) - start
    if isinstance(start, datetime):
        return start.astimezone(timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    if not isinstance(start, str | None):
        raise TypeError(f"a time is text, a datetime or a timedelta, not {type(start).__name__}")
    return start or ""


def encode(payload: object) -> bytes | str:
    if isinstance(payload, (bytes, str)):
        return payload
    if isinstance(payload, (bytearray, memoryview)):
        return bytes(payload)
    try:
        return "".join(_json_parts(payload, 0))
    except (TypeError, ValueError, RecursionError) as error:
        raise BadInput(f"the payload is not bytes or text, and makes no JSON: {error}") from None


def pack(attributes: Attributes | None, retain: bool = False, content_type: str | None = None,
         response_topic: str | None = None, correlation_data: bytes | str | None = None,
         expiry: Duration | None = None, payload_is_utf8: bool = False,
         id: str | None = None) -> _native._Options:
    seconds = -1
    if expiry is not None:
        seconds = -(-nanoseconds(expiry, "expiry") // SECOND)
    if attributes is not None and not isinstance(attributes, (dict, Mapping)):
        raise TypeError(f"attributes are a mapping, not {type(attributes).__name__}")
    return (tuple(attributes.items()) if attributes else (), retain, content_type, response_topic,
            correlation_data, seconds, payload_is_utf8, id)
