"""`tickgate.synth`."""

from pathlib import Path

from tickgate.inputs.made_up import competition_to_imitate, synthetic_days
from tickgate.inputs.tasks import TaskArgument, find_task
from tickgate_core.errors import UsageError, require_at_least
from tickgate_core.paths import PathArgument, require_absent
from tickgate_gateway import GrowingParquet, staged, write_frame

_MAX_DAYS = 30_000
_MAX_DAY_ROWS = 1_000_000


def synth(
    folder: PathArgument,
    days: int = 10,
    seed: int = 0,
    *,
    steps: int | None = None,
    symbols: int | None = None,
    task: TaskArgument = None,
) -> Path:
    """Write a competition's train, made up, and return its path.

    Args:
        folder: Where to write it. Nothing there is overwritten.
        days: How many days.
        seed: The same seed gives the same data.
        steps: Batches a day. Left out, as many as in the real data.
        symbols: Rows in a full batch. Left out, as many as in the real data.
        task: The competition's name. Left out, it is Jane Street.
    """
    competition = competition_to_imitate(find_task(task))
    steps = competition.steps if steps is None else steps
    symbols = competition.symbols if symbols is None else symbols
    require_at_least(1, days=days, steps=steps, symbols=symbols)
    require_at_least(0, seed=seed)
    if max(days, steps, symbols) > _MAX_DAYS or steps * symbols > _MAX_DAY_ROWS:
        raise UsageError(
            f"The limits are {_MAX_DAYS:,} days, steps or symbols, and {_MAX_DAY_ROWS:,} rows a day."
        )
    files, labels = competition.files, competition.task.labels
    require_absent(path := Path(folder, f"train{files.suffix}"))
    if files.by_day:
        with staged(path) as draft:
            file = GrowingParquet(draft)
            for date in range(days):
                file.append(synthetic_days(competition, [date], seed, steps, symbols))
            file.close()
        return path
    rows = synthetic_days(competition, range(days), seed)
    if files.train_labels:
        require_absent(beside := Path(folder, files.train_labels + files.suffix))
        write_frame(beside, rows.select(*competition.task.keys, *labels))
        rows = rows.drop(labels)
    write_frame(path, rows)
    return path
