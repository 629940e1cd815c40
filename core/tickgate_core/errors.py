"""The one tree of errors, and the pieces that their messages are made of."""

import datetime
import os
import re
from enum import Enum
from typing import Any

import msgspec

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_MAX_MESSAGE_CHARACTERS = 20_000
# The command line sets this variable, and the processes that it starts inherit it.
FLAGS_VARIABLE = "TICKGATE_SPELL_FLAGS"


def option(name: str, value: object = "") -> str:
    """An option as the user would write it: `days='8:'` in Python, and --days 8: on the command line.

    Messages are spelled as they are made, so that nothing has to search them, and the user's text in them.
    """
    if FLAGS_VARIABLE not in os.environ:
        is_bare = not isinstance(value, str) or value.isupper() or not value
        return f"`{name}={value if is_bare else repr(value)}`"
    flag = "set" if name == "settings" else name.replace("_", "-")
    if isinstance(value, bool):
        return f"--{flag}" if value else f"--no-{flag}"
    return f"--{flag} {value}".rstrip()


def printable(text: str) -> str:
    """Spell out control characters, so that users' text cannot steer a terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def shorten(text: str, limit: int = _MAX_MESSAGE_CHARACTERS) -> str:
    """Cut from the middle: a traceback's two ends say the most."""
    keep = (limit - 7) // 2
    return text if len(text) <= limit else f"{text[:keep]}\n[...]\n{text[-keep:]}"


def listed(names: Any, most: int = 5, separator: str = ", ") -> str:
    """The first few of a sequence, and how many more there are."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return separator.join(map(str, names[:most])) + more


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("ch") else "s")


class ErrorKind(str, Enum):
    """Why a run failed. Each equals its value, as in `error.kind == "timeout"`."""

    ERROR = "error"
    USAGE = "usage"
    DATA = "data"
    UNDEFINED_METRIC = "undefined_metric"
    LOOK_AHEAD = "look_ahead"
    REFUSED = "refused"
    OUTPUT = "output"
    EXCEPTION = "exception"
    INVALID_REPLY = "invalid_reply"
    TIMEOUT = "timeout"
    STARTUP_TIMEOUT = "startup_timeout"
    TOTAL_TIMEOUT = "total_timeout"
    CRASH = "crash"
    EXIT = "exit"
    OUT_OF_MEMORY = "out_of_memory"
    STARTUP = "startup"
    CONNECTION = "connection"
    MISSING_ENDPOINT = "missing_endpoint"
    REJECTED = "rejected"
    SHARED_FILES = "shared_files"
    CONSTANT_FALLBACK = "constant_fallback"
    INTERRUPTED = "interrupted"
    UNFINISHED = "unfinished"

    def __str__(self) -> str:
        return str(self.value)


class ErrorRecord(msgspec.Struct, frozen=True):
    """A failure as a run folder keeps it."""

    kind: ErrorKind
    message: str
    date_id: int | datetime.date | None = None
    time_id: int | str | None = None
    batch: str | None = None

    def __str__(self) -> str:
        return f"at {self.batch}: {self.message}" if self.batch else self.message


class Raised(msgspec.Struct, frozen=True):
    """The exception behind a predictor's failure. Hints go by this, and never by the message."""

    type: str
    subject: str = ""  # the file or the module that it names, if any

    @classmethod
    def of(cls, error: BaseException) -> "Raised":
        subject = error.name if isinstance(error, ImportError) else getattr(error, "filename", None)
        return cls(type(error).__name__, printable(str(subject or "")))


class BaseTickgateError(BaseException):
    """A cause (`kind`, `message`) and, during a replay, the batch at which it struck."""

    kind = ErrorKind.ERROR
    exit_status = 2

    def __init__(self, message: str, kind: ErrorKind | None = None, raised: Raised | None = None) -> None:
        self.cause = shorten(message.rstrip())
        super().__init__(printable(self.cause))
        self.raised = raised
        self.hints: dict[str, str] = {}  # advice by its kind, so that a caller can replace one piece
        self.kind = kind or self.kind
        self.date_id: int | datetime.date | None = None
        self.time_id: int | str | None = None
        self.batch: str | None = None  # the two above, under the task's own column names
        self.date_seen: str | None = None  # the day as `predict` saw it, if it was renumbered
        self.frames: dict[str, Any] = {}  # the batch itself, and its day's lags
        self.run: Any = None  # the failed `tickgate.Run`, if one had started

    @property
    def message(self) -> str:
        return printable("\n".join(filter(None, [self.cause, *self.hints.values()])))

    def __str__(self) -> str:
        return str(self.record())

    def record(self) -> ErrorRecord:
        return ErrorRecord(self.kind, self.message, self.date_id, self.time_id, self.batch)


class InterruptError(BaseTickgateError, KeyboardInterrupt):
    """The user stopped the run. It is no `Exception`, so a loop that catches those still ends."""

    kind = ErrorKind.INTERRUPTED
    exit_status = 130


class TickgateError(BaseTickgateError, Exception):
    """Any failure."""


class UsageError(TickgateError):
    """The arguments cannot be acted on."""

    kind = ErrorKind.USAGE


class DataError(TickgateError):
    """A file cannot be used as it is."""

    kind = ErrorKind.DATA


class UndefinedMetricError(DataError):
    """The metric has no value on these rows."""

    kind = ErrorKind.UNDEFINED_METRIC


class OutputError(TickgateError):
    """A result could not be written."""

    kind = ErrorKind.OUTPUT


class PredictorError(TickgateError):
    """The predictor did not start, raised, died, was late or gave a wrong reply."""

    kind = ErrorKind.EXCEPTION
    exit_status = 1


class InvalidReplyError(PredictorError):
    """A reply broke the contract."""

    kind = ErrorKind.INVALID_REPLY


class LateError(PredictorError):
    """A time limit ran out."""

    kind = ErrorKind.TIMEOUT


class LostError(PredictorError):
    """The predictor's process, or the connection to it, ended."""

    kind = ErrorKind.CONNECTION


def require_at_least(least: int, **numbers: int) -> None:
    for name, number in numbers.items():
        if number < least:
            raise UsageError(f"{option(name)} must be at least {least}, not {number}.")
