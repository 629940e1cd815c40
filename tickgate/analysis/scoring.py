"""Scores a submission file against a solution."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl

from tickgate import wording
from tickgate.analysis import sheets
from tickgate.analysis.score_columns import (
    Chosen,
    choose,
    complete_from_test,
    refuse_copied_labels,
    require_inputs,
)
from tickgate.analysis.sheets import Rows, Sheet
from tickgate.inputs.tasks import TaskArgument, find_task
from tickgate.printing import PrintableTable
from tickgate_core.competitions import COMPETITIONS
from tickgate_core.errors import DataError, UndefinedMetricError, UsageError, counted, option
from tickgate_core.metrics import own
from tickgate_core.metrics.catalog import Baseline, Metric, MetricArgument, find_metric
from tickgate_core.metrics.kept import own_score
from tickgate_core.metrics.rows import standard_keys, with_values
from tickgate_core.paths import PathArgument
from tickgate_core.record import RECORD, TABLES, Record, table_name
from tickgate_core.task import Task
from tickgate_gateway import as_dates, as_numbers, as_type, inferred, lookalikes, offset_changes, polars_types


@dataclass(frozen=True)
class Score(PrintableTable):
    """What `score` found. `baseline` is the best constant, for a metric that has one."""

    metric: str
    score: float
    baseline: Baseline | None
    references: dict[str, float]  # the score of the constant that is there to be beaten, by its title
    rows: int
    target: str
    weight: str | None
    clipped: int
    unlabelled: int
    notes: list[str] = field(default_factory=list)

    @property
    def zero(self) -> float | None:
        """The score of predicting 0, for weighted R²."""
        return self.references.get("zero")

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"zero": self.zero}

    def cells(self) -> list[tuple[str, str]]:
        lines = [(self.metric, wording.number(self.score))]
        if best := self.baseline:
            by = f"by predicting {wording.number(best.constant)}"
            lines.append(("best constant", f"{wording.number(best.score)}, {by}"))
        lines += [(title, wording.number(value)) for title, value in self.references.items()]
        rows = f"{self.rows:,} of {self.target}, "
        rows += f"weighted by {self.weight}" if self.weight else "unweighted"
        rows += f"; {self.clipped:,} clipped" if self.clipped else ""
        rows += f"; {self.unlabelled:,} more have no label" if self.unlabelled else ""
        return [*lines, ("rows", rows), *(("note", note) for note in self.notes)]


def score(
    submission: Rows,
    solution: Rows,
    *,
    metric: MetricArgument | None = None,
    id: str | None = None,
    target: str | None = None,
    weight: str | None = None,
    costs: PathArgument | None = None,
    task: TaskArgument = None,
) -> Score:
    """Match rows by id and score them, as `run` would.

    Args:
        submission: A file, a folder of files, or a frame, with ids and predictions.
        solution: The same, with ids and labels. Rows that are unscored or have no label are left out.
        metric: A name such as "mae", "auc" or "rank_ic"; "FILE.py:FUNCTION"; a `Metric`; or a function of
            the scored rows. Left out, the task's.
        id: The column of ids. Left out, the task's, else `id`, else the submission's first column.
        target: The column of labels. Left out, the task's, else the only one that fits.
        weight: The column of weights. Left out, the task's, if there is such a column.
        costs: A file with a cost matrix, for kappa.
        task: A task, a competition's name or a task file. Left out, that of the run whose folder holds the
            solution, else the competition whose labels it has, else Jane Street's.
    """
    named = [name for name in (id, target, weight) if name]
    likely = [find_task(task)] if task else [entry.task for entry in COMPETITIONS.values()]
    known = [*named, "id", *(name for one in likely for name in (one.id, one.target, *one.predictions))]
    guess, truth = Sheet(submission, "the submission", known), Sheet(solution, "the solution", known)
    settled = likely[0] if task else _task_of(truth, likely)
    measure = _measure(metric, costs, settled, is_given=bool(task))
    names = [*named, *settled.solution_columns, *settled.predictions, "id"]
    guess.spell_as(names)
    truth.spell_as([*guess.columns, *names])

    columns = choose(guess, truth, settled, measure, id, target, weight)
    text = [columns.id, columns.roles.get("symbol", "")]
    guess.load([columns.id, *columns.predictions], text + columns.predictions * _is_class(measure))
    text += columns.targets * (measure.predicts != "number")
    truth.load([columns.id, *columns.targets, *columns.roles.values()], text)
    guess.rows = sheets.in_order_of(truth, guess, columns.id)
    refuse_copied_labels(guess, truth, columns)
    notes = [f"{one.name} holds only part of a failed run." for one in (guess, truth) if _is_partial(one)]
    notes += complete_from_test(truth, columns, settled, measure)
    if columns.are_the_tasks and settled.weight and "weight" not in columns.roles:
        notes.append(
            f"{truth.name} has no column {settled.weight}, so this is not the task's weighted score."
        )
    require_inputs(truth, columns, settled, measure)
    unlabelled = _keep_scored(guess, truth, columns, settled, measure)
    if date := columns.roles.get("date"):
        dates, clocks = as_dates(truth.column(date, text=True), truth.name, settled.date_types[date])
        if clocks:  # as a run does, refuse times whose order their offsets would change
            offset_changes(clocks, date, truth.name)
        truth.put(dates.alias(date))
    found = _score(guess, truth, columns, measure, settled.clip if columns.are_the_tasks else None)
    return replace(found, unlabelled=unlabelled, notes=notes + found.notes)


def _is_partial(sheet: Sheet) -> bool:
    return bool(sheet.path and sheet.path.name in [table_name(name, whole=False) for name in TABLES])


def _score(
    guess: Sheet, truth: Sheet, columns: Chosen, measure: Metric, clip: tuple[float, float] | None
) -> Score:
    are_words = truth.rows[columns.targets[0]].dtype == pl.String
    if _is_class(measure):
        predicted = guess.rows.select(columns.predictions)
        guess.put(*(one.cast(pl.String) if are_words else inferred(one, guess.name) for one in predicted))
    if are_words or len(columns.predictions) > len(columns.targets):
        return _score_classes(guess, truth, columns, measure)
    return _score_numbers(guess, truth, columns, measure, clip)


def _is_class(measure: Metric) -> bool:
    return measure.predicts == "class"


def _task_of(truth: Sheet, likely: list[Task]) -> Task:
    if truth.path and truth.path.name.startswith("solution.") and (truth.path.parent / RECORD).exists():
        return Record.read(truth.path.parent).task
    present = {name.lower() for name in truth.columns}
    fitting = (one for one in likely if present >= {one.id, *one.targets, *filter(None, [one.rate])})
    return next(fitting, find_task(None))


def _measure(metric: MetricArgument | None, costs: PathArgument | None, task: Task, is_given: bool) -> Metric:
    measure = find_metric(metric) if metric else task.measure
    if costs:
        if metric and measure.name != "kappa":
            raise UsageError(f"A cost matrix goes with the metric kappa, not {measure.title}.")
        return sheets.read_costs(Path(costs))
    if measure.file and not (metric or is_given):  # a run folder may be someone else's
        spelling = measure.name.removeprefix(own.PREFIX)
        raise UsageError(
            f"That run's metric is code, which is run only if you name it: {option('metric', spelling)}."
        )
    return own.with_code(measure)


def _score_classes(guess: Sheet, truth: Sheet, columns: Chosen, measure: Metric) -> Score:
    """For labels that are words, or predictions with a column for each class."""
    labels, weight = truth.rows[columns.targets[0]], columns.roles.get("weight")
    if len(columns.predictions) > 1:
        y, p = sheets.class_columns(labels, guess, columns.predictions)
    else:
        y, p = labels.to_numpy(), guess.column(columns.predictions[0], text=_is_class(measure)).to_numpy()
        if _is_class(measure) and len(set(y)) > 1 and set(y).isdisjoint(p):
            raise DataError(f"{guess.name} predicts {p[0]!r}, but the classes are such as {y[0]!r}.")
    w = truth.rows[weight].to_numpy() if weight else None
    result = measure(y, p, w)
    baseline = measure.baseline(y, w, p.shape[1] if p.ndim > 1 else 0) if measure.best_constant else None
    notes = lookalikes(
        pl.concat([labels, guess.rows[columns.predictions[0]]]) if _is_class(measure) else labels
    )
    return Score(own.shown_name(measure), result, baseline, {}, len(y), labels.name, weight, 0, 0, notes)


def _score_numbers(
    guess: Sheet, truth: Sheet, columns: Chosen, measure: Metric, clip: tuple[float, float] | None
) -> Score:
    scored, clipped = _scored(guess, truth, columns, measure), 0
    if clip:
        clipped = int((~scored["prediction"].is_between(*clip)).sum())
        scored = scored.with_columns(pl.col("prediction").clip(*clip))
    result = own_score(measure, scored)
    references = {}
    if measure.reference:
        constant = scored.with_columns(prediction=pl.lit(measure.reference.constant, pl.Float64))
        with suppress(UndefinedMetricError):
            references[measure.reference.title] = measure.score(constant)
    baseline = measure.baseline(scored["target"], scored["weight"]) if measure.best_constant else None
    subject = counted(len(columns.targets), "target") if len(columns.targets) > 1 else columns.targets[0]
    weight = columns.roles.get("weight")
    return Score(
        own.shown_name(measure), result, baseline, references, len(scored), subject, weight, clipped, 0
    )


def _keep_scored(guess: Sheet, truth: Sheet, columns: Chosen, task: Task, measure: Metric) -> int:
    """Type the solution as `run` does, and drop what does not count. Returns how many labels it lacks."""

    def keep(rows: pl.Series) -> None:
        guess.rows, truth.rows = guess.rows.filter(rows), truth.rows.filter(rows)

    roles = columns.roles
    if flag := roles.get("scored"):
        truth.put(as_type(inferred(truth.rows[flag], truth.name), pl.Boolean, truth.name))
        keep(truth.column(flag))
    types = polars_types(task.types) if columns.are_the_tasks else {}

    def numbers(column: pl.Series) -> pl.Series:
        column = as_numbers(column, truth.name)
        return column.cast(pl.Float32) if types.get(column.name) == pl.Float32 else column

    labels = truth.rows.select(columns.targets).get_columns()
    if measure.predicts == "number":
        labels = list(map(numbers, labels))
    else:
        predicted = guess.rows[columns.predictions[0]].unique() if _is_class(measure) else columns.predictions
        labels = [sheets.read_classes(column, list(predicted), truth.name) for column in labels]
    labels = [column.fill_nan(None) if column.dtype.is_float() else column for column in labels]
    truth.put(*labels)
    keep(truth.rows.select(pl.any_horizontal(pl.col(columns.targets).is_not_null())).to_series())
    for name in filter(None, (roles.get("weight"), roles.get("rate"))):
        truth.put(numbers(truth.column(name)))
    return sum(column.null_count() for column in labels)


def _scored(guess: Sheet, truth: Sheet, columns: Chosen, measure: Metric) -> pl.DataFrame:
    """The frame that `Run.scored` gives, less the keys that the solution lacks."""
    rows = pl.DataFrame({role: truth.column(name, text=True) for role, name in columns.roles.items()})
    rows = pl.DataFrame([truth.column(columns.id, text=True).alias("id"), *rows])
    if "time" in rows:
        rows = rows.with_columns(as_type(rows["time"], None, truth.name, whole=True))
    predictions = pl.DataFrame([as_numbers(guess.rows[name], guess.name) for name in columns.predictions])
    scored = with_values(
        standard_keys(rows, {role: role for role in rows.columns}), truth.rows[columns.targets], predictions
    )
    scored = scored.filter(pl.col("target").is_not_nan()).drop("scored", strict=False)
    is_wide = len(columns.targets) > 1
    truth.check(scored["target"].alias("a target" if is_wide else columns.targets[0]))
    guess.check(scored["prediction"].alias("a prediction" if is_wide else columns.predictions[0]))
    return scored.sort("date", "time", maintain_order=True) if measure.function and "date" in rows else scored
