"""Draws a chart as an SVG image that needs no network."""

import base64
import io
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib.dates
import numpy as np
import polars as pl
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from tickgate_core.errors import printable
from tickgate_core.metrics.formulas import Array

INK, PALE, ACCENT, ALARM, GREY = "#1f5fa8", "#a9c4e4", "#d9822b", "#b3261e", "#777777"
_MOST_POINTS = 2000
_FEW_DAYS = np.timedelta64(14, "D")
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
def drawing(chart: Chart, x_label: str, y_label: str, width: float = 6.0) -> Iterator[Any]:
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(width, 3.1))
        # Fixed margins, because an automatic layout draws everything twice.
        axes = figure.add_axes(
            (1.0 / width, 0.16, 1 - 1.2 / width, 0.74), xlabel=printable(x_label), ylabel=printable(y_label)
        )
        yield axes
        if axes.get_legend_handles_labels()[0] and not axes.get_legend():
            axes.legend(
                loc="lower left", bbox_to_anchor=(0, 0.98), ncols=4, columnspacing=1.2, handlelength=1.4
            )
        svg = io.BytesIO()
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Type", "Format")))
    chart.uri = "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


def thinned(points: pl.DataFrame) -> pl.DataFrame:
    return points.gather_every(max(1, math.ceil(points.height / _MOST_POINTS)))


def along(axes: Any, keys: pl.Series) -> Array:
    """Mark the x axis with these dates, times of day or whole numbers, and return where each lies."""
    axis = axes.xaxis
    dates: Any = matplotlib.dates  # it has no annotations
    if keys.dtype == pl.Time:
        axis.set_major_locator(dates.AutoDateLocator(minticks=3, maxticks=7))
        axis.set_major_formatter(dates.DateFormatter("%H:%M" if _spans_minutes(keys) else "%H:%M:%S"))
        return np.asarray(np.datetime64("2000-01-01", "ns") + keys.cast(pl.Int64).to_numpy())
    values = keys.to_numpy()
    if keys.dtype == pl.Date and np.ptp(values) > _FEW_DAYS:
        locator = dates.AutoDateLocator(minticks=3, maxticks=8)
        axis.set_major_locator(locator)
        axis.set_major_formatter(dates.ConciseDateFormatter(locator))
    elif not keys.dtype.is_numeric() or _are_compact_dates(keys):
        places = np.arange(0, len(keys), -(-len(keys) // 4))
        axes.set_xticks(places, [printable(str(key))[:12] for key in keys.gather(places)])
        return np.arange(len(keys))
    else:
        axis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        axes.ticklabel_format(axis="x", style="plain", useOffset=False)
    return values


def _spans_minutes(times: pl.Series) -> bool:
    return bool(np.ptp(times.cast(pl.Int64).to_numpy()) > 300e9)


def _are_compact_dates(numbers: pl.Series) -> bool:
    """Such as 20240131. On a scale of numbers, each new year would leave a wide gap."""
    return bool(numbers.cast(pl.Float64).is_between(1800_01_01, 2200_12_31).all())
