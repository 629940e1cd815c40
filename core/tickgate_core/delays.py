"""How a task says when its labels are known. Only the gateway's clock works out what that means for a row."""

import datetime
import re

from tickgate_core.errors import UsageError

# A count of days, a duration such as "15m", or `BY_COLUMN`.
Delay = int | str
BY_COLUMN = "known"

_SECOND = 10**9
_UNITS = {"ns": 1, "us": 10**3, "ms": 10**6, "s": _SECOND, "m": 60 * _SECOND, "min": 60 * _SECOND}
_UNITS |= {"h": 3600 * _SECOND, "d": 86_400 * _SECOND, "w": 7 * 86_400 * _SECOND}
_PART = re.compile(r"(\d+) ?([a-z]+) ?")
_MOST_DAYS = 10**9
_LONGEST = 100 * 365 * _UNITS["d"]


def checked_delay(given: object) -> Delay:
    if isinstance(given, datetime.timedelta):
        given = as_duration(given // datetime.timedelta(microseconds=1) * 1000)
    if type(given) is int and 1 <= given <= _MOST_DAYS:
        return given
    if isinstance(given, str) and 0 < nanoseconds(given) <= _LONGEST:
        return given
    raise UsageError(
        'delay must be a whole number of days, at least 1, or a duration such as "90s", "15m" or "1h30m", '
        f"not {given!r}."
    )


def nanoseconds(duration: str) -> int:
    """0 if the text is no duration."""
    parts = _PART.findall(duration)
    if _PART.sub("", duration) or any(unit not in _UNITS for _, unit in parts):
        return 0
    return sum(int(count) * _UNITS[unit] for count, unit in parts)


def as_duration(nanoseconds: int) -> str:
    unit = next(unit for unit in ("h", "m", "s", "ms", "us", "ns") if not nanoseconds % _UNITS[unit])
    return f"{nanoseconds // _UNITS[unit]}{unit}"
