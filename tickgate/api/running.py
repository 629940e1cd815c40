"""`tickgate.run` and `tickgate.rerun`."""

from __future__ import annotations

from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING

import tickgate_gateway as gateway
from tickgate.hosts.container.options import ContainerOptions
from tickgate.inputs.predictors import copied, parse_predictor
from tickgate.running.executing import execute
from tickgate.running.options import OneRunOptions, RerunOptions, RunOptions, takes
from tickgate.running.spec import RunSpec
from tickgate_core.errors import UsageError, listed, option
from tickgate_core.paths import require_absent
from tickgate_core.predictor import PredictorSpec
from tickgate_protos.wire import with_port

if TYPE_CHECKING:
    from tickgate.results.run import Run

_OF_THE_STAGE = ("kaggle_input", "kaggle_lib", "working", "trust")


@takes(RunOptions)
def run(options: RunOptions) -> Run:
    """Replay data to a predictor, write a run folder, and return the run.

    The predictor gets a process of its own. A callable is copied there, and so stays as it is.

    Raises:
        TickgateError: The run failed. Once it has started, the error's `run` is the failed run.
    """
    spec = _spec(options, _predictor(options))
    spec = replace(
        spec, lockstep=options.lockstep or bool(options.connect), pdb=options.pdb, profile=options.profile
    )
    if options.workers is None and options.remembers_days is None and options.scheduler is None:
        return _saved(execute(spec), options)
    from tickgate.backtesting.splitting import execute_split

    return _saved(execute_split(spec, options.workers, options.remembers_days, options.scheduler), options)


@takes(RerunOptions)
def rerun(options: RerunOptions) -> Run:
    """As `tickgate.run`, but in lock-step, by Kaggle's rules, and with the predictor in a sealed container.

    Raises:
        TickgateError: The run failed. Once it has started, the error's `run` is the failed run.
    """
    predictor = parse_predictor(options.predictor)
    if predictor.kind == "callable":
        raise UsageError("A rerun needs a predictor given by name, such as 'model.py'. Save it in a file.")
    container = ContainerOptions.of(
        **{one.name: getattr(options, one.name) for one in fields(ContainerOptions)}
    )
    spec = replace(_spec(options, predictor), lockstep=True, kaggle_rules=True, container=container)
    return _saved(execute(spec), options)


def _saved(run: Run, options: OneRunOptions) -> Run:
    if options.predictions:
        gateway.write_frame(Path(options.predictions), run.predictions)
    return run


def _spec(options: OneRunOptions, predictor: PredictorSpec) -> RunSpec:
    out = None if options.out is None else Path(options.out)
    if out:
        require_absent(out)
    if options.predictions:
        if Path(options.predictions).suffix not in (".csv", ".parquet"):
            raise UsageError(f"{option('predictions')} takes a file name that ends in .csv or .parquet.")
        require_absent(Path(options.predictions))
    return RunSpec.of(options, predictor, options.data, out=out)


def _predictor(options: RunOptions) -> PredictorSpec:
    if options.connect:
        given = (getattr(options, name) for name in (*_OF_THE_STAGE, "settings", "pdb", "profile"))
        if options.predictor is not None or any(given):
            raise UsageError(
                f"With {option('connect')} the server has the predictor; give it to `tickgate serve`."
            )
        return PredictorSpec("server", with_port(options.connect), with_port(options.connect))
    predictor = parse_predictor(options.predictor)
    if predictor.kind != "callable" or not (options.keep_state or options.pdb):
        return copied(predictor, options.settings or {}, seeded=True)
    if refused := [option(name) for name in _OF_THE_STAGE if getattr(options, name)]:
        raise UsageError(f"A callable that runs in place has no stage, so it cannot take {listed(refused)}.")
    return predictor
