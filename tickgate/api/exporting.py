"""Writes days of train in Kaggle's test layout."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from itertools import pairwise
from pathlib import Path

import polars as pl

from tickgate.auditing.api import prepared
from tickgate.inputs.data import DataArgument, parse_data
from tickgate.inputs.tasks import TaskArgument, find_task
from tickgate.system.cleanup import private_folder
from tickgate_core.calendar import Days, Span
from tickgate_core.errors import UsageError
from tickgate_core.paths import PathArgument, require_absent
from tickgate_gateway import Block, GrowingCsv, GrowingParquet, files_of, staged


def export(
    folder: PathArgument,
    data: DataArgument,
    *,
    days: Days = None,
    warmup_days: int = 0,
    task: TaskArgument = None,
) -> Path:
    """Write test, lags and a solution as the competition lays them out, and return the folder.

    Args:
        folder: Where to write them. Nothing there is overwritten.
        data: Train, as `run` takes it.
        days: The days to write: inclusive, in the data's own dates. Either end may be open.
        warmup_days: How many of those, from the start, are marked as unscored.
        task: A `Task`, a competition's name or a task file. Left out, it is recognised from the data.
    """
    given = parse_data(data)
    task = find_task(task, given)
    if not task.counts_days:
        raise UsageError(
            "Kaggle's layout has lags once a day, so only a delay that counts days can be exported."
        )
    files = files_of(task)
    paths = [Path(folder, name + files.suffix) for name in ("test", *files.lags)]
    paths.append(Path(folder, "solution.parquet"))
    for path in paths:
        require_absent(path)
    given = prepared(given, task) if task.prepare else given
    with ExitStack() as stack:
        source = given.open(task, Span.of(days, warmup_days), stack.enter_context(private_folder()))
        *drafts, solution_draft = (stack.enter_context(staged(path)) for path in paths)
        origin = source.origin()
        parquet = partial(GrowingParquet, metadata=origin.metadata() if origin else None)
        tables = [GrowingCsv(draft) if files.suffix == ".csv" else parquet(draft) for draft in drafts]
        solution = parquet(solution_draft)
        by_day = files.by_day and task.time and source.date_type.is_integer()
        for block in source.blocks():
            solution.append(block.solution.with_columns(block.test[task.date]))
            if by_day:
                _write_days(block, drafts, parquet)
            else:
                for table, frame in zip(tables, [block.test, *_filed_lags(block)], strict=True):
                    table.append(frame)
        for table in (*tables, solution):
            table.close()
    return Path(folder)


def _filed_lags(block: Block) -> list[pl.DataFrame]:
    """A file must say which day receives each row, so lags' own timestamps move to another column."""
    date, own = block.task.date, block.task.label_date
    if not own or block.test.schema[date] != pl.Datetime:
        return block.lags
    pairs = zip(block.lags, block.lag_places, strict=True)
    return [
        lags.with_columns(block.test[date].gather(places), lags[date].alias(own)) for lags, places in pairs
    ]


def _write_days(block: Block, folders: list[Path], parquet: Callable[[Path], GrowingParquet]) -> None:
    for day, (start, stop) in enumerate(pairwise(block.day_rows)):
        name = f"{block.task.date}={block.test[block.task.date][start]}"
        frames = block.test[start:stop], *block.lags_of(block.day_batches[day])
        for folder, frame in zip(folders, frames, strict=True):
            (folder / name).mkdir(parents=True)
            with closing(parquet(folder / name / "part-0.parquet")) as file:
                file.append(frame)
