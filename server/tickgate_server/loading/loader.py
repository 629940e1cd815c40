"""Runs the user's code until it yields a predictor."""

import builtins
import importlib
import os
import sys
from collections.abc import Callable
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

from tickgate_core import library_state, pickling
from tickgate_core.errors import ErrorKind, PredictorError, Raised, TickgateError
from tickgate_core.launch import Launch
from tickgate_core.predictor import PredictorSpec
from tickgate_server.baselines import BASELINES
from tickgate_server.handler import Predictor
from tickgate_server.kaggle.package import HostedServer
from tickgate_server.kaggle.paths import KagglePaths
from tickgate_server.kaggle.scratch import Scratch
from tickgate_server.kaggle.surroundings import StandInOnDemand
from tickgate_server.loading.callables import construct, find_callables, module_fit
from tickgate_server.loading.files import run_script
from tickgate_server.loading.signatures import Function
from tickgate_server.loading.submission import Submission
from tickgate_server.tracebacks import load_failure


def load_and_serve(launch: Launch, serve: Callable[[Predictor], None], scratch: Scratch) -> None:
    """Call `serve` with the predictor. It is a callback because a submission serves in mid-script."""
    spec = launch.predictor
    if spec.is_submission:
        vars(builtins).setdefault("display", lambda *values, **_: print(*values))
        if not spec.attribute:
            return Submission(launch, serve, scratch).run_and_serve()
    try:
        predictor = _load(launch, scratch)
    except (TickgateError, KeyboardInterrupt):
        raise
    except BaseException as error:
        message = KagglePaths(launch.stage).restore(load_failure(spec.name, error))
        raise PredictorError(message, ErrorKind.STARTUP, Raised.of(error)) from error
    return serve(predictor)


def _load(launch: Launch, scratch: Scratch) -> Predictor:
    spec, settings = launch.predictor, launch.settings
    if spec.kind == "built-in":
        numbers = [float(spec.attribute)] if spec.attribute else []
        baseline = construct(BASELINES[spec.source], settings, *numbers)
        return Predictor(baseline, getattr(baseline, "fit", None))
    if spec.kind == "copy":
        KagglePaths(launch.stage)
        target, fit, settings, states = pickling.loads(spec.content)
        library_state.set_states(states)
    else:
        target, fit = _named(spec, launch, scratch)
    return Predictor(*find_callables(target, launch.task, settings, fit))


def _named(spec: PredictorSpec, launch: Launch, scratch: Scratch) -> tuple[Any, Function | None]:
    if spec.is_submission:
        module = Submission(launch, lambda predictor: None, scratch).import_only()
    else:
        module = _import(spec, KagglePaths(launch.stage), scratch)
    name = spec.attribute or "predict"
    try:
        target = attrgetter(name)(module)
    except AttributeError as error:
        raise PredictorError(
            f"{spec.source} defines no {name!r}. Name its function or class, as in {spec.source}:NAME.",
            ErrorKind.STARTUP,
        ) from error
    return target, module_fit(target, module)


def _import(spec: PredictorSpec, paths: KagglePaths, scratch: Scratch) -> ModuleType:
    """As a module, so that training code under a main guard stays put."""
    # It may take its function from a submission, whose own call of serve() is then passed over.
    HostedServer.host = lambda server: None
    sys.meta_path.insert(0, StandInOnDemand(scratch))
    sys.path.insert(0, os.getcwd())
    if spec.kind == "module":
        return importlib.import_module(spec.source)
    path = Path(spec.source).resolve()
    sys.argv = [str(path)]
    sys.path.insert(0, str(path.parent))
    return run_script(path, spec.cells()[0], paths, as_main=False)
