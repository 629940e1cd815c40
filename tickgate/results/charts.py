"""The charts of reports and backtests."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.ticker import LogLocator, MaxNLocator

from tickgate.results.comparison import Comparison
from tickgate.results.drawing import ACCENT, ALARM, GREY, INK, PALE, Chart, along, drawing, thinned
from tickgate.results.run import Run
from tickgate.results.tables import gamma_fit
from tickgate_core.errors import printable
from tickgate_core.metrics.days import Breakdown
from tickgate_core.metrics.formulas import Array

_MOST_BARS = 60
_MOST_LINES = 10
_FORECAST_BATCHES = 300


def by_day(run: Run) -> Chart:
    chart, days = Chart("By day", "The line is the score of all days so far."), run.by_day
    with drawing(chart, run.task.date, run.metric.title) as axes:
        x = along(axes, days["date"])
        lines = [(run.breakdown.cumulative(), INK, "cumulative")]
        if run.metric.reference and run.reference:
            lines.append((run.reference.cumulative(), ACCENT, run.metric.reference.title))
        if has_days := days["score"].is_not_null().any():
            _dots(axes, x, days["score"].to_numpy(), "each day")
        for values, colour, label in lines:
            _line(axes, x, values, color=colour, linewidth=2, label=label)
        if not has_days:
            _past_the_start(axes, [values for values, _, _ in lines])
    return chart


def daily(run: Run, days: Breakdown, title: str) -> Chart:
    """Another metric's value on each day, for a metric that one day cannot give."""
    chart = Chart(f"{title[0].upper()}{title[1:]} by day", "The line is the mean of all days so far.")
    with drawing(chart, run.task.date, title) as axes:
        x = along(axes, run.by_day["date"])
        _dots(axes, x, days.by("date"), "each day")
        _line(axes, x, days.cumulative(), color=INK, linewidth=2, label="cumulative")
    return chart


def by_symbol(run: Run) -> Chart:
    chart, symbols = Chart("By symbol"), run.by_symbol
    if symbols.height > _MOST_BARS:
        chart.caption = f"The {_MOST_BARS} symbols with the most rows, of {symbols.height:,}."
        symbols = symbols.top_k(_MOST_BARS, by="rows").sort("symbol")
    with drawing(chart, run.task.symbol or "", run.metric.title) as axes:
        axes.bar(range(symbols.height), symbols["score"].to_numpy(), color=INK)
        names = [printable(str(symbol))[:12] for symbol in symbols["symbol"]]
        step = math.ceil(len(names) * (max(map(len, names)) + 2) / 56)
        axes.set_xticks(range(0, len(names), step), names[::step])
    return chart


def by_time(run: Run) -> Chart:
    chart, times = Chart("By time of day"), run.by_time
    window = max(1, times.height // 20)
    mean = pl.col("score").fill_null(strategy="mean").rolling_mean(window, center=True)
    times = thinned(times.with_columns(mean=mean))
    with drawing(chart, run.task.time or "time of day", run.metric.title) as axes:
        x, marker = along(axes, times["time"]), "o" if window == 1 else ""
        axes.plot(x, times["score"].to_numpy(), color=PALE, linewidth=0.8, marker=marker, label="each step")
        if window > 1:
            axes.plot(x, times["mean"].to_numpy(), color=INK, linewidth=2, label=f"mean of {window} steps")
    return chart


def forecast(run: Run) -> Chart:
    """For the symbol with the most rows."""
    rows, symbol = run.scored, run.scored["symbol"].drop_nulls().mode().min()
    rows = rows if symbol is None else rows.filter(pl.col("symbol") == pl.lit(symbol))
    rows = rows.group_by("date", "time", maintain_order=True).agg(pl.col("target", "prediction").mean())
    whose = "" if symbol is None else f" of {run.task.symbol} {printable(str(symbol))}"
    count = f"{min(rows.height, _FORECAST_BATCHES):,} of {rows.height:,}"
    chart = Chart("Forecast against actual", f"The last {count} batches{whose}.")
    rows = rows.tail(_FORECAST_BATCHES)
    with drawing(chart, run.task.date, run.task.target) as axes:
        x = along(axes, rows["date"] if rows["date"].is_unique().all() else rows["date"].cast(pl.String))
        axes.plot(x, rows["target"].to_numpy(), _marked(x), color=PALE, linewidth=2, label="actual")
        axes.plot(x, rows["prediction"].to_numpy(), _marked(x), color=INK, linewidth=1, label="forecast")
    return chart


def deciles(run: Run) -> Chart:
    chart = Chart("Mean label by decile of prediction", "10 is the highest tenth.")
    with drawing(chart, "decile of prediction", f"mean {run.task.target}") as axes:
        axes.bar(run.deciles["decile"], run.deciles["target"], color=INK)
        axes.set_xticks(range(1, 11))
        axes.set_xlim(0.4, 10.6)
    return chart


def baselines(run: Run) -> Chart:
    chart = Chart("Against constants and noise", "Noise is uniform over the same range.")
    noise = run.baselines.filter(baseline="random")["score"][0]
    with drawing(chart, "constant prediction", run.metric.title) as axes:
        _constants(axes, run, run.baselines.filter(baseline="constant"))
        if noise is not None:
            axes.axhline(noise, color=GREY, linestyle=":", label="random")
    return chart


def close_up(run: Run, curve: pl.DataFrame) -> Chart:
    chart = Chart("Close-up of the best constants")
    with drawing(chart, "constant prediction", run.metric.title) as axes:
        _constants(axes, run, curve)
        if run.interval:
            axes.axhspan(*run.interval, color=PALE, alpha=0.35, linewidth=0, label="its 95% interval")
    return chart


def distribution(run: Run, column: str) -> Chart:
    chart, bins = Chart(column.capitalize()), run.distributions.filter(column=column)
    edges = np.r_[bins["low"], bins["high"][-1]]
    density = bins["rows"].to_numpy() / bins["rows"].sum() / np.diff(edges)
    with drawing(chart, "", "density", width=4.0) as axes:
        axes.xaxis.set_major_locator(MaxNLocator(4))
        axes.stairs(density, edges, fill=True, color=PALE)
        if column == "weight" and (fit := gamma_fit(run.scored)):
            shape, shift, scale = fit
            x = np.linspace(max(edges[0], shift + 0.01 * scale), edges[-1], 200)
            z = (x - shift) / scale
            axes.plot(x, np.exp((shape - 1) * np.log(z) - z - math.lgamma(shape)) / scale, color=ACCENT)
            chart.caption = f"Gamma fit by moments: shape {shape:.3g}, scale {scale:.3g}, shift {shift:.3g}."
        elif column == "weight":
            chart.caption = "No gamma fit: the weights are not skewed to the right."
    return chart


def latency(run: Run) -> Chart:
    chart, days = Chart("Latency", "The run's first batch is exempt from the limit."), run.resources
    kinds = [("median", INK), ("slowest", PALE), ("first", ACCENT)]
    is_daily = (days["batches"] == 1).all()
    with drawing(chart, run.task.date, "seconds a batch") as axes:
        x = along(axes, days["date"])
        for name, colour in kinds[:1] if is_daily else kinds:
            label = "each day" if is_daily else name
            axes.plot(x, days[f"{name}_seconds"], _marked(x), color=colour, label=label)
        if limit := run.task.limits.timeout:
            axes.axhline(limit, color=ALARM, linestyle="--", label="limit")
        axes.set_yscale("log")
        low, high = axes.get_ylim()
        axes.set_ylim(10 ** math.floor(math.log10(low)), 10 ** math.ceil(math.log10(high)))
        axes.yaxis.set_major_locator(LogLocator(numticks=8))
        axes.yaxis.set_major_formatter("{x:g}")
        axes.minorticks_off()
    return chart


def memory(run: Run) -> Chart:
    chart, days = Chart("Memory", "Of the predictor's process, as it reports it."), run.resources
    used, limit = days["memory_bytes"].to_numpy() / 1e9, run.task.limits.memory_gb
    with drawing(chart, run.task.date, "GB") as axes:
        _line(axes, along(axes, days["date"]), used, color=INK, label="each day")
        top = np.nanmax(used)
        if limit and limit < 5 * top:
            axes.axhline(limit, color=ALARM, linestyle="--", label="limit")
            top = max(top, limit)
        elif limit:
            chart.caption += f" The limit, {limit:g} GB, is far above."
        axes.set_ylim(0, 1.1 * top)
    return chart


def by_fold(scores: Mapping[str, Sequence[float | None]], folds: Sequence[str], metric: str) -> Chart:
    chart = Chart("Score by fold", _first_of(len(scores)))
    with drawing(chart, "dates", metric, width=11.0) as axes:
        for name, values in list(scores.items())[:_MOST_LINES]:
            axes.plot(range(len(folds)), np.array(values, dtype=float), "o-", label=_label(name))
        step = math.ceil(len(folds) * (max(map(len, folds)) + 3) / 95)
        axes.set_xticks(range(0, len(folds), step), folds[::step])
        _legend_beside(axes)
    return chart


def against_best(runs: Mapping[str, Run], comparison: Comparison) -> Chart:
    order = [line.name for line in comparison.ranking]
    best = runs[order[0]]
    side = "Below" if best.metric.higher_is_better else "Above"
    caption = f"Each score on all days so far, less the best's. {side} 0 is behind. {_first_of(len(order))}"
    chart, base = Chart("Cumulative difference from the best", caption), best.breakdown.cumulative()
    with drawing(chart, best.task.date, best.metric.title, width=11.0) as axes:
        x = along(axes, best.by_day["date"])
        gaps = {name: runs[name].breakdown.cumulative() - base for name in order[:_MOST_LINES]}
        for name, values in gaps.items():
            _line(axes, x, values, label=_label(name))
        _past_the_start(axes, list(gaps.values()))
        _legend_beside(axes)
    return chart


def _constants(axes: Any, run: Run, curve: pl.DataFrame) -> None:
    style = "o" if run.metric.predicts == "class" else "-"
    axes.plot(curve["constant"], curve["score"].to_numpy(), style, color=ACCENT, label="constant")
    if run.score is not None:
        axes.axhline(run.score, color=INK, label="this run")


def _marked(x: Array) -> str:
    return ".-" if len(x) <= _MOST_BARS else "-"


def _line(axes: Any, x: Array, values: Array, **style: Any) -> None:
    known = ~np.isnan(values)
    axes.plot(x[known], values[known], "-" if known.sum() > 1 else "o", **style)


def _dots(axes: Any, x: Array, values: Array, label: str) -> None:
    size = 5 if len(x) <= 200 else 3
    axes.plot(x, values, "o", color=PALE, markersize=size, markeredgewidth=0, label=label)


def _past_the_start(axes: Any, lines: list[Array]) -> None:
    """Scale the y axis without the first days, on which a cumulative score swings widely."""
    later = np.array(lines)[:, len(lines[0]) // 10 :]
    later = later[~np.isnan(later)]
    if later.size and (spread := np.ptp(later)):
        axes.set_ylim(later.min() - 0.15 * spread, later.max() + 0.15 * spread)


def _label(name: str) -> str:
    text = printable(name)
    return " " + (text if len(text) <= 34 else "…" + text[-33:])  # a leading underscore would hide it


def _first_of(count: int) -> str:
    return f"The best {_MOST_LINES} of {count} are shown." if count > _MOST_LINES else ""


def _legend_beside(axes: Any) -> None:
    axes.set_position((0.08, 0.16, 0.65, 0.8))
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1.04), labelspacing=0.35)
