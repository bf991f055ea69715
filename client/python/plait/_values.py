"""Turns what users pass into what the extension takes."""
from __future__ import annotations

import json
import re
from collections.abc import Mapping
from datetime import datetime, timedelta, timezone
from typing import TypeAlias

from . import _native
from ._errors import BadInput

Duration: TypeAlias = str | float | timedelta
Start: TypeAlias = str | datetime | timedelta
Attributes: TypeAlias = Mapping[str, str | int | float | bool | None]

SECOND = 10**9
# A century, which can still be added to a clock's reading.
FOREVER = 100 * 365 * 86400 * SECOND

_to_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode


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
    """An age counts back from now, by this machine's clock."""
    if start == "now":
        start = timedelta()
    elif isinstance(start, str) and re.fullmatch(r"[\d.]+[a-z]{1,2}", start):
        start = timedelta(seconds=nanoseconds(start, "the age") / SECOND)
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
        return _to_json(payload)
    except (TypeError, ValueError) as error:
        raise BadInput(f"the payload is not bytes or text, and makes no JSON: {error}") from None


def pack(attributes: Attributes | None, retain: bool, content_type: str | None,
         response_topic: str | None, correlation_data: bytes | str | None,
         expiry: Duration | None, payload_is_utf8: bool, id: str | None) -> _native._Options:
    seconds = -1
    if expiry is not None:
        seconds = -(-nanoseconds(expiry, "expiry") // SECOND)
    if attributes is not None and not isinstance(attributes, Mapping):
        raise TypeError(f"attributes are a mapping, not {type(attributes).__name__}")
    return (tuple(attributes.items()) if attributes else (), retain, content_type, response_topic,
            correlation_data, seconds, payload_is_utf8, id)
