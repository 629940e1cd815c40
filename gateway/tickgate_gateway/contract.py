"""Checks a reply: just the two columns, the same ids in the same order, finite numbers."""

from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from tickgate_core.errors import InvalidReplyError, listed
from tickgate_gateway import replies
from tickgate_gateway.data.source import Day

Values = NDArray[np.float64]


class Contract:
    """The contract for one day's batches."""

    def __init__(self, day: Day) -> None:
        self._day, self._task = day, day.task
        self._ids = day.test[day.task.id].to_numpy()
        self._layout: replies.Layout | None = None

    def accept(self, index: int, data: bytes) -> Values:
        """The predictions for batch `index`, not yet clipped."""
        expected = self._ids[self._day.bounds[index] : self._day.bounds[index + 1]]
        ids, values = (self._layout and self._layout.columns(data)) or self._parse(data)
        if len(ids) != len(expected):
            raise InvalidReplyError(_wrong_length(len(expected), len(ids)))
        if ids.tobytes() != expected.tobytes() or ids.dtype != expected.dtype:
            self._check_ids(expected, ids)
        if np.count_nonzero(finite := np.isfinite(values)) < len(values):
            raise InvalidReplyError(self._not_finite(index, ~finite))
        return values.astype(np.float64)

    def _parse(self, data: bytes) -> list[NDArray[Any]]:
        buffer = pa.py_buffer(data)
        try:
            self._check_schema(pa.ipc.read_schema(buffer))
            table = replies.arrow_table(buffer).select([self._task.id, self._task.target])
        except replies.MALFORMED as error:
            raise InvalidReplyError(f"the reply is not a valid Arrow frame: {error}") from None
        self._layout = replies.Layout.of(table, buffer)
        return [replies.numbers(column) for column in table.columns]

    def _check_schema(self, schema: Any) -> None:
        task, names = self._task, schema.names
        if sorted(names) != sorted((task.id, task.target)):
            found = listed([repr(name[:40]) for name in names], 8) or "no columns"
            raise InvalidReplyError(
                f"expected just the columns {task.id!r} and {task.target!r}, but the reply has {found}."
            )
        for name, dtype in zip(names, schema.types, strict=True):
            if not (pa.types.is_integer(dtype) or pa.types.is_floating(dtype)):
                fix = " Flatten the model's output to one number a row." if pa.types.is_nested(dtype) else ""
                raise InvalidReplyError(f"expected numbers in {name!r}, but its type is {dtype}.{fix}")

    def _check_ids(self, expected: NDArray[Any], ids: NDArray[Any]) -> None:
        """Ids may come back in another type, even as floats."""
        if (ids == expected).all():
            return
        name, row = self._task.id, int(np.argmax(ids != expected))
        found = f"row {row} has {name} {ids[row]} where {expected[row]} was expected"
        if np.array_equal(np.sort(ids), np.sort(expected)):
            raise InvalidReplyError(
                f"the ids are right, but their order is wrong: {found}. "
                "A group_by, a join or a sort is the usual cause; keep the order of test."
            )
        raise InvalidReplyError(f"the ids are not those of the batch: {found}. Copy {name} from test.")

    def _not_finite(self, index: int, bad: NDArray[np.bool_]) -> str:
        task, rows = self._task, self._day.batch(index).filter(pl.Series(bad))
        message = (
            f"expected finite numbers, but {task.target} is NaN, null or infinite in {rows.height} of "
            f"{len(bad)} rows: {task.id} {listed(rows[task.id].to_list())}."
        )
        if nulls := [name for name in task.features if rows[name].has_nulls()]:
            message += f" Those rows have nulls in {listed(nulls, 3)}; fill them before the model sees them."
        return message


def _wrong_length(expected: int, received: int) -> str:
    cause = (
        "A join is the usual cause: lags hold every step of the previous day, "
        "so joining on date and symbol multiplies rows."
        if received > expected
        else "An inner join or a filter is the usual cause: some symbols have no lags, and nulls are common."
    )
    return f"expected {expected:,} rows, but received {received:,}. {cause}"
