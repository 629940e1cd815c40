"""Measures the budget, by replaying the hidden test's length at full size."""

import math
import time
from dataclasses import replace
from typing import Any, Literal

import psutil

from tickgate.checking.scenarios import whole_horizon
from tickgate.checking.trials import Trials
from tickgate.results.budget import Budget, Projection, memory_limit
from tickgate.results.run import Run
from tickgate.wording import duration, size
from tickgate_core.errors import ErrorKind, ErrorRecord, PredictorError, counted, option

MAX_DAYS = 20_000
_MACHINE_SHARE = 0.8  # of the free memory, which a replay may fill
Stop = Literal["memory limit", "machine", "minutes"]


class Horizon:
    """The budget fits only if a replay reached the horizon's last day within every limit."""

    def __init__(self, trials: Trials, minutes: float, progress: bool) -> None:
        self._trials, self._seconds, self._progress = trials, 60 * minutes, progress
        self._limits = trials.sample.task.limits
        self._length = self._limits.horizon_days or 0
        self._free_bytes = _MACHINE_SHARE * psutil.virtual_memory().available
        self._day_ends: list[float] = []
        self._stop: Stop | None = None
        self.fault: ErrorRecord | None = None  # a failure that is no matter of limits

    def budget(self, ordinary: Run) -> Budget:
        if self._length <= len(ordinary.record.days):
            return ordinary.budget
        run, error = self._trials.run(
            whole_horizon(self._trials.sample), progress=self._progress, on_day=self._end_day
        )
        # A failed run also has the days that were answered but not yet reported.
        done = len(self._day_ends) if self._stop else sum(bool(day.memory_bytes) for day in run.record.days)
        if self._stop == "memory limit":
            return self._past_limit(run, "peak_memory_bytes", memory_limit(self._limits), done)
        if not error:
            return run.budget
        if error.kind == ErrorKind.TIMEOUT:
            return self._past_limit(run, "slowest_seconds", self._limits.timeout, done + 1)
        if error.kind == ErrorKind.TOTAL_TIMEOUT:
            return self._past_limit(run, "total_seconds", self._limits.total_timeout, done + 1)
        reached = f"{done:,} of {counted(self._length, 'day')} had no fault"
        if self._stop == "minutes":
            why = f"{reached} in the time allowed. All would take about {duration(self._time_for_all(run))}"
            why += f": pass {option('horizon_minutes', math.inf)}"
        elif self._stop == "machine":
            why = f"{reached} before this machine's memory ran short"
        else:
            why, self.fault = reached, error
        return replace(run.budget, basis=f"unclear, as {why}", clear=False)

    def _end_day(self, peak_bytes: int) -> None:
        self._day_ends.append(time.monotonic())
        taken = self._day_ends[-1] - self._day_ends[0]
        if peak_bytes > (memory_limit(self._limits) or math.inf):
            self._stop = "memory limit"
        elif len(self._day_ends) == self._length:
            return
        elif peak_bytes > self._free_bytes:
            self._stop = "machine"
        elif taken > self._seconds:
            self._stop = "minutes"
        if self._stop:
            kind = ErrorKind.INTERRUPTED if self._stop == "minutes" else ErrorKind.OUT_OF_MEMORY
            raise PredictorError(f"stopped after {duration(taken)}, at {size(peak_bytes)} of memory.", kind)

    def _time_for_all(self, run: Run) -> float:
        """At the pace of the days after the first, which also loads the model."""
        ends = self._day_ends
        return run.record.seconds + (ends[-1] - ends[0]) / (len(ends) - 1) * (self._length - len(ends))

    def _past_limit(self, run: Run, name: str, limit: float | None, day: int) -> Budget:
        """The figures are where the days before were heading."""
        reading = max(one.memory_bytes or 0 for one in run.record.days) if self._stop else 0
        part = getattr(run.budget, name) or Projection(0, limit, 0)
        part = replace(part, projected=max(part.projected, reading, math.nextafter(limit or 0, math.inf)))
        basis = f"a limit was passed on day {day} of {self._length}; it was heading for"
        changed: dict[str, Any] = {name: part}
        return replace(run.budget, basis=basis, clear=True, **changed)
