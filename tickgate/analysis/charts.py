"""Charts as SVG images that need no network."""

import base64
import io
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np
import polars as pl
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from tickgate.results.run import Run
from tickgate.results.tables import gamma_fit
from tickgate_core.errors import printable

_INK, _PALE, _ACCENT, _ALARM = "#1f5fa8", "#a9c4e4", "#d9822b", "#b3261e"
_MOST_BARS = 60
_MOST_POINTS = 2000
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "tickgate",
    "text.parse_math": False,  # users' names stay text
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#eceff3",
    "legend.frameon": False,
}


@dataclass
class Chart:
    title: str
    caption: str = ""
    uri: str = ""


@contextmanager
def _drawing(chart: Chart, x_label: str, y_label: str, width: float = 6.0) -> Iterator[Any]:
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(width, 3.1))
        # Fixed margins, because an automatic layout draws everything twice.
        axes = figure.add_axes(
            (0.85 / width, 0.16, 1 - 1.0 / width, 0.74), xlabel=printable(x_label), ylabel=y_label
        )
        yield axes
        if axes.get_legend_handles_labels()[0] and not axes.get_legend():
            axes.legend(
                loc="lower left", bbox_to_anchor=(0, 0.98), ncols=4, columnspacing=1.2, handlelength=1.4
            )
        svg = io.BytesIO()
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Type", "Format")))
    chart.uri = "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


def _whole_numbers(axes: Any) -> None:
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    axes.ticklabel_format(axis="x", style="plain", useOffset=False)


def by_day(run: Run) -> Chart:
    chart, days = Chart("By day", "The line is the score of all days so far."), run.by_day
    with _drawing(chart, run.task.date, run.metric.title) as axes:
        axes.plot(days["date"], days["score"], "o", color=_PALE, markersize=5, label="each day")
        axes.plot(days["date"], days["cumulative"], color=_INK, linewidth=2, label="cumulative")
        _whole_numbers(axes)
    return chart


def by_symbol(run: Run) -> Chart:
    chart, symbols = Chart("By symbol"), run.by_symbol
    if symbols.height > _MOST_BARS:
        chart.caption = f"The {_MOST_BARS} symbols with the most rows, of {symbols.height:,}."
        symbols = symbols.top_k(_MOST_BARS, by="rows").sort("symbol")
    with _drawing(chart, run.task.symbol or "", run.metric.title) as axes:
        axes.bar(range(symbols.height), symbols["score"].to_numpy(), color=_INK)
        names = [printable(str(symbol))[:12] for symbol in symbols["symbol"]]
        step = math.ceil(len(names) * (max(map(len, names)) + 2) / 56)
        axes.set_xticks(range(0, len(names), step), names[::step])
    return chart


def by_time(run: Run) -> Chart:
    chart, times = Chart("By time of day"), run.by_time
    window = max(1, times.height // 20)
    times = times.with_columns(
        mean=pl.col("score").fill_null(strategy="mean").rolling_mean(window, center=True)
    )
    times = times.gather_every(math.ceil(times.height / _MOST_POINTS))
    with _drawing(chart, run.task.time or "", run.metric.title) as axes:
        marker = "o" if window == 1 else ""
        axes.plot(times["time"], times["score"], color=_PALE, linewidth=0.8, marker=marker, label="each step")
        if window > 1:
            axes.plot(times["time"], times["mean"], color=_INK, linewidth=2, label=f"mean of {window} steps")
        _whole_numbers(axes)
    return chart


def baselines(run: Run) -> Chart:
    chart = Chart("Against constants and noise", "Noise is uniform over the same range.")
    constants = run.baselines.filter(baseline="constant")
    noise = run.baselines.filter(baseline="random")["score"][0]
    with _drawing(chart, "constant prediction", run.metric.title) as axes:
        style = "o" if run.metric.predicts == "class" else "-"
        axes.plot(constants["constant"], constants["score"], style, color=_ACCENT, label="constant")
        if noise is not None:
            axes.axhline(noise, color="#777777", linestyle=":", label="random")
        if run.score is not None:
            axes.axhline(run.score, color=_INK, label="this run")
    return chart


def distribution(run: Run, column: str) -> Chart:
    chart, bins = Chart(column.capitalize()), run.distributions.filter(column=column)
    edges = np.r_[bins["low"], bins["high"][-1]]
    density = bins["rows"].to_numpy() / bins["rows"].sum() / np.diff(edges)
    with _drawing(chart, "", "density", width=4.0) as axes:
        axes.stairs(density, edges, fill=True, color=_PALE)
        if column == "weight" and (fit := gamma_fit(run.scored)):
            shape, shift, scale = fit
            x = np.linspace(max(edges[0], shift + 0.01 * scale), edges[-1], 200)
            z = (x - shift) / scale
            axes.plot(x, np.exp((shape - 1) * np.log(z) - z - math.lgamma(shape)) / scale, color=_ACCENT)
            chart.caption = f"Gamma fit by moments: shape {shape:.3g}, scale {scale:.3g}, shift {shift:.3g}."
        elif column == "weight":
            chart.caption = "No gamma fit: the weights are not skewed to the right."
    return chart


def latency(run: Run) -> Chart:
    chart, days = Chart("Latency", "The run's first batch is exempt from the limit."), run.resources
    with _drawing(chart, run.task.date, "seconds a batch") as axes:
        for name, colour in (("median", _INK), ("slowest", _PALE), ("first", _ACCENT)):
            axes.plot(days["date"], days[f"{name}_seconds"], ".-", color=colour, label=name)
        _limit(axes, run.task.limits.timeout)
    return chart


def memory(run: Run) -> Chart:
    chart, days = Chart("Memory", "Of the predictor's process, as it reports it."), run.resources
    with _drawing(chart, run.task.date, "GB") as axes:
        axes.plot(days["date"], days["memory_bytes"] / 1e9, ".-", color=_INK, label="each day")
        _limit(axes, run.task.limits.memory_gb)
    return chart


def _limit(axes: Any, limit: float | None) -> None:
    if limit:
        axes.axhline(limit, color=_ALARM, linestyle="--", label="limit")
    axes.set_yscale("log")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()
    _whole_numbers(axes)


def by_fold(scores: dict[str, list[float | None]], folds: list[str], metric: str) -> Chart:
    chart = Chart("Score by fold")
    with _drawing(chart, "dates", metric, width=11.0) as axes:
        for name, values in scores.items():
            axes.plot(folds, np.array(values, dtype=float), "o-", label=" " + printable(name)[-30:])
        axes.set_position((0.08, 0.16, 0.65, 0.8))
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return chart
