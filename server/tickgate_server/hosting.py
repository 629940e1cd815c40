"""Loads a predictor in this process and serves it."""

import faulthandler
import multiprocessing
import os
import pickle
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import cloudpickle
import msgspec
import polars as pl

from tickgate_core.errors import ErrorKind, PredictorError, TickgateError, option
from tickgate_core.launch import Launch
from tickgate_core.stage import KAGGLE
from tickgate_core.task import Task
from tickgate_core.workspace import Ending, Workspace
from tickgate_server import notices, state
from tickgate_server.debugging import observed
from tickgate_server.handler import Predictor
from tickgate_server.kaggle.package import SCRATCH_VARIABLE, HostedServer
from tickgate_server.kaggle.rules import WORKER_SERVES
from tickgate_server.kaggle.scratch import Scratch
from tickgate_server.kaggle.surroundings import NO_TICKGATE
from tickgate_server.loading.callables import find_callables
from tickgate_server.loading.loader import load_and_serve
from tickgate_server.loading.submission import Submission
from tickgate_server.memory import MemoryGauge
from tickgate_server.service import Server
from tickgate_server.tracebacks import format_error
from tickgate_server.withholding import withhold

Wait = Callable[[Server], object]


def host(launch: Launch, address: str, wait: Wait, workspace: Workspace | None = None) -> None:
    """Serve until `wait` returns. Without a workspace there is no history for `fit`."""
    if launch.stage.submission and address.startswith("unix:"):  # it is about to change folder
        address = f"unix:{Path(address.removeprefix('unix:')).absolute()}"
    parent = workspace.root if workspace else None
    with (
        tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True) as folder,
        _serving(launch, address, wait, workspace) as serve,
    ):
        scratch = Scratch(Path(folder).absolute())
        if launch.predictor.is_submission:
            scratch.session.write_bytes(cloudpickle.dumps((launch, address, workspace)))
        load_and_serve(launch, serve, scratch)


def host_for_gateway(folder: str) -> None:
    """The life of a process that a gateway started for one run."""
    workspace = Workspace(Path(folder))
    with _reporting_to(workspace):
        host(pickle.loads(workspace.launch.read_bytes()), workspace.address, _until_finished, workspace)


def host_copy(folder: str, address: str) -> None:
    """The life of a process that serves a copy of a notebook's predictor to whichever gateway comes."""
    workspace = Workspace(Path(folder))

    def wait(server: Server) -> None:
        workspace.listening.touch()
        threading.Event().wait()

    with _reporting_to(workspace):
        host(pickle.loads(workspace.launch.read_bytes()), address, wait)


def host_in_child(server: HostedServer) -> None:
    """Serve from a process that a submission started, as with `!python go.py`."""
    scratch = Scratch(Path(os.environ[SCRATCH_VARIABLE]))
    if multiprocessing.current_process().name != "MainProcess":
        return scratch.leave_notice(WORKER_SERVES, kaggle_rejects=True)
    if scratch.outcome.exists():  # another process has served
        return None
    launch, address, workspace = pickle.loads(scratch.session.read_bytes())
    scratch.outcome.touch()
    if "tickgate" in sys.modules:
        notices.kaggle_would_reject(NO_TICKGATE)
    try:
        with _reporting_to(workspace), _serving(launch, address, _until_finished, workspace) as serve:
            Submission(launch, serve, scratch).serve(server)
        sys.exit(0)
    except SystemExit as end:
        scratch.outcome.write_text(str(end.code))
        raise


@contextmanager
def host_in_place(launch: Launch, workspace: Workspace) -> Iterator[Server]:
    """Serve a callable of this process to the gateway that shares `workspace`, until the block ends."""
    with ExitStack() as stack:
        stack.callback(notices.forget)
        stack.callback(state.end, state.begin(launch.task))  # a constructor may ask for the task
        predictor = Predictor(*find_callables(launch.predictor.content, launch.task, launch.settings))
        wrap = stack.enter_context(observed(workspace, pdb=launch.pdb, profile=launch.profile))
        server = Server(wrap(predictor), workspace.address, workspace)
        stack.callback(server.stop)
        yield server


def serve_here(predict: Callable[..., Any], task: Task, address: str) -> Server:
    """Serve a callable of this process to whichever gateway comes."""
    return Server(_fitted_on_nothing(Predictor(*find_callables(predict, task, {})), task), address, task=task)


def _fitted_on_nothing(predictor: Predictor, task: Task) -> Predictor:
    """For a server that is started by hand, and so has no history: `fit` is still called."""
    if predictor.fit:
        types = {name: getattr(pl, task.types.get(name, ""), pl.Float64) for name in task.train_columns}
        try:
            predictor.fit(pl.LazyFrame(schema=types))
        except Exception as error:
            raise PredictorError(
                f"fit raised:\n{format_error(error)}It was given no days of history: a server has none. "
                f"Train before serving, or use `tickgate run` with {option('days')}.",
                ErrorKind.STARTUP,
            ) from error
        notices.note("fit was given no days of history, since a separate server has none.")
    return replace(predictor, fit=None)


def _until_finished(server: Server) -> None:
    server.finished.wait()


@contextmanager
def _serving(
    launch: Launch, address: str, wait: Wait, workspace: Workspace | None
) -> Iterator[Callable[[Predictor], None]]:
    state.begin(launch.task)
    withhold(launch.stage.withheld, launch.stage.stand_in or KAGGLE)
    gauge = MemoryGauge()  # before loading, so that the first reading includes it
    with observed(workspace, pdb=launch.pdb, profile=launch.profile) as wrap:

        def serve(loaded: Predictor) -> None:
            ready = loaded if workspace else _fitted_on_nothing(loaded, launch.task)
            server = Server(wrap(ready), address, workspace, gauge, launch.task)
            try:
                wait(server)
            finally:
                server.stop()

        yield serve


@contextmanager
def _reporting_to(workspace: Workspace | None) -> Iterator[None]:
    """Leave the gateway what it needs to say where this process hung or crashed, or why it did not start."""
    if not workspace:
        yield
        return
    # faulthandler needs no interpreter lock, so it also reports from inside compiled code.
    stacks = workspace.stacks.open("a")
    faulthandler.enable(stacks)
    faulthandler.register(signal.SIGUSR2, stacks)
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]  # prints must outlive a crash
    try:
        yield
    except TickgateError as error:
        failure = Ending(error.kind, error.message, error.raised)
        workspace.startup_error.write_bytes(msgspec.json.encode(failure))
        sys.exit(error.exit_status)
