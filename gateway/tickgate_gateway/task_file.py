"""Reads a task from TOML."""

import difflib
import math
import sys
from dataclasses import fields
from pathlib import Path
from typing import Any

from tickgate_gateway.metrics.catalog import find_metric
from tickgate_protos.errors import DataError, UsageError
from tickgate_protos.task import Limits, Task

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

FORMAT_VERSION = 1
_TOP = {"format_version": int, "metric": str, "clip": list, "columns": dict, "limits": dict, "types": dict}
_COLUMNS = dict.fromkeys(("date", "time", "symbol", "weight", "target", "id", "scored"), str)
_LISTS = {"features": list, "labels": list}
_TYPES = ("Int8", "Int16", "Int32", "Int64", "Float32", "Float64", "Boolean", "String")
_KIND_NAMES = {
    int: "a whole number",
    float: "a number",
    str: "text in quotes",
    list: "a list",
    dict: "a table",
}


def read_task(path: Path) -> Task:
    try:
        return _task(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except (OSError, ValueError, UsageError) as error:
        raise DataError(f"{path} is not a usable task file: {error}") from None


def _task(document: dict[str, Any]) -> Task:
    _check_table(document, _TOP, "")
    if document.get("format_version", FORMAT_VERSION) > FORMAT_VERSION:
        raise ValueError("a later tickgate wrote it. Upgrade tickgate.")
    columns, limits, types = (document.get(name, {}) for name in ("columns", "limits", "types"))
    _check_table(columns, _COLUMNS | _LISTS, "columns.")
    _check_table(
        limits, {f.name: int if f.name.endswith("days") else float for f in fields(Limits)}, "limits."
    )
    if missing := [name for name in ("date", "time", "target", "features") if not columns.get(name)]:
        raise ValueError(f"[columns] needs {', '.join(missing)}.")
    if not all(isinstance(name, str) for key in _LISTS for name in columns.get(key, ())):
        raise ValueError("columns.features and columns.labels must list names in quotes.")
    if not all(0 < limit < math.inf for limit in limits.values()):
        raise ValueError("limits must be above 0. Leave one out for no limit.")
    clip = document.get("clip")
    if clip is not None and not (
        len(clip) == 2 and all(_is(end, float) for end in clip) and clip[0] < clip[1]
    ):
        raise ValueError(f"clip must be [low, high], not {clip}.")
    if "metric" not in document:
        raise ValueError('it needs a metric, such as metric = "mse", above [columns].')
    metric = find_metric(document["metric"]).name
    task = Task.from_dict(columns | {"clip": clip, "metric": metric, "limits": limits, "types": types})

    roles = [name.lower() for name in (*task.test_columns, *task.labels)]
    if len(set(roles)) < len(roles):
        raise ValueError(
            f"the column {max(roles, key=roles.count)!r} has two roles. A label as a feature would leak."
        )
    _check_table(types, dict.fromkeys(task.train_columns, str), "types.")
    if unknown := [name for name in types.values() if name not in _TYPES]:
        raise ValueError(f"{unknown[0]!r} is not a type. Choose from {', '.join(_TYPES)}.")
    return task


def _check_table(table: dict[str, Any], kinds: dict[str, Any], prefix: str) -> None:
    for key, value in table.items():
        if key not in kinds:
            close = difflib.get_close_matches(key.lower(), kinds, 1) or list(kinds)[:10]
            raise ValueError(f"{prefix}{key} is not a setting. Did you mean {' or '.join(close)}?")
        if not _is(value, kinds[key]):
            raise ValueError(f"{prefix}{key} must be {_KIND_NAMES[kinds[key]]}, not {value!r}.")


def _is(value: object, kind: type) -> bool:
    return type(value) is kind or (kind is float and type(value) is int)
