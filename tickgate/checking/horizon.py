"""Finds the budget by replaying the horizon's days: thinned, and at full size unless nothing grows."""

import math
import time
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl
import psutil

from tickgate.checking import thinning
from tickgate.checking.scenarios import Scenario
from tickgate.checking.trials import Trials
from tickgate.results.budget import Budget, Projection, memory_limit, project
from tickgate.results.run import Run
from tickgate.wording import counted, duration, size
from tickgate_core.errors import ErrorKind, ErrorRecord, PredictorError

NAME = "horizon"
MAX_DAYS = 20_000
_THIN_STEPS, _DENSER_STEPS = 8, 32
_FEW_BATCHES = 5000  # a horizon this small is not worth thinning
_MACHINE_SHARE = 0.8  # of the free memory, which a replay may fill
_GO_ON = "`horizon_minutes=inf` replays them all"


class _Replayed(NamedTuple):
    run: Run
    days: pl.DataFrame  # the resources of its whole days
    stop: str | None  # "limit", "fault", "machine" or "minutes", if it ended early


class Horizon:
    def __init__(self, trials: Trials, ordinary: Run, minutes: float, progress: bool) -> None:
        self._trials, self._ordinary, self._progress = trials, ordinary, progress
        self._limits = ordinary.task.limits
        self._length, self._seconds = self._limits.horizon_days or 0, 60 * minutes
        self.fault: ErrorRecord | None = None  # a failure on full days that is no matter of limits

    def budget(self) -> Budget:
        ordinary, steps = self._ordinary, self._trials.sample.steps
        if self._length <= len(ordinary.record.days) or ordinary.budget.fits is False:
            return ordinary.budget
        thin = None
        if steps > _DENSER_STEPS and steps * self._length > _FEW_BATCHES and self._seconds < math.inf:
            thin = self._replay("horizon-thin", _spread(_THIN_STEPS, steps))
            if thin.stop == "limit":
                return self._past_limit(thin)
            if not thin.stop and thinning.is_level(ordinary.resources, thin.days, self._limits):
                days = thinning.scale_up(ordinary.resources, thin.days)[0]
                return self._of(days, f"steady on {self._sizes(ordinary.resources, thin)}")

        full = self._replay(NAME)
        if full.stop == "limit":
            return self._past_limit(full)
        self.fault = full.run.error if full.stop == "fault" else None
        seen = max(full.days, ordinary.resources, key=len)
        budget = project(seen, full.run.record.startup_seconds, self._limits)
        if budget.clear or self.fault:
            return budget
        if full.stop == "machine":
            return self._unclear(budget, f"this machine's memory ran short after {counted(len(seen), 'day')}")
        if thin and not thin.stop:
            return self._estimate(seen, thin, full.run)
        return self._unclear(budget, f"{len(seen)} of {self._length} days are too few ({_GO_ON})")

    def _estimate(self, seen: pl.DataFrame, thin: _Replayed, full: Run) -> Budget:
        """For a predictor that is too slow for the whole horizon."""
        steps, usual = self._trials.sample.steps, float(np.median(seen["median_seconds"]))
        affordable = int(self._seconds / 2 / self._length / usual)
        kept = _spread(min(max(_DENSER_STEPS, affordable), steps // 2), steps) + _slow_steps(full)
        denser = self._replay("horizon-denser", kept)
        if denser.stop == "limit":
            return self._past_limit(denser)
        scaled = partial(thinning.scale_up, seen, thin.days, denser.days)
        worst, foretold = (seen, False) if denser.stop else scaled(at_worst=True)
        if not foretold:
            why = f"it acts otherwise on thinned days than on {len(seen)} full ones ({_GO_ON})"
            return self._unclear(project(seen, full.record.startup_seconds, self._limits), why)
        budget = self._of(worst, f"estimated from {self._sizes(seen, denser)}")
        # A window that is counted in rows never fills on thinned days, so only full ones are proof.
        why = f"{self._sizes(seen, denser)} point past a limit ({_GO_ON})"
        return self._unclear(budget, why) if budget.over else self._of(scaled()[0], budget.basis)

    def _replay(self, name: str, steps: list[int] | None = None) -> _Replayed:
        """All of the horizon's days, with only `steps` of each if those are given."""
        length, cap = self._length, memory_limit(self._limits) or math.inf
        room = _MACHINE_SHARE * psutil.virtual_memory().available
        ends: list[float] = []
        stops: list[str] = []

        def end_of_day(peak: int) -> None:
            ends.append(time.monotonic())
            taken, done = ends[-1] - ends[0], len(ends)
            late = steps is None and min(taken, taken / done * (length - done)) > self._seconds
            if stop := "limit" if peak > cap else "machine" if peak > room else "minutes" if late else None:
                stops.append(stop)
                kind = ErrorKind.INTERRUPTED if stop == "minutes" else ErrorKind.OUT_OF_MEMORY
                raise PredictorError(f"stopped after {duration(taken)}, at {size(peak)} of memory.", kind)

        sample = self._trials.sample

        def thinned(day: pl.DataFrame) -> pl.DataFrame:
            return day if steps is None else sample.thinned(day, steps)

        unscored = min(self._limits.unscored_days or 0, length - 1)
        scenario = Scenario(
            name, "", lambda _: [*map(thinned, sample.before), *sample.days(length, thinned)], unscored
        )
        run = self._trials.run(scenario, progress=self._progress, on_memory=end_of_day)
        if run.error:
            stops.append(
                "limit" if run.error.kind in (ErrorKind.TIMEOUT, ErrorKind.TOTAL_TIMEOUT) else "fault"
            )
        whole = sum(bool(day.memory_bytes) for day in run.record.days)
        days = run.resources.head(whole) if whole else pl.DataFrame()
        return _Replayed(run, days, stops[0] if stops else None)

    def _past_limit(self, replayed: _Replayed) -> Budget:
        """What thinned days pass, full ones would. The figures are where the days before were heading."""
        run, days, limits = replayed.run, replayed.days, self._limits
        budget = project(days, run.record.startup_seconds, limits)
        assert run.error
        name, limit, reading = {
            ErrorKind.TIMEOUT: ("slowest_seconds", limits.timeout, 0),
            ErrorKind.TOTAL_TIMEOUT: ("total_seconds", limits.total_timeout, 0),
            ErrorKind.OUT_OF_MEMORY: (
                "peak_memory_bytes",
                memory_limit(limits),
                days["memory_bytes"][-1] if len(days) else 0,
            ),
        }[run.error.kind]
        part = getattr(budget, name) or Projection(0, limit, 0)
        part = replace(part, projected=max(part.projected, reading, math.nextafter(limit or 0, math.inf)))
        day = len(days) + (run.error.kind != ErrorKind.OUT_OF_MEMORY)
        steps = (
            f", with only {days['batches'][0]} steps a day" if len(days) and run.folder.name != NAME else ""
        )
        basis = f"a limit was passed on day {day} of {self._length}{steps}; it was heading for"
        return replace(budget, basis=basis, clear=True, **{name: part})

    def _of(self, days: pl.DataFrame, basis: str) -> Budget:
        return replace(project(days, self._ordinary.record.startup_seconds, self._limits), basis=basis)

    def _sizes(self, full: pl.DataFrame, thin: _Replayed) -> str:
        return f"{counted(len(full), 'full day')} and all {self._length} with {thin.days['batches'][0]} steps"

    @staticmethod
    def _unclear(budget: Budget, why: str) -> Budget:
        return replace(budget, basis=f"unclear, as {why}", clear=False)


def _spread(count: int, steps: int) -> list[int]:
    """A day's last step is always kept, and is not among these."""
    return [number * (steps - 1) // (count - 1) for number in range(count - 1)]


def _slow_steps(run: Run) -> list[int]:
    """The steps that were some day's slowest by far: a model may refit at one of them."""
    seconds = pl.col("seconds")
    days = run.by_batch.group_by("date").agg(
        step=seconds.arg_max(), slow=seconds.max() > 10 * seconds.median()
    )
    return days.filter("slow")["step"].unique().to_list()
