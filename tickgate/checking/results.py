"""What `check` found."""

import textwrap
from dataclasses import asdict, dataclass
from typing import Any

import msgspec

from tickgate.results.budget import Budget
from tickgate_core.errors import ErrorRecord, printable


@dataclass(frozen=True)
class Outcome:
    scenario: str
    status: str  # "ok", "failed", or "skipped" because the ordinary days fail
    difference: str
    error: ErrorRecord | None = None
    reproduce: str | None = None

    def __str__(self) -> str:
        if not self.error:
            why = "not run: the ordinary days fail" if self.status == "skipped" else self.difference
            return f"{self.status:<7} {self.scenario:<20} {why}"
        place = f"at {self.error.batch}: " if self.error.batch else ""
        details = textwrap.indent(f"{place}{self.error.message}\nReproduce: {self.reproduce}", " " * 8)
        return printable(f"FAILED  {self.scenario:<20} {self.difference}\n{details}")


@dataclass(frozen=True)
class Check:
    predictor: str
    scenarios: list[Outcome]
    budget: Budget | None
    deterministic: bool | None
    notes: list[str]

    @property
    def passed(self) -> bool:
        over_budget = self.budget is not None and self.budget.fits is False
        return not over_budget and all(outcome.status == "ok" for outcome in self.scenarios)

    def to_dict(self) -> dict[str, Any]:
        budget = self.budget.to_dict() if self.budget else None
        return dict(msgspec.to_builtins(asdict(self))) | {
            "status": "ok" if self.passed else "failed",
            "budget": budget,
        }

    def conclusion(self) -> str:
        lines = (
            [f"{'' if index else 'budget':<7} {line}" for index, line in enumerate(self.budget.lines())]
            if self.budget
            else []
        )
        lines += [f"note    {note}" for note in self.notes]
        faults = [outcome.scenario for outcome in self.scenarios if outcome.status == "failed"]
        faults += ["budget"] if self.budget and self.budget.fits is False else []
        verdict = f"would fail: {', '.join(faults)}" if faults else "passed"
        return printable("\n".join([*lines, f"{self.predictor} {verdict}."]))

    def __str__(self) -> str:
        return "\n".join([*map(str, self.scenarios), self.conclusion()])
