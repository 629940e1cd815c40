"""Writes days of train in Kaggle's test layout."""

from contextlib import ExitStack
from pathlib import Path

import polars as pl

from tickgate.hosts.cleanup import private_folder
from tickgate.running.tasks import TaskArgument, find_task
from tickgate_core.calendar import Days, Span
from tickgate_core.paths import PathArgument, require_absent
from tickgate_gateway.data.block import Block
from tickgate_gateway.data.layout import files_of
from tickgate_gateway.data.opening import Data, open_source
from tickgate_gateway.output import GrowingCsv, GrowingParquet, staged, write_frame


def export(
    folder: PathArgument, data: Data, *, days: Days = None, warmup_days: int = 0, task: TaskArgument = None
) -> Path:
    """Write test, lags and a solution as the competition lays them out, and return the folder.

    Args:
        folder: Where to write them. Nothing there is overwritten.
        data: Train, as `run` takes it.
        days: The days to write, as `run` takes them.
        warmup_days: How many of those, from the start, are marked as unscored.
        task: A `Task`, a competition's name or a task file. Left out, it is recognised from the data.
    """
    task = find_task(task, data)
    files = files_of(task)
    paths = [Path(folder, name + files.suffix) for name in ("test", *files.lags)]
    paths.append(Path(folder, "solution.parquet"))
    for path in paths:
        require_absent(path)
    with ExitStack() as stack:
        source = open_source(data, task, Span.of(days, warmup_days), stack.enter_context(private_folder()))
        *drafts, solution_draft = (stack.enter_context(staged(path)) for path in paths)
        growing = GrowingCsv if files.suffix == ".csv" else GrowingParquet
        tables, solution = [growing(draft) for draft in drafts], GrowingParquet(solution_draft)
        by_day = files.by_day and task.time and source.table.types[task.date].is_integer()
        for block in source.blocks():
            solution.append(block.solution.with_columns(block.test[task.date]))
            if by_day:
                _write_days(block, drafts)
            else:
                for table, frame in zip(tables, [block.test, *block.lags], strict=True):
                    table.append(frame)
        for table in (*tables, solution):
            table.close()
    return Path(folder)


def _write_days(block: Block, folders: list[Path]) -> None:
    for day in block.days():
        part = Path(f"{block.task.date}={day.test[block.task.date][0]}", "part-0.parquet")
        frames: list[pl.DataFrame] = [day.test, *day.lags]
        for folder, frame in zip(folders, frames, strict=True):
            write_frame(folder / part, frame)
