"""A scikit-learn estimator, or one of another library that follows its conventions."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from sklearn.base import clone, is_classifier

from tickgate_core.errors import UsageError, listed
from tickgate_core.task import Task
from tickgate_server import notices


class Estimator:
    """Each fit starts from a fresh clone. It gets the task's features as a pandas frame."""

    def __init__(self, estimator: Any, task: Task, settings: Mapping[str, Any]) -> None:
        task.require_rows("An estimator")
        try:
            self._task, self._template = task, clone(estimator).set_params(**settings)
        except ValueError as error:
            raise UsageError(f"The estimator does not take those settings: {error}") from error
        gives_only_classes = is_classifier(self._template) and not hasattr(self._template, "predict_proba")
        if task.predicts == "probability" and gives_only_classes:
            raise UsageError(
                "This metric needs probabilities, and the classifier has none. "
                "Wrap it in CalibratedClassifierCV."
            )
        # A pipeline encodes text itself, whereas boosting libraries take it only as categories.
        self._takes_text = any(name.endswith("steps") for name in self._template.get_params())
        self._categories: dict[str, list[str]] = {}
        self._names = pd.Index(task.features)
        self._weight_keyword = _keyword(self._template, "sample_weight") if task.weight else None
        if task.weight and not self._weight_keyword:
            notices.note(f"The estimator takes no sample_weight, so it was fitted without {task.weight}.")

    def fit(self, history: pl.LazyFrame) -> None:
        task = self._task
        rows = history.select(*task.keys, *task.weights, *task.features, task.target).collect()
        rows = rows.filter(rows[task.target].is_not_null())
        if rows.is_empty():
            raise ValueError("the history has no row with a label, so there is nothing to fit.")
        keywords = {self._weight_keyword: rows[str(task.weight)].to_numpy()} if self._weight_keyword else {}
        if group := _keyword(self._template, "group"):  # a ranker ranks within each batch
            keywords[group] = rows.group_by(task.batch_keys, maintain_order=True).len()["len"].to_numpy()
        words = [] if self._takes_text else [name for name in task.features if rows.schema[name] == pl.String]
        self._categories = {name: rows[name].drop_nulls().unique().sort().to_list() for name in words}
        labels = rows[task.target].to_numpy(writable=True)
        self._model = self._explaining_nulls(
            lambda features: clone(self._template).fit(features, labels, **keywords), rows
        )

    def predict(self, test: pl.DataFrame, lags: pl.DataFrame | None) -> pl.DataFrame:
        values = np.asarray(self._explaining_nulls(self._values, test), dtype=np.float64)
        return pl.DataFrame([test[self._task.id], pl.Series(self._task.target, values.ravel())])

    def _values(self, features: pd.DataFrame) -> Any:
        model = self._model
        if self._task.wants_scores and hasattr(model, "predict_proba"):
            chances, classes = model.predict_proba(features), np.asarray(model.classes_, dtype=float)
            if self._task.measure.across_symbols:
                return chances @ classes  # the expected class, since whole classes would tie
            if len(classes) > 2:
                raise ValueError(
                    f"a replay takes one probability a row, and there are {len(classes)} classes."
                )
            # The larger class is the positive one, unless the history had only 0.
            return chances[:, -1] * (len(classes) == 2 or classes[0] > 0)
        if self._task.wants_scores and len(getattr(model, "classes_", ())) == 2:
            return model.decision_function(features)
        return model.predict(features)

    def _explaining_nulls(self, call: Callable[[pd.DataFrame], Any], rows: pl.DataFrame) -> Any:
        try:
            return call(self._features(rows))
        except ValueError as error:
            if not (nulls := [name for name in self._task.features if rows[name].has_nulls()]):
                raise
            try:  # the nulls are to blame only if it works without them
                call(self._features(rows.with_columns(pl.col(nulls).fill_null(strategy="zero"))))
            except ValueError:
                raise error from None
        raise ValueError(
            f"{listed(nulls)} has nulls, which this estimator cannot take. Fill them in prepare, or put an "
            "imputer before it, as in make_pipeline(SimpleImputer(), estimator)."
        )

    def _features(self, rows: pl.DataFrame) -> pd.DataFrame:
        columns = [rows.get_column(name) for name in self._task.features]
        if all(column.dtype.is_float() for column in columns):  # several times as fast as `to_pandas`
            values = np.array([column.to_numpy() for column in columns])
            return pd.DataFrame(values.T, columns=self._names, copy=False)
        features = pl.DataFrame(columns).cast({pl.Boolean: pl.Float64}).to_pandas()
        for name, categories in self._categories.items():  # a word that the fit has not seen is missing
            features[name] = pd.Categorical(features[name].where(features[name].isin(categories)), categories)
        return features


def _keyword(estimator: Any, name: str) -> str | None:
    """How `fit` takes it: a pipeline hands it to its last step, and a search to the one that it tries."""
    if steps := getattr(estimator, "steps", None):
        return (inner := _keyword(steps[-1][1], name)) and f"{steps[-1][0]}__{inner}"
    if name in inspect.signature(estimator.fit).parameters:
        return name
    if members := [member for _, member in getattr(estimator, "estimators", ()) if hasattr(member, "fit")]:
        return name if {_keyword(member, name) for member in members} == {name} else None
    wrapped = [getattr(estimator, role, None) for role in ("estimator", "regressor")]
    return next((_keyword(one, name) for one in wrapped if hasattr(one, "fit")), None)
