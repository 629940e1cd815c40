"""Writes days of train in Kaggle's test layout."""

from contextlib import ExitStack
from pathlib import Path

from tickgate.hosts.cleanup import private_folder
from tickgate.running.tasks import find_task
from tickgate_core.calendar import Days, Span
from tickgate_core.paths import PathArgument, require_absent
from tickgate_core.task import Task
from tickgate_gateway.data.opening import Data, open_source
from tickgate_gateway.output import GrowingParquet, staged, write_frame


def export(
    folder: PathArgument,
    data: Data,
    *,
    days: Days = None,
    warmup_days: int = 0,
    task: Task | PathArgument | None = None,
) -> Path:
    """Write `test.parquet`, `lags.parquet` and `solution.parquet` into `folder`, and return it."""
    task = find_task(task, data)
    paths = [Path(folder, f"{name}.parquet") for name in ("test", "lags", "solution")]
    for path in paths:
        require_absent(path)
    with ExitStack() as stack:
        scratch = stack.enter_context(private_folder())
        source = open_source(data, task, Span.of(days, warmup_days), scratch)
        test, lags, solution_path = (stack.enter_context(staged(path)) for path in paths)
        solution = GrowingParquet(solution_path)
        for day in source.days():
            dates = day.test[task.date]
            part = Path(f"{task.date}={dates[0]}", "part-0.parquet")
            labelled = day.test[task.scored] & day.solution[task.target].is_not_null()
            write_frame(test / part, day.test.with_columns(labelled))
            write_frame(lags / part, day.lags)
            solution.append(day.solution.with_columns(dates, labelled))
        solution.close()
    return Path(folder)
