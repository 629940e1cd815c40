"""A backtest's result, as text, JSON and a page."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from tickgate import wording
from tickgate.backtesting import store
from tickgate.printing import Printable, render
from tickgate.results.comparison import Comparison
from tickgate.results.run import Run
from tickgate_core.errors import ErrorKind, ErrorRecord, UsageError, counted, listed
from tickgate_gateway import write_json, write_text

FORMAT_VERSION = 3


@dataclass(frozen=True)
class FoldRun:
    """One predictor on one fold."""

    predictor: str
    fold: str  # its scored dates, FIRST:LAST
    folder: str
    score: float | None
    error: ErrorRecord | None
    reused: bool  # it was finished before the backtest was resumed
    replaced: bool  # it had failed or been interrupted then


@dataclass(frozen=True, repr=False)
class Backtest(Printable):
    """Every predictor on every fold. `result[name]` is one predictor's folds together, as a `Run`."""

    folder: Path
    metric: str
    folds: list[str]
    runs: list[FoldRun]
    pooled: Comparison | None  # of the predictors that finished every fold
    setup: dict[str, str]
    started: str
    moved_aside: Path | None = None  # where the backtest that was in `folder` went
    trusted: list[str] = field(default_factory=list)  # all that its scores take on trust

    @property
    def failures(self) -> list[FoldRun]:
        return [run for run in self.runs if run.error]

    @property
    def folders(self) -> dict[str, Path]:
        """Each predictor's folder, best first. It is found also once a later backtest has moved it."""
        home = store.home(self.folder, self.started)
        found = {run.predictor: home / Path(run.folder).parent.name for run in self.runs}
        return {name: found[name] for name in [*self._ranked(), *found]}

    @property
    def best(self) -> Run:
        """The folds of the predictor that ranks first, as one run."""
        if not self.pooled:
            raise UsageError("No predictor has a score on every fold.")
        return self[self.pooled.ranking[0].name]

    @property
    def table(self) -> pl.DataFrame:
        """A row for each predictor, best first, with its score on each fold and on all of them pooled."""
        rows = [[name, *scores, self._ranked().get(name)] for name, scores in self._scores().items()]
        schema = {"predictor": pl.String} | dict.fromkeys([*self.folds, "pooled"], pl.Float64)
        return pl.DataFrame(rows, schema, orient="row")

    def __getitem__(self, name: str) -> Run:
        if name not in (folders := self.folders):
            raise UsageError(f"The backtest has no predictor {name!r}. It has {listed(list(folders), 20)}.")
        return Run(folders[name])

    def to_dict(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "status": "failed" if self.failures else "ok",
            **super().to_dict(),
            "pooled": self.pooled and self.pooled.to_dict(),
            "folders": {name: str(path) for name, path in self.folders.items()},
        }

    def save(self) -> None:
        """Write `backtest.json`, and remove any page, which would be out of date."""
        write_json(self.folder / store.RECORD, self.to_dict())
        (self.folder / store.PAGE).unlink(missing_ok=True)

    def save_page(self, ranked: Mapping[str, Run]) -> None:
        from tickgate.results import charts

        figures = [charts.against_best(ranked, self.pooled)] if self.pooled and len(ranked) > 1 else []
        figures.append(charts.by_fold(self._scores(), self.folds, self.setup["metric"]))
        text = self._render("backtest.html", title="Walk-forward backtest", figures=figures)
        write_text(self.folder / store.PAGE, text)

    def _text(self) -> str:
        failures = [
            f"{run.predictor} failed on {run.fold}{' ' if run.error.batch else ': '}{run.error}"
            for run in self._first_failures()
            if run.error
        ]
        by_fold = [["predictor", *self.folds, "its folds as one run"]]
        by_fold += [[name, *cells, str(self.folders[name])] for name, cells in self._cells().items()]
        tables = [by_fold, *([self._ranking()] if self.pooled else [])]
        page = store.home(self.folder, self.started) / store.PAGE
        notes = [*self._notes(), *([f"Page: {page}"] if page.exists() else [])]
        return "\n\n".join([*failures, *map(wording.table, tables), "\n".join(notes)]).rstrip()

    def __repr__(self) -> str:
        sizes = counted(len(self.folders), "predictor"), counted(len(self.folds), "fold")
        return f"<Backtest {self.folder}: {' on '.join(sizes)}>"

    def _repr_html_(self) -> str:
        return self._render("backtest_card.html", figures=[], linked=False)

    def _render(self, template: str, **values: Any) -> str:
        return render(
            template,
            result=self,
            ranking=self._ranking() if self.pooled else [],
            cells=self._cells(),
            notes=self._notes(),
            failures=self._first_failures(),
            **{"linked": True} | values,
        )

    def _ranked(self) -> dict[str, float]:
        return {entry.name: entry.score for entry in self.pooled.ranking} if self.pooled else {}

    def _ranking(self) -> list[list[str]]:
        assert self.pooled
        (_, _, *headings), *rows = self.pooled.cells()
        return [["predictor", "pooled", *headings], *rows]

    def _scores(self) -> dict[str, list[float | None]]:
        return {name: [run.score for run in self.runs if run.predictor == name] for name in self.folders}

    def _cells(self) -> dict[str, list[str]]:
        cells: dict[str, list[str]] = {name: [] for name in self.folders}
        for run, number in zip(self.runs, wording.column([run.score for run in self.runs]), strict=True):
            stopped = run.error and run.error.kind == ErrorKind.INTERRUPTED
            cells[run.predictor].append("stopped" if stopped else "failed" if run.error else number)
        return cells

    def _first_failures(self) -> list[FoldRun]:
        first: dict[str, FoldRun] = {}
        for run in self.failures:
            if run.error and run.error.kind != ErrorKind.INTERRUPTED:
                first.setdefault(run.predictor, run)
        return list(first.values())

    def _notes(self) -> list[str]:
        notes = list(self.pooled.notes()) if self.pooled else []
        if self.trusted:
            notes.append(f"On trust: {listed(self.trusted, 6, '; ')}.")
        if reused := sum(run.reused for run in self.runs):
            notes.append(f"Resumed: {reused} of {counted(len(self.runs), 'run')} had finished before.")
        if self.moved_aside:
            notes.append(f"The earlier backtest was moved to {self.moved_aside}.")
        return notes
