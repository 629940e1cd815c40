"""A backtest's folder: what it was started with, and where earlier results go."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from tickgate.backtesting.versions import Dependencies, Versions
from tickgate.running.folders import numbered
from tickgate_core.errors import DataError, UsageError, listed, option
from tickgate_core.paths import require_absent
from tickgate_core.record import BACKTEST_PLAN, BACKTEST_RECORD
from tickgate_gateway import write_json, writing

RECORD, PLAN, PAGE, EARLIER = BACKTEST_RECORD, BACKTEST_PLAN, "backtest.html", "earlier"
OWN_NAMES = (PAGE, RECORD, PLAN, EARLIER)
_VERSION_1_MARK = "*/*/inputs.json"


class Plan(msgspec.Struct, frozen=True):
    """Written before the first run."""

    started: str  # also its name under `earlier/`, once it is moved there
    folders: list[str]  # a predictor's each
    options: dict[str, Any]
    files: Versions

    @classmethod
    def read(cls, folder: Path) -> "Plan | None":
        try:
            return msgspec.json.decode((folder / PLAN).read_bytes(), type=cls)
        except FileNotFoundError:
            return None
        except (OSError, msgspec.MsgspecError) as error:
            raise DataError(
                f"{folder / PLAN} is not a backtest's plan. Choose another {option('out')}."
            ) from error


@contextmanager
def claimed(out: Path) -> Iterator[None]:
    with writing(out):
        out.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(out, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise UsageError(
                f"Another backtest is writing to {out}. Choose another {option('out')}."
            ) from error
        except OSError:  # a network drive may have no locks
            pass
        yield
    finally:
        os.close(descriptor)


def start(
    out: Path, folders: list[str], options: dict[str, Any], files: Dependencies
) -> tuple[Plan, Path | None]:
    """The new plan, and the place to which an earlier backtest was moved."""
    earlier, aside = Plan.read(out), None
    entries = _entries(out, earlier)
    for name in folders:
        if out / name not in entries:
            require_absent(out / name)
    if entries:
        started = earlier.started if earlier else _stamp(entries[0].stat().st_mtime)
        aside = out / EARLIER / _unused(out, started)
        with writing(aside):
            aside.mkdir(parents=True)
            for entry in entries:
                entry.rename(aside / entry.name)
    plan = Plan(_unused(out, _stamp(time.time())), folders, options, files.versions())
    write_json(out / PLAN, msgspec.to_builtins(plan))
    return plan, aside


def resumed(out: Path, options: dict[str, Any], files: Dependencies) -> Plan | None:
    """The plan to go on with, or `None` if no backtest has been here."""
    plan = Plan.read(out)
    if not plan:
        if not _entries(out, None):
            return None
        reason = "it was written by an earlier tickgate"
    elif names := [option(name) for name, value in options.items() if plan.options.get(name) != value]:
        reason = f"{listed(names)} changed"
    elif paths := files.changed_from(plan.files):
        reason = f"{listed(paths)} changed"
    else:
        return plan
    raise UsageError(
        f"The backtest in {out} cannot be resumed: {reason}. "
        f"Without {option('resume', True)} it starts afresh, and the earlier results are kept."
    )


def home(out: Path, started: str) -> Path:
    """Where a backtest lies now."""
    return moved if (moved := out / EARLIER / started).exists() else out


def _entries(out: Path, plan: Plan | None) -> list[Path]:
    """What a backtest wrote in `out`, which may hold the user's own files too."""
    names = plan.folders if plan else sorted({mark.parts[-3] for mark in out.glob(_VERSION_1_MARK)})
    return [out / name for name in (*names, PAGE, RECORD, PLAN) if (out / name).exists()]


def _stamp(seconds: float) -> str:
    return time.strftime("%Y%m%d-%H%M%S", time.localtime(seconds))


def _unused(out: Path, stem: str) -> str:
    return next(name for name in numbered(stem) if not (out / EARLIER / name).exists())
