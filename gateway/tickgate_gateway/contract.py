"""Checks replies: just the right columns, the same ids in the same order, finite numbers."""

from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from tickgate_core.errors import InvalidReplyError, listed
from tickgate_core.task import Task
from tickgate_gateway import replies
from tickgate_gateway.tally import Tally
from tickgate_protos.predictor_pb2 import Reply

Rows = tuple[NDArray[Any] | None, NDArray[Any]]  # the ids, if a reply has any, and a row of values for each


class Contract:
    """Call `read` on each reply of a response, and then `check_values` on them all."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._has_ids = task.calling.reply == "rows"
        self._columns = task.reply_columns

    def read(self, tally: Tally, index: int, reply: Reply) -> None:
        """Put the predictions for batch `index` among the tally's values."""
        start, stop = tally.block.bounds[index : index + 2]
        if reply.HasField("number") and self._task.calling.reply == "number":
            tally.values[start:stop] = reply.number
            return
        ids, values = self._unpack(reply.plain) if reply.HasField("plain") else self._parse(reply.frame)
        if len(values) != stop - start:
            raise InvalidReplyError(_wrong_length(stop - start, len(values)))
        if ids is not None:
            self._check_ids(tally.ids[start:stop], ids)
        tally.values[start:stop] = values

    def check_values(self, tally: Tally, first: int) -> None:
        """Refuse the first bad batch from number `first` on, and take it and the later ones off the tally."""
        calling, bounds = self._task.calling, tally.block.bounds
        values = tally.values[bounds[first] : tally.rows]
        good = np.isfinite(values)
        if calling.allowed:
            good &= (values >= calling.allowed[0]) & (values <= calling.allowed[1])
        if calling.ranked:
            is_scored = tally.flags[bounds[first] : tally.rows, None]
            good &= (values != values[:, :1]).any(1, keepdims=True) | ~is_scored
        if np.count_nonzero(good) < good.size:
            row = bounds[first] + int(good.all(axis=1).argmin())
            index = int(np.searchsorted(bounds, row, side="right")) - 1
            del tally.seconds[index:]
            values = tally.values[bounds[index] : bounds[index + 1]]
            raise InvalidReplyError(self._bad_values(tally.block.batch(index), values))

    def _unpack(self, data: bytes) -> Rows:
        count, rest = divmod(len(data), 8 * len(self._columns))
        if rest:
            raise InvalidReplyError("the reply is not a whole number of rows.")
        if self._has_ids:
            return np.frombuffer(data, np.int64, count), np.ndarray((count, 1), np.float64, data, 8 * count)
        return None, np.ndarray((count, len(self._columns)), np.float64, data)

    def _parse(self, data: bytes) -> Rows:
        buffer = pa.py_buffer(data)
        try:
            self._check_schema(pa.ipc.read_schema(buffer))
            table = replies.arrow_table(buffer).select(self._columns)
            columns = [replies.numbers(column) for column in table.columns]
        except replies.MALFORMED as error:
            raise InvalidReplyError(f"the reply is not a valid Arrow frame: {error}") from error
        return columns.pop(0) if self._has_ids else None, np.column_stack(columns)

    def _check_schema(self, schema: Any) -> None:
        task, names = self._task, schema.names
        if task.calling.reply == "number":  # Kaggle lets a frame of one row bring its date along
            names = [name for name in names if name != task.id]
        if sorted(names) != sorted(self._columns):
            raise InvalidReplyError(self._wrong_columns(names))
        if not self._has_ids and names != self._columns:
            place = next(n for n, name in enumerate(names) if name != self._columns[n])
            raise InvalidReplyError(
                f"the columns are right, but their order is wrong: column {place} is {names[place]!r} where "
                f"{self._columns[place]!r} was expected. Sorting them as text is the usual cause."
            )
        for name, dtype in zip(schema.names, schema.types, strict=True):
            if not replies.is_number(dtype):
                fix = " Flatten the model's output to one number a row." if pa.types.is_nested(dtype) else ""
                raise InvalidReplyError(f"expected numbers in {name!r}, but its type is {dtype}.{fix}")

    def _wrong_columns(self, names: list[str]) -> str:
        def quoted(some: list[str]) -> str:
            return listed([repr(name[:40]) for name in some], 8) or "no columns"

        if len(wanted := self._columns) <= 2:
            both = " and ".join(map(repr, wanted))
            return f"expected just the columns {both}, but the reply has {quoted(names)}."
        lacking = [name for name in wanted if name not in names]
        extra = [name for name in names if name not in wanted]
        faults = [f"lacks {quoted(lacking)}"] if lacking else []
        faults += [f"also has {quoted(extra)}"] if extra else []
        return (
            f"expected just the {len(wanted)} columns {wanted[0]!r} to {wanted[-1]!r}, "
            f"but the reply {' and '.join(faults) or 'repeats some'}."
        )

    def _check_ids(self, expected: NDArray[Any], ids: NDArray[Any]) -> None:
        """Ids may come back in another type, even as floats."""
        if (ids.dtype == expected.dtype and ids.tobytes() == expected.tobytes()) or (ids == expected).all():
            return
        name, row = self._task.id, int(np.argmax(ids != expected))
        found = f"row {row} has {name} {ids[row]} where {expected[row]} was expected"
        if np.array_equal(np.sort(ids), np.sort(expected)):
            raise InvalidReplyError(
                f"the ids are right, but their order is wrong: {found}. "
                "A group_by, a join or a sort is the usual cause; keep the order of test."
            )
        raise InvalidReplyError(f"the ids are not those of the batch: {found}. Copy {name} from test.")

    def _bad_values(self, test: pl.DataFrame, values: NDArray[np.float64]) -> str:
        task, bad = self._task, ~np.isfinite(values)
        if bad.any():
            rows = test.filter(pl.Series(bad.sum(axis=1) > 0))
            names = listed([task.predictions[column] for column in np.unique(bad.nonzero()[1])])
            message = (
                f"expected finite numbers, but {names} is NaN, null or infinite in {rows.height} of "
                f"{len(bad)} rows: {task.id} {listed(rows[task.id].to_list())}."
            )
            if nulls := [name for name in task.features if rows[name].has_nulls()]:
                message += (
                    f" Those rows have nulls in {listed(nulls, 3)}; fill them before the model sees them."
                )
            return message
        if allowed := task.calling.allowed:
            outside = values[(values < allowed[0]) | (values > allowed[1])][0]
            return (
                f"expected a prediction from {allowed[0]:g} to {allowed[1]:g}, but received {outside:.9g}. "
                "The metric fails on any other, so clip it."
            )
        return f"every prediction is {values[0, 0]:g}: that is no ranking, and the metric fails on it."


def _wrong_length(expected: int, received: int) -> str:
    cause = (
        "A join is the usual cause: lags hold every step of the previous day, "
        "so joining on date and symbol multiplies rows."
        if received > expected
        else "An inner join or a filter is the usual cause: some symbols have no lags, and nulls are common."
    )
    return f"expected {expected:,} rows, but received {received:,}. {cause}"
