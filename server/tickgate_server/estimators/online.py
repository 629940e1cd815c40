"""A river model, which learns each row when its label arrives."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from tickgate_core.errors import UsageError
from tickgate_core.task import Task
from tickgate_server import notices
from tickgate_server.loading.signatures import accepts
from tickgate_server.waiting import WaitingRows

Row = tuple[dict[str, Any], dict[str, float]]  # its features, and its weight as a keyword


class OnlineModel:
    """As in river itself, a feature that is null is left out of its row."""

    def __init__(self, model: Any, task: Task, settings: Mapping[str, Any]) -> None:
        task.require_rows("A river model")
        try:
            self._model = model.clone(_nested(settings)) if settings else model
        except (TypeError, KeyError) as error:
            raise UsageError(f"The model does not take those settings: {error}") from error
        self._task, self._has_started = task, False
        self._waiting: WaitingRows[Row] = WaitingRows(task)
        self._takes_weights = bool(task.weight) and accepts(model.learn_one, 2, {"w": 1})
        last_step = list(getattr(model, "steps", {None: model}).values())[-1]
        self._gives_probability = task.wants_scores and hasattr(last_step, "predict_proba_one")

    def fit(self, history: pl.LazyFrame) -> None:
        if self._has_started:
            return notices.note("A river model learns as it goes, so it is not fitted again.")
        self._has_started, task = True, self._task
        rows = history.collect()
        for part in rows.drop_nulls(task.target).iter_slices():
            for (features, weight), label in zip(self._rows(part), part[task.target], strict=True):
                self._model.learn_one(features, label, **weight)
        # Whole batches, since a row without a symbol is known by its place in one.
        waiting = rows.filter(pl.col(task.target).is_null().any().over(task.batch_keys))
        pairs = zip(self._rows(waiting), waiting[task.target], strict=True)
        return self._waiting.add(waiting, [row if label is None else None for row, label in pairs])

    def predict(self, test: pl.DataFrame, lags: pl.DataFrame | None) -> pl.DataFrame:
        for (features, weight), label in () if lags is None else self._waiting.arrived(lags):
            self._model.learn_one(features, label, **weight)
        rows = self._rows(test)
        self._waiting.add(test, rows)
        values = [self._value(dict(features)) for features, _ in rows]
        return pl.DataFrame([test[self._task.id], pl.Series(self._task.target, values, pl.Float64)])

    def _value(self, features: dict[str, Any]) -> float:
        """A classifier that has learned nothing has no answer yet."""
        if not self._gives_probability:
            return float(self._model.predict_one(features) or 0)
        chances = self._model.predict_proba_one(features)
        if self._task.measure.across_symbols:
            return float(sum(label * chance for label, chance in chances.items()))
        return float(chances.get(max(1, *chances), 0.0)) if chances else 0.5

    def _rows(self, rows: pl.DataFrame) -> list[Row]:
        names, weight = self._task.features, str(self._task.weight)
        weights = [{"w": w} for w in rows[weight]] if self._takes_weights else [{}] * rows.height
        columns = (rows.get_column(name).to_list() for name in names)
        return [
            ({name: value for name, value in zip(names, values, strict=True) if value is not None}, weight)
            for weight, *values in zip(weights, *columns, strict=True)
        ]


def _nested(settings: Mapping[str, Any]) -> dict[str, Any]:
    """`Step__name`, as scikit-learn spells a setting of a pipeline's step."""
    nested: dict[str, Any] = {}
    for name, value in settings.items():
        step, _, key = name.rpartition("__")
        (nested.setdefault(step, {}) if step else nested)[key] = value
    return nested
