"""Numbers and tables as text."""

from collections.abc import Sequence
from typing import Any


def number(value: Any, signed: bool = False) -> str:
    if isinstance(value, list):
        return "[" + ", ".join(map(number, value)) + "]"
    if not isinstance(value, float):
        return "-" if value is None else str(value)
    return f"{value:{'+' if signed else ''}.6g}"


def interval(ends: Sequence[float] | None) -> str:
    return f"{ends[0]:.3g} to {ends[1]:.3g}" if ends else "-"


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


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("ch") else "s")


def table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)) for row in rows)
    return "\n".join(line.rstrip() for line in lines)


def as_flags(**options: object) -> list[str]:
    """Keyword arguments as the command line spells them."""
    return [f"--{key.replace('_', '-')}={value}" for key, value in options.items() if value is not None]
