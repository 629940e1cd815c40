"""Replies that tickgate can score, but that Kaggle's gateway rejects, often only after the last batch."""

from typing import Any

from tickgate_core.task import Task

_LATE = "Kaggle's gateway fails on that only after the last batch."


class ReplyRules:
    def __init__(self, task: Task) -> None:
        self._prediction = task.predictions[0]
        self._first: tuple[str, Any] | None = None

    def broken_by(self, result: Any) -> str | None:
        """The cause and the fix, if Kaggle would reject this reply after the earlier ones."""
        kind = _kind(result)
        columns = result.columns if kind == "a polars frame" else None
        first, first_columns = self._first = self._first or (kind, columns)
        if kind == "a polars Series":
            return f"predict returned {kind}. {_LATE} Return a float."
        if kind == "a pandas Series" and result.name and result.name != self._prediction:
            return f"predict returned a Series named {result.name!r}. Name it {self._prediction!r}."
        if kind == "another NumPy number":
            return f"predict returned a NumPy {type(result).__name__}. Return float(value)."
        if kind != first and (first, kind) != ("a float", "an int"):
            fix = "Write 0.0 for 0." if (first, kind) == ("an int", "a float") else "Keep to one of them."
            return f"predict first returned {first}, and later {kind}. {_LATE} {fix}"
        if columns != first_columns:
            return f"the reply's columns changed order, from {first_columns} to {columns}. {_LATE}"
        return None


def _kind(result: object) -> str:
    library, name = type(result).__module__.partition(".")[0], type(result).__name__
    if isinstance(result, float):
        return "a float"
    if isinstance(result, int) or name == "int64":
        return "an int"
    if library == "numpy":
        return "another NumPy number"
    polars = hasattr(result, "n_chunks")
    return f"a {'polars' if polars else 'pandas'} {'frame' if hasattr(result, 'columns') else 'Series'}"
