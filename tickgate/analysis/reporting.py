"""HTML pages that open offline."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from tickgate import wording
from tickgate.results.intervals import MIN_DAYS
from tickgate.results.run import Run
from tickgate.results.summary import facts
from tickgate_core.errors import UndefinedMetricError
from tickgate_core.paths import PathArgument
from tickgate_gateway.output import write_text

_PAGES = Environment(
    loader=FileSystemLoader(Path(__file__).parents[1] / "results" / "templates"),
    autoescape=True,
    undefined=StrictUndefined,
)
_PAGES.filters.update(number=wording.number, interval=wording.interval)


def render(template: str, **values: Any) -> str:
    return _PAGES.get_template(template).render(min_days=MIN_DAYS, **values)


def render_card(run: Run) -> str:
    return render("card.html", run=run, facts=facts(run.record, run.budget))


def report(run: Run | PathArgument, out: PathArgument | None = None) -> Path:
    """Write the run's report, by default as `report.html` in its folder, and return the path."""
    from tickgate.analysis import charts

    run = Run(run)
    lines = facts(run.record, run.budget)
    scores, distributions, resources = [], [], []
    if run.batches:
        has_memory = run.resources["memory_bytes"].is_not_null().any()
        resources = [charts.latency(run), *([charts.memory(run)] if has_memory else [])]
    if run.record.scored_rows:
        with suppress(UndefinedMetricError):  # the headline says why
            best = run.baselines.filter(baseline="best constant").row(0, named=True)
            constant, score = wording.number(best["constant"]), wording.number(best["score"])
            lines.insert(0, ("to beat", f"the best constant, {constant}, scores {score}"))
            by_symbol = [charts.by_symbol(run)] if run.task.symbol else []
            scores = [charts.by_day(run), *by_symbol, charts.by_time(run), charts.baselines(run)]
            names = ["target", "prediction", *(["weight"] if run.task.weight else [])]
            distributions = [charts.distribution(run, name) for name in names]
    page = render(
        "run.html",
        title=run.record.predictor,
        run=run,
        facts=lines,
        scores=scores,
        distributions=distributions,
        resources=resources,
    )
    path = Path(out or run.folder / "report.html")
    write_text(path, page)
    return path
