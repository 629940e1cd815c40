"""A backtest's table, as text, JSON and a page."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from tickgate import wording
from tickgate.analysis.comparing import HEADINGS, Comparison
from tickgate_core.errors import ErrorRecord, printable
from tickgate_gateway.output import write_json, write_text

RECORD, PAGE = "backtest.json", "backtest.html"
FORMAT_VERSION = 1


@dataclass(frozen=True)
class FoldRun:
    predictor: str
    fold: str  # its scored dates, FIRST:LAST
    folder: str
    score: float | None
    error: ErrorRecord | None
    reused: bool
    replaced: bool  # an earlier run stood here, but had failed or was out of date


@dataclass(frozen=True)
class Backtest:
    folder: Path
    metric: str
    folds: list[str]
    runs: list[FoldRun]
    pooled: Comparison | None  # of the predictors that finished every fold

    @property
    def failures(self) -> list[FoldRun]:
        return [run for run in self.runs if run.error]

    @property
    def table(self) -> pl.DataFrame:
        pooled = {standing.name: standing.score for standing in self.pooled.ranking} if self.pooled else {}
        rows = [[name, *scores, pooled.get(name)] for name, scores in self._scores().items()]
        schema = {"predictor": pl.String} | dict.fromkeys([*self.folds, "pooled"], pl.Float64)
        return pl.DataFrame(rows, schema, orient="row")

    def to_dict(self) -> dict[str, Any]:
        status = "failed" if self.failures else "ok"
        return dict(
            {"format_version": FORMAT_VERSION, "status": status}
            | msgspec.to_builtins(asdict(self), enc_hook=str)
            | {"folder": str(self.folder)}
        )

    def save(self) -> None:
        from tickgate.analysis.charts import by_fold
        from tickgate.analysis.reporting import render

        write_json(self.folder / RECORD, self.to_dict())
        chart = by_fold(self._scores(), self.folds, self.metric)
        values = {"rows": self._rows(), "notes": self._notes(), "failures": self.failures, "chart": chart}
        write_text(
            self.folder / PAGE,
            render("backtest.html", title="Walk-forward backtest", folds=len(self.folds), **values),
        )

    def __str__(self) -> str:
        failures = {run.predictor: run for run in reversed(self.failures)}  # each predictor's first
        lines = [
            f"{run.predictor} failed on {run.fold}"
            + (f" at {run.error.batch}" if run.error.batch else "")
            + f": {run.error.message}\n"
            for run in failures.values()
            if run.error
        ]
        return printable(
            "\n".join([*lines, wording.table(self._rows()), *self._notes(), f"Page: {self.folder / PAGE}"])
        )

    def _scores(self) -> dict[str, list[float | None]]:
        names = [standing.name for standing in self.pooled.ranking] if self.pooled else []
        names += [run.predictor for run in self.runs]
        return {name: [run.score for run in self.runs if run.predictor == name] for name in names}

    def _rows(self) -> list[list[str]]:
        pooled = {standing.name: standing.cells() for standing in self.pooled.ranking} if self.pooled else {}
        rows = [["predictor", *self.folds, "pooled", *HEADINGS[1:]]]
        for name in self._scores():
            cells = [
                "failed" if run.error else wording.number(run.score)
                for run in self.runs
                if run.predictor == name
            ]
            rows.append([name, *cells, *pooled.get(name, ["-"] * len(HEADINGS))])
        return rows

    def _notes(self) -> list[str]:
        reused: dict[str, list[str]] = {}
        for run in self.runs:
            if run.reused:
                reused.setdefault(run.predictor, []).append(run.fold)
        which = "; ".join(f"{name} on {', '.join(folds)}" for name, folds in reused.items())
        count = f"Reused {sum(map(len, reused.values()))} of {wording.counted(len(self.runs), 'run')}"
        notes = [self.pooled.basis()] if self.pooled else []
        notes.append(f"{count}: {which}." if which else f"{count}.")
        if replaced := sum(run.replaced for run in self.runs):
            notes.append(
                f"Replaced {wording.counted(replaced, 'earlier run')} that had failed or gone out of date."
            )
        return notes
