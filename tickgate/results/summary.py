"""The few lines printed at the end of a run."""

from pathlib import Path

from tickgate import wording
from tickgate.results.budget import Budget
from tickgate.wording import counted, duration
from tickgate_core.errors import printable
from tickgate_core.record import Record


def summarise(record: Record, budget: Budget, metric: str, folder: Path) -> str:
    lines = [*facts(record, budget), ("saved", str(folder)), ("score", score_line(record, metric))]
    return printable(wording.table(lines))


def score_line(record: Record, metric: str) -> str:
    if record.score is None:
        return f"none: {record.no_score}"
    scored = counted(record.scored_rows, "scored row")
    return f"{wording.number(record.score)} ({metric} on {scored}, against {record.truth})"


def facts(record: Record, budget: Budget) -> list[tuple[str, str]]:
    task, days, latency = record.task, record.days, record.latency
    dates = f", dates {days[0].date} to {days[-1].date}" if days else ""
    rows = f"{record.rows:,} in {counted(record.batches, 'batch')}, {duration(record.seconds)}"
    if task.clip:
        rows += f"; {record.clipped:,} clipped to [{task.clip[0]:g}, {task.clip[1]:g}]"
    lines = [("predictor", record.predictor), ("data", record.data + dates), ("rows", rows)]
    if latency:
        lines.append(
            (
                "latency",
                ", ".join(
                    f"{key} {duration(getattr(latency, key))}" for key in ("p50", "p90", "p99", "first")
                ),
            )
        )
        limit = task.limits.timeout
        slowest = f"{duration(latency.max)}" + (f" of the {limit:g} s limit" if limit else "")
        place = f"{task.date} {latency.slowest_date}, {task.time} {latency.slowest_time}"
        lines.append(("slowest", f"{slowest}, at {place}"))
    if record.batches:
        lines += [("" if index else "budget", line) for index, line in enumerate(budget.lines())]
    notes = list(record.notes)
    notes += [f"Kaggle would reject it: {why}" for why in record.kaggle_rejects]
    is_baseline = record.predictor.partition(":")[0] in ("zero", "constant")
    if record.constant_batches > record.batches / 2 and record.batches > 1 and not is_baseline:
        share = f"{record.constant_batches:,} of {record.batches:,}"
        notes.append(
            f"Predictions were constant on most batches ({share}): a baseline, or a silent fallback?"
        )
    return lines + [("note", note) for note in notes]
