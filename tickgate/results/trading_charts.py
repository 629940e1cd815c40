"""The part of a report that says whether a ranking could be traded."""

from typing import Any

import numpy as np
import polars as pl

from tickgate import wording
from tickgate.results.drawing import GREY, INK, PALE, Chart, along, drawing, thinned
from tickgate.results.run import Run
from tickgate_core.errors import counted


def facts(run: Run) -> list[tuple[str, str]]:
    spread, low, high, turnover, cost, holding = run.break_even.row(0)
    if spread is None:
        return [("spread", "none: it needs batches with five symbols or more")]
    ends = None if low is None else (low, high)
    doubt = f" ({wording.doubt(ends)})" if ends else ""
    estimate = wording.estimate(spread, ends)
    lines = [("spread", f"the top fifth's {run.task.target} less the bottom's is {estimate}{doubt}")]
    if turnover is not None:
        period = f"{counted(holding, 'batch')}, which is as long as a label runs"
        lines.append(("turnover", f"{turnover:.0%} of each is replaced after {period}"))
    if cost is not None:
        gone = f"at a cost of {cost:.2g} of the value traded, in the label's units"
        gone += f" ({1e4 * cost:.3g} basis points, if that is a plain return)"
        lines.append(("breaks even", gone if cost > 0 else "at no cost: the spread is not above 0"))
    return lines


def charts(run: Run) -> list[Chart]:
    ic = _summed(run, run.ic, "ic", "Cumulative IC", "A steady signal gives a straight line.")
    late = Chart("Used late", "The score when each prediction is acted on so many batches later.")
    _bars(late, run.late, "batches late", run.metric.title, "score")
    if run.spread.is_empty():
        return [ic, late]
    fifths = Chart(
        "Label by fifth of prediction", "Less its batch's mean, with 95% intervals. 5 is the highest."
    )
    _bars(fifths, run.quantiles, "fifth of each batch", run.task.target, "excess")
    # Labels overlap, so each batch can be given only its share of the capital.
    holding = run.break_even["holding_batches"][0]
    caption = "Before costs" + (f", with 1/{holding} of the capital in each batch." if holding > 1 else ".")
    shares = run.spread.with_columns(pl.col("spread") / holding)
    return [ic, fifths, _summed(run, shares, "spread", "Cumulative spread", caption), late]


def _summed(run: Run, batches: pl.DataFrame, column: str, title: str, caption: str) -> Chart:
    days = batches.group_by("date", maintain_order=True).agg(pl.col(column).sum())
    days = thinned(days.with_columns(pl.col(column).cum_sum()))
    with drawing(chart := Chart(title, caption), run.task.date, "sum") as axes:
        axes.axhline(0, color=GREY, linewidth=0.8)
        x = along(axes, days["date"])
        axes.plot(x, days[column].to_numpy(), "-" if len(x) > 1 else "o", color=INK)
    return chart


def _bars(chart: Chart, table: pl.DataFrame, x_label: str, y_label: str, column: str) -> None:
    """The table's first column names the bars."""
    places: Any = np.arange(table.height)
    with drawing(chart, x_label, y_label) as axes:
        axes.axhline(0, color=GREY, linewidth=0.8)
        axes.bar(places, table[column].to_numpy(), color=PALE)
        axes.vlines(places, table["low"].to_numpy(), table["high"].to_numpy(), color=INK)
        axes.set_xticks(places, list(map(str, table[:, 0])))
