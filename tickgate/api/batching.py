"""`tickgate.batches`: the replay's frames, for a loop of one's own."""

from collections.abc import Iterator
from typing import Any

from tickgate.auditing.api import prepared
from tickgate.inputs.data import DataArgument, parse_data
from tickgate.inputs.tasks import TaskArgument, find_task
from tickgate.system.cleanup import private_folder
from tickgate_core.calendar import Days, Span


def batches(
    data: DataArgument | None = None, *, days: Days = None, warmup_days: int = 0, task: TaskArgument = None
) -> Iterator[tuple[Any, ...]]:
    """Yield the arguments of each call of `predict`, as a run would pass them.

    Args:
        data: A path, a frame, or a `(test, lags)` pair of paths. Left out, it is synthetic.
        days: The days to replay, as `run` takes them.
        warmup_days: How many of those, from the start, are marked as unscored.
        task: A `Task`, a competition's name or a task file. Left out, it is recognised from the data.
    """
    given, span = parse_data(data), Span.of(days, warmup_days)
    found = find_task(task, given)
    given = prepared(given, found) if found.prepare else given
    with private_folder() as scratch:
        for block in given.open(found, span, scratch).blocks():
            for index, has_lags in enumerate(block.has_lags):
                yield block.batch(index), *(block.lags_of(index) if has_lags else [None] * len(block.lags))
