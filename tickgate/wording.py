"""Numbers and tables as text."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from tickgate_core.metrics.blocks import block_days, days_needed
from tickgate_core.task import Task


def number(value: Any, signed: bool = False) -> str:
    if isinstance(value, list):
        return "[" + ", ".join(map(number, value)) + "]"
    if not isinstance(value, float):
        return "-" if value is None else str(value)
    return f"{value:{'+' if signed else ''}.6g}"


def column(values: Sequence[float | None], signed: bool = False, digits: int = 4) -> list[str]:
    """Numbers that share their decimals: enough for `digits` of the smallest, but not many more of any."""
    style = _style(values, digits)
    return ["-" if value is None else f"{value:{'+' if signed else ''}{style}}" for value in values]


def intervals(pairs: Sequence[Sequence[float] | None]) -> list[str]:
    """Intervals that share their decimals: enough for two digits of the narrowest one's width."""
    style = _style([pair[1] - pair[0] for pair in pairs if pair], 2)
    return [f"{pair[0]:{style}} to {pair[1]:{style}}" if pair else "-" for pair in pairs]


def _style(values: Sequence[float | None], digits: int) -> str:
    sizes = [math.floor(math.log10(abs(value))) for value in values if value and math.isfinite(value)] or [0]
    decimals = max(0, digits - 1 - max(min(sizes), max(sizes) - 3))
    return f".{decimals}f" if decimals <= 10 and max(sizes) < 12 else ".3e"


def batch(task: Task, date: object, time: object) -> str:
    """A batch under the task's own column names. A timestamp gives a time of day and has no time column."""
    return f"{task.date} {date}" + (f", {task.time} {time}" if task.time else f" {time}" if time else "")


def interval(ends: Sequence[float] | None) -> str:
    return intervals([ends])[0]


def estimate(value: float, ends: Sequence[float] | None) -> str:
    """With the decimals of its interval, since more would claim too much."""
    return f"{value:{_style([ends[1] - ends[0]], 2)}}" if ends and ends[1] > ends[0] else number(value)


def doubt(ends: Sequence[float]) -> str:
    """The interval of a difference, and whether it holds 0."""
    return f"95% interval {interval(ends)}" + (", within noise" if ends[0] <= 0 <= ends[1] else "")


def resampling(days: int, overlap: int) -> str:
    """How an interval was made, or why there is none."""
    if days < days_needed(overlap):
        why = f", since a label takes {overlap} days to be known" if overlap > 1 else ""
        return f"An interval needs {days_needed(overlap)} scored days{why}."
    if overlap > 1:
        blocks = f"in blocks of {block_days(days, overlap)}"
        return f"Intervals resample the {days:,} scored days {blocks}, since labels may overlap."
    return f"Intervals resample the {days:,} scored days whole."


def duration(seconds: float) -> str:
    for limit, scale, unit in (
        (0.9995e-3, 1e-6, "µs"),
        (0.9995, 1e-3, "ms"),
        (120, 1, "s"),
        (7200, 60, "min"),
    ):
        if abs(seconds) < limit:
            return f"{seconds / scale:.3g} {unit}"
    return f"{seconds / 3600:.3g} h"


def size(count: float) -> str:
    return f"{count / 1e9:.3g} GB" if abs(count) >= 0.9995e9 else f"{count / 1e6:.3g} MB"


def table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)) for row in rows)
    return "\n".join(line.rstrip() for line in lines)


def settings(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in values.items())
