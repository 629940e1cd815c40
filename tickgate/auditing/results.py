"""What an audit found."""

import textwrap
from dataclasses import dataclass, field
from typing import Any, Literal

from tickgate.printing import Printable
from tickgate_core.errors import counted, listed, option


@dataclass(frozen=True)
class Finding:
    """One fault. `column` is `None` if it is one of rows, or of the whole function.

    Attributes:
        row: The keys of the first row at fault.
        with_all: Its value when `prepare` is given all the data.
        at_the_time: Its value when `prepare` is given only what was known at `cut`.
        reads_ahead: By how many batches, at least.
        delay: For a label, the delay that would be right, if any is.
    """

    kind: Literal["feature", "label", "rows", "unstable", "ignores_argument", "reads_data", "raises"]
    cause: str
    column: str | None = None
    row: dict[str, str] = field(default_factory=dict)
    with_all: str = ""
    at_the_time: str = ""
    cut: str = ""
    reads_ahead: int | None = None
    delay: int | str | None = None

    def __str__(self) -> str:
        subject = self.column or ("rows" if self.kind == "rows" else "prepare")
        if not self.row:
            return f"{subject}: {self.cause}"
        place = ", ".join(f"{key} {value}" for key, value in self.row.items())
        seen = f"at {place} it is {self.with_all}"
        if self.kind == "unstable":
            seen += f" in one call, and {self.at_the_time} in the same call again"
        else:
            seen += f" with all the data, but {self.at_the_time} with that up to {self.cut}"
        reach = f" It reads at least {counted(self.reads_ahead, 'batch')} ahead." if self.reads_ahead else ""
        return f"{subject}: {seen}.{reach}\n{textwrap.indent(self.cause, '  ')}"


@dataclass(frozen=True)
class Audit(Printable):
    """The faults of a task's `prepare`, and how hard they were looked for.

    Attributes:
        batches: How many the data has. A cut can follow any of them but the last.
        cuts: How many were tried.
        skipped: At how many more the function raised.
        cost: The rows that the function was given, in multiples of all the raw rows.
        unproven_delays: Labels that were there before they are due, so that the audit cannot tell when they
            were really known.
        unhidden: Those of them that are made from raw columns which the audit could not hide.
    """

    findings: list[Finding]
    batches: int = 0
    cuts: int = 0
    skipped: int = 0
    cost: float = 0.0
    unproven_delays: list[str] = field(default_factory=list)
    unhidden: list[str] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        return not self.findings

    @property
    def trusted(self) -> list[str]:
        """What a score on the prepared rows still takes on trust."""
        if not self.cuts:
            return ["that prepare does not look ahead, and the labels' delay"]
        found = ["that the raw data, and any other file that prepare reads, is as it was known at the time"]
        if self.cuts < self.batches - 1:
            found.append(f"a look-ahead on few rows, which only {option('cuts', 'all')} is sure to find")
        if self.unproven_delays:
            found.append(f"the delay of {listed(self.unproven_delays)}, which needs no later raw rows")
        if self.unhidden:
            columns = f"the raw columns behind {listed(self.unhidden)}"
            found.append(f"that no feature uses too soon {columns}: name them as labels")
        return found

    @property
    def summary(self) -> str:
        tried = f"{counted(self.cuts, 'cut')} among {counted(self.batches, 'batch')}"
        skipped = f"; it raised at {self.skipped:,} more" if self.skipped else ""
        found = counted(len(self.findings), "fault") if self.findings else "no look-ahead"
        return f"The audit of prepare found {found}" + (f", with {tried}{skipped}." if self.cuts else ".")

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"trusted": self.trusted, "status": "ok" if self.passed else "failed"}

    def _text(self) -> str:
        trusted = [f"On trust: {'; '.join(self.trusted)}."] if self.passed else []
        return "\n".join([*map(str, self.findings), self.summary, *trusted])
