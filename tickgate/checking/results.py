"""What `check` found."""

import textwrap
from dataclasses import dataclass
from typing import Any

from tickgate.printing import Printable
from tickgate.results.budget import Budget
from tickgate_core.errors import ErrorRecord, printable


@dataclass(frozen=True)
class Outcome(Printable):
    scenario: str
    status: str  # "ok", "failed", or "skipped" because the ordinary days fail
    difference: str
    error: ErrorRecord | None = None
    reproduce: str | None = None

    def _text(self) -> str:
        if not self.error:
            why = "not run: the ordinary days fail" if self.status == "skipped" else self.difference
            return f"{self.status:<7} {self.scenario:<20} {why}"
        place = f"at {self.error.batch}: " if self.error.batch else ""
        details = textwrap.indent(f"{place}{self.error.message}\nReproduce: {self.reproduce}", " " * 8)
        return f"FAILED  {self.scenario:<20} {self.difference}\n{details}"


@dataclass(frozen=True)
class Check(Printable):
    """The verdict on a predictor, and what it rests on.

    Attributes:
        budget: Time and memory over the horizon. `None` if the ordinary days fail, or `only=` left it out.
        deterministic: Whether two identical runs agreed. `None` if that was not tried.
    """

    predictor: str
    scenarios: list[Outcome]
    budget: Budget | None
    deterministic: bool | None
    notes: list[str]

    @property
    def passed(self) -> bool:
        """Every scenario is ok, and the budget, if the task has a horizon, is known to fit."""
        return not (self._faults or self._unclear)

    def to_dict(self) -> dict[str, Any]:
        budget = self.budget.to_dict() if self.budget else None
        return super().to_dict() | {"budget": budget, "status": "ok" if self.passed else "failed"}

    def conclusion(self) -> str:
        """What follows the scenarios: the budget, the notes and the verdict."""
        budget = self.budget.lines(brief=False) if self.budget else []
        lines = [f"{'' if index else 'budget':<7} {line}" for index, line in enumerate(budget)]
        lines += [f"note    {note}" for note in self.notes]
        if self._faults:
            verdict = f"would fail: {', '.join(self._faults)}"
        else:
            verdict = "may fail: its budget is unclear" if self._unclear else "passed"
        return printable("\n".join([*lines, f"{self.predictor} {verdict}."]))

    def _text(self) -> str:
        return "\n".join([*map(str, self.scenarios), self.conclusion()])

    @property
    def _faults(self) -> list[str]:
        failed = [outcome.scenario for outcome in self.scenarios if outcome.status == "failed"]
        return failed + (["budget"] if self.budget and self.budget.fits is False else [])

    @property
    def _unclear(self) -> bool:
        return self.budget is not None and self.budget.has_horizon and self.budget.fits is None
