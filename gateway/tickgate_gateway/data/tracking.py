"""How closely each feature follows the target. A feature that is the target gives the answer away."""

from collections.abc import Sequence

import numpy as np

from tickgate_core.calendar import Date
from tickgate_core.errors import DataError
from tickgate_core.task import Task
from tickgate_gateway.data.columns import is_number
from tickgate_gateway.data.table import Table

_SAMPLE_CELLS = 500_000
_FEWEST_ROWS = 30  # classes may agree on fewer by chance
_NAMED = 5


def closest_features(table: Table, task: Task, dates: Sequence[Date]) -> dict[str, float]:
    """Correlations on the first of those days that have labels.

    A feature that equals the target is refused.
    """
    names = [name for name in task.features if is_number(table.types[name])]
    for chunk in table.chunks(dates, _SAMPLE_CELLS // len(names)) if names else ():
        values = table.read(chunk, [task.target, *names]).to_numpy().astype(np.float64)
        if np.isfinite(values[:, 0]).any():
            break
    else:
        return {}
    found = {}
    for name, feature in zip(names, values.T[1:], strict=True):
        both = np.isfinite(feature) & np.isfinite(values[:, 0])
        x, y = feature[both], values[both, 0]
        if len(x) < _FEWEST_ROWS or not (np.ptp(x) and np.ptp(y)):
            continue
        if np.allclose(x, y, rtol=1e-6, atol=1e-4 * y.std()) and (y != np.median(y)).sum() > _FEWEST_ROWS / 3:
            raise DataError(
                f"{table.name}: the feature {name} equals the label {task.target}, so a predictor would be "
                "sent the answer. Take it out of the task's features."
            )
        found[name] = float(np.nan_to_num(np.corrcoef(x, y)[0, 1]))
    return dict(sorted(found.items(), key=lambda pair: abs(pair[1]))[-_NAMED:])
