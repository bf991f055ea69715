"""What the messages of plait and plait.aio have in common."""
import json
from datetime import datetime, timedelta, timezone
from typing import Any, TypeVar

from . import _native
from ._errors import BadInput

M = TypeVar("M", bound="BaseMessage")

_EPOCH = datetime.fromtimestamp(0, timezone.utc)


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}" if str(error) else type(error).__name__


class BaseMessage(_native.Message):
    __slots__ = ()

    @property
    def text(self) -> str:
        """The payload as UTF-8. Raises BadInput if it is something else."""
        try:
            return self.payload.decode()
        except UnicodeError as error:
            raise BadInput(f"the payload on {self.topic!r} is not UTF-8: {error}") from None

    def json(self) -> Any:
        """The payload's value. Raises BadInput if it is not JSON."""
        try:
            return json.loads(self.payload.decode())
        except ValueError as error:
            raise BadInput(f"the payload on {self.topic!r} is not JSON: {error}") from None

    @property
    def origin(self) -> str:
        """The name of the broker that it was published at."""
        return next(iter(self.path), "")

    @property
    def time(self) -> datetime:
        """When its origin took it, by the origin's clock."""
        return _EPOCH + timedelta(microseconds=self.time_ns // 1000)

    def __enter__(self: M) -> M:
        """`with job:` acknowledges it at the end, or refuses it and lets the exception go on."""
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is None:
            self._ack()
        else:
            self._give_back(describe(error))

    def _give_back(self, reason: str) -> None:
        # No reason, whatever it holds, may keep a job from being refused.
        self._refuse(str(reason).replace("\0", " ").encode(errors="replace").decode())

    def __repr__(self) -> str:
        payload = self.payload
        more = "..." if len(payload) > 60 else ""
        return f"<Message {self.topic!r} {payload[:60]!r}{more}>"
