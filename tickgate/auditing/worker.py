"""The process in which `prepare` runs. There, the raw data reaches it only as its argument."""

import gc
import pickle
import sys
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from tickgate.auditing.auditor import Auditor
from tickgate.auditing.calling import Prepare
from tickgate.auditing.exchange import ANSWER, ORDER, RAW, ROWS, Answer, Order
from tickgate.auditing.results import Audit, Finding
from tickgate_core import pickling
from tickgate_core.errors import TickgateError
from tickgate_core.task import Task
from tickgate_core.users_code import function_in_file
from tickgate_gateway import Table, data_files, in_order, open_raw
from tickgate_server import withhold

_BY_PATH = "it reads the raw data by its path, and so all of it. Use only its argument"
_HELD = "it holds a table with the raw data's columns, such as a global variable. Use only its argument."
_SMALL_ROWS = 100


def work(folder: str) -> None:
    scratch = Path(folder)
    try:
        answer = _answer(pickle.loads((scratch / ORDER).read_bytes()), scratch)
    except TickgateError as error:
        if _was_withheld(error):
            answer = Answer(Audit([Finding("reads_data", f"{_BY_PATH}.")]))
        else:
            answer = Answer(Audit([]), error.record())
    (scratch / ANSWER).write_bytes(msgspec.json.encode(answer))


def _answer(order: Order, scratch: Path) -> Answer:
    task = order.task
    table = open_raw(order.path or pl.read_ipc(scratch / RAW), task, scratch)
    raw = _all_rows(table, task)
    is_audited, ours = order.cuts != 0, _tables()
    if order.path and is_audited:
        withhold(dict.fromkeys(data_files(order.path), _BY_PATH), scratch)
    prepare = Prepare(_loaded(order.function), task)
    if not is_audited:
        rows, audit = prepare.settle(raw), Audit([])
    elif any(_is_like(held, raw, task.keys) for key, held in _tables().items() if key not in ours):
        return Answer(Audit([Finding("reads_data", _HELD)]))
    else:
        auditor = Auditor(prepare, task, raw, table, scratch)
        rows, audit = auditor.rows, auditor.audit(order.cuts, order.progress)
    if order.wants_rows and audit.passed:
        rows.rechunk().write_ipc(scratch / ROWS)
    return Answer(audit, None, table.offsets, table.notes)


def _all_rows(table: Table, task: Task) -> pl.DataFrame:
    """In order of time. Timestamps that a file spells in UTC get that zone."""
    raw = in_order(table.read(table.dates, table.columns), list(filter(table.has, task.batch_keys)))
    if {offset for _, offset in table.offsets} == {0}:
        table.offsets = []  # the zone now says it, and `prepare` may change that
        return raw.with_columns(pl.col(task.date).dt.replace_time_zone("UTC"))
    if table.offsets:
        table.notes.append(f"prepare gets {task.date} as it is written, without its offset from UTC.")
    return raw


def _loaded(function: str | bytes) -> Any:
    if isinstance(function, bytes):
        return pickling.loads(function)
    sys.dont_write_bytecode = True  # which would hide an edit that is made within the same second
    return function_in_file(function, "prepare", as_module=True)[2]


def _tables() -> dict[int, Any]:
    kinds = tuple(module.DataFrame for name in ("polars", "pandas") if (module := sys.modules.get(name)))
    return {id(thing): thing for thing in gc.get_objects() if issubclass(type(thing), kinds)}


def _is_like(held: Any, raw: pl.DataFrame, keys: list[str]) -> bool:
    values = {name.lower() for name in raw.columns if name not in keys}
    return len(held) > _SMALL_ROWS and bool(values) and values <= {str(name).lower() for name in held.columns}


def _was_withheld(error: BaseException | None) -> bool:
    while error and not (isinstance(error, PermissionError) and error.strerror == _BY_PATH):
        error = error.__cause__ or error.__context__
    return error is not None
