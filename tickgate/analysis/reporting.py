"""A run's report, as one page that opens offline."""

from contextlib import suppress
from pathlib import Path

from tickgate import wording
from tickgate.printing import render
from tickgate.results import charts, trading_charts
from tickgate.results.drawing import Chart
from tickgate.results.run import Run
from tickgate_core.errors import UndefinedMetricError, UsageError, option
from tickgate_core.metrics.days import DaySums
from tickgate_core.metrics.own import is_own
from tickgate_core.paths import PathArgument
from tickgate_gateway import write_text, writing

_PAGE_START = b"<!doctype html"


def report(run: Run | PathArgument, out: PathArgument | None = None) -> Path:
    """Write a run's report, and return its path.

    Args:
        run: A run, its folder, or a backtest's folder for one predictor.
        out: The file to write, by default `report.html` in the folder. It replaces nothing but a page.
    """
    run = Run(run)
    path = Path(out or run.folder / "report.html")
    _require_replaceable(path, run)
    to_beat, scores, distributions, resources = [], [], [], []
    if run.batches:
        has_memory = run.resources["memory_bytes"].is_not_null().any()
        resources = [charts.latency(run), *([charts.memory(run)] if has_memory else [])]
    if run.record.scored_rows:
        with suppress(UndefinedMetricError):  # the headline says why
            scores = _parts(run)
            to_beat = _to_beat(run) + ([str(run.against_last)] if run.against_last else [])
            scores += _against_constants(run)
        names = ["target", "prediction", *(["weight"] if run.task.weight else [])]
        distributions = [charts.distribution(run, name) for name in names]
    is_traded = bool(scores) and run.metric.across_symbols and not is_own(run.metric)
    page = render(
        "run.html",
        title=run.record.predictor,
        run=run,
        facts=[("to beat", text) for text in to_beat] + run.facts() + _closest_features(run),
        trading=trading_charts.charts(run) if is_traded else [],
        trading_facts=trading_charts.facts(run) if is_traded else [],
        scores=scores,
        distributions=distributions,
        resources=resources,
    )
    write_text(path, page)
    return path


def _require_replaceable(path: Path, run: Run) -> None:
    if path.suffix.lower() in (".html", ".htm") and not path.is_dir():
        return
    with writing(path):
        taken = path.resolve().is_relative_to(run.folder.resolve()) or (path.exists() and not path.is_file())
        if not taken and path.exists():
            with path.open("rb") as file:
                taken = file.read(len(_PAGE_START)).lower() not in (b"", _PAGE_START)
    if taken:
        raise UsageError(
            f"{path} is not a place for a report. Give {option('out')} a file name that ends in .html."
        )


def _parts(run: Run) -> list[Chart]:
    """The score by whatever it has more than one of."""
    figures = [*([charts.forecast(run)] if run.against_last else []), charts.by_day(run)]
    if daily := run.metric.daily:
        figures.append(charts.daily(run, DaySums(run.scored, daily), daily.title))
    for table, chart in ((run.by_symbol, charts.by_symbol), (run.by_time, charts.by_time)):
        if table["score"].count() > 1:
            figures.append(chart(run))
    return figures if run.metric.across_symbols else [*figures, charts.deciles(run)]


def _to_beat(run: Run) -> list[str]:
    if run.lead or is_own(run.metric):
        return [str(run.lead)] if run.lead else []
    return [
        f"the best constant, {wording.number(constant)}, scores {wording.number(score)}"
        for _, constant, score in run.baselines.filter(baseline="best constant").rows()
    ]


def _against_constants(run: Run) -> list[Chart]:
    if is_own(run.metric) or run.metric.across_symbols:
        return []
    curve = run.close_up
    return [charts.baselines(run), *([] if curve is None else [charts.close_up(run, curve)])]


def _closest_features(run: Run) -> list[tuple[str, str]]:
    closest = sorted(run.record.closest_features.items(), key=lambda pair: -abs(pair[1]))[:5]
    names = ", ".join(f"{name} {value:+.3f}" for name, value in closest)
    text = f"{names}. These correlate most with {run.task.target}. Could one have seen it?"
    return [("features", text)] if closest else []
