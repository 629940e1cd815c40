"""Reads a task from TOML."""

import difflib
import re
from dataclasses import fields
from pathlib import Path
from typing import Any

import msgspec

from tickgate_core.errors import DataError, UsageError
from tickgate_core.task import Limits, Task

FORMAT_VERSION = 3


class _Columns(msgspec.Struct):
    date: str
    target: str
    features: tuple[str, ...]
    time: str | None = None
    symbol: str | None = None
    weight: str | None = None
    rate: str | None = None
    known: str | None = None
    labels: tuple[str, ...] = ()
    id: str = Task.id
    scored: str = Task.scored


class _File(msgspec.Struct):
    metric: str
    columns: _Columns
    format_version: int | None = None
    clip: tuple[float, float] | None = None
    delay: int | str | dict[str, int | str] | None = None
    prepare: str | None = None
    limits: Limits = Limits()
    types: dict[str, str] = {}


def read_task(path: Path) -> Task:
    try:
        return _task(msgspec.toml.decode(path.read_text(encoding="utf-8-sig")), path.parent)
    except (OSError, ValueError, msgspec.MsgspecError, UsageError) as error:
        raise DataError(f"{path} is not a usable task file: {str(error).replace('$.', '')}") from error


def _task(document: dict[str, Any], folder: Path) -> Task:
    if isinstance(version := document.get("format_version"), int) and version > FORMAT_VERSION:
        raise ValueError("a later tickgate wrote it. Upgrade tickgate.")
    _require_known(document, _File.__struct_fields__, "")
    _require_known(document.get("columns"), _Columns.__struct_fields__, "columns.")
    _require_known(document.get("limits"), [limit.name for limit in fields(Limits)], "limits.")
    file = msgspec.convert(document, _File)
    task = Task(
        **msgspec.structs.asdict(file.columns),
        metric=str(folder / file.metric) if re.search(r"\.py:", file.metric) else file.metric,
        clip=file.clip,
        delay=file.delay,
        prepare=file.prepare and str(folder / file.prepare),
        limits=file.limits,
        types=file.types,
    )
    _require_known(file.types, [*task.train_columns, *task.date_types], "types.")
    return task


def _require_known(table: object, known: Any, prefix: str) -> None:
    for key in table if isinstance(table, dict) else ():
        if key not in known:
            close = difflib.get_close_matches(key.lower(), known, 1) or known[:10]
            raise ValueError(f"{prefix}{key} is not a setting. Did you mean {' or '.join(close)}?")
