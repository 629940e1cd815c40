"""The one tree of errors."""

import re
from typing import Any

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_MAX_MESSAGE_CHARACTERS = 20_000


def printable(text: str) -> str:
    """Spell out control characters, so that users' text cannot steer a terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def shorten(text: str, limit: int = _MAX_MESSAGE_CHARACTERS) -> str:
    """Cut from the middle: a traceback's two ends say the most."""
    keep = (limit - 7) // 2
    return text if len(text) <= limit else f"{text[:keep]}\n[...]\n{text[-keep:]}"


class TickgateError(Exception):
    """A failure with a cause (`kind`, `message`) and, during a replay, the batch it happened at."""

    kind = "error"
    exit_status = 2

    def __init__(self, message: str, kind: str | None = None) -> None:
        self.message = printable(shorten(message.rstrip()))
        super().__init__(self.message)
        self.kind = kind or self.kind
        self.date_id: int | None = None
        self.time_id: int | None = None
        self.batch: str | None = None  # the two above, under the task's own column names
        self.run: Any = None  # the failed `tickgate.Run`, if one had started

    def __str__(self) -> str:
        return f"at {self.batch}: {self.message}" if self.batch else self.message

    def to_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("kind", "message", "date_id", "time_id", "batch")}


class UsageError(TickgateError):
    """The arguments cannot be acted on."""

    kind = "usage"


class DataError(TickgateError):
    """A file cannot be used as it is."""

    kind = "data"


class UndefinedMetricError(DataError):
    """The metric has no value on these rows."""

    kind = "undefined_metric"


class OutputError(TickgateError):
    """A result could not be written."""

    kind = "output"


class PredictorError(TickgateError):
    """The predictor did not start, raised, died, was late or gave a wrong reply."""

    kind = "exception"
    exit_status = 1


class InvalidReplyError(PredictorError):
    """A reply broke the contract."""

    kind = "invalid_reply"


class LateError(PredictorError):
    """A time limit ran out."""

    kind = "timeout"


class LostError(PredictorError):
    """The predictor's process, or the connection to it, ended."""

    kind = "connection"


class InterruptError(TickgateError):
    """The user stopped the run."""

    kind = "interrupted"
    exit_status = 130
