"""A ranking of runs, as a table and as text."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

import polars as pl

from tickgate import wording
from tickgate.printing import PrintableTable
from tickgate_core.errors import counted

_HEADINGS = ["score", "95% interval", "against the best", "95% interval", "verdict"]
Verdict = Literal["best", "worse", "luck", "noise", "identical", "too_few_days"]
_VERDICTS: dict[Verdict, str] = {
    "best": "best",
    "worse": "worse than the best",
    "luck": "the gap may be luck",
    "noise": "the difference is within noise",
    "identical": "the same predictions as the best",
    "too_few_days": "too few days to tell",
}


@dataclass(frozen=True)
class Ranked:
    """A run's line in a comparison."""

    name: str
    score: float
    interval: tuple[float, float] | None
    difference: float | None  # from the best, paired by day
    difference_interval: tuple[float, float] | None
    verdict: Verdict


@dataclass(frozen=True)
class Comparison(PrintableTable):
    """Runs from best to worst. `luck` is about how much picking the best of several flatters its score."""

    _has_headings = True

    metric: str
    days: int
    rows: int
    ranking: list[Ranked]
    overlap: int = 1
    luck: float | None = None
    higher_is_better: bool = True

    @property
    def table(self) -> pl.DataFrame:
        return pl.DataFrame([asdict(line) for line in self.ranking])

    def cells(self) -> list[list[str]]:
        """The table as text: a row of headings, then one for each run."""
        lines = self.ranking
        columns = (
            [line.name for line in lines],
            wording.column([line.score for line in lines]),
            wording.intervals([line.interval for line in lines]),
            wording.column([line.difference for line in lines], signed=True, digits=3),
            wording.intervals([line.difference_interval for line in lines]),
            [_VERDICTS[line.verdict] for line in lines],
        )
        return [["run", *_HEADINGS], *map(list, zip(*columns, strict=True))]

    def notes(self) -> list[str]:
        rows = counted(self.rows, "row")
        better = "higher" if self.higher_is_better else "lower"
        notes = [
            f"{self.metric} on {rows}; {better} is better. {wording.resampling(self.days, self.overlap)}"
        ]
        rivals = sum(line.verdict in ("noise", "luck") for line in self.ranking)
        if rivals and self.luck is not None:
            notes.append(
                f"The best of {len(self.ranking)} may be luck: {rivals} of the rest cannot be told from it. "
                f"Being picked flatters its score by about {self.luck:.2g}, so confirm it on other days."
            )
        return notes

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"notes": self.notes()}

    def _footnotes(self) -> list[str]:
        return self.notes()
