"""`tickgate.run`. It starts the predictor before importing any data library, so that both load at once."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tickgate.arguments import (
    Days,
    PathArgument,
    input_folder,
    parse_days,
    require_absent,
    require_at_least,
    resolve_task,
    with_port,
)
from tickgate.running import hosts
from tickgate.running.processes import private_folder
from tickgate_gateway.host import Host
from tickgate_protos.errors import UsageError
from tickgate_protos.task import JANE_STREET, Task
from tickgate_protos.workspace import Workspace
from tickgate_server.loading.spec import Spec

if TYPE_CHECKING:
    from tickgate.analysis.runs import Run
    from tickgate_gateway.data.opening import Data
    from tickgate_gateway.data.source import Source


def run(
    predictor: Any = None,
    data: Data | None = None,
    *,
    days: Days = None,
    warmup_days: int = 0,
    gap_days: int = 0,
    out: PathArgument | None = None,
    lockstep: bool = False,
    connect: str | Host | None = None,
    kaggle_input: PathArgument | None = None,
    task: Task | PathArgument | None = None,
    timeout: float | None = None,
    startup_timeout: float | None = None,
    total_timeout: float | None = None,
    memory_gb: float | None = None,
    horizon_days: int | None = None,
    unscored_days: int | None = None,
    progress: bool = True,
) -> Run:
    """Replay `data` to `predictor`, write a run folder, and return the run.

    A callable runs in this process, on a worker thread. A string or a path is what `tickgate run` takes,
    and runs in a process of its own. A failure raises a `TickgateError` whose `run` is the failed run.
    """
    if connect and (predictor is not None or kaggle_input):
        raise UsageError("With --connect the server has the predictor; give it to `tickgate serve`.")
    if task not in (None, JANE_STREET) and data is None:
        raise UsageError("Synthetic data fits only the Jane Street task. Pass --data with --task.")
    require_at_least(0, warmup_days=warmup_days, gap_days=gap_days)
    first, last = parse_days(days)
    if out is not None:
        require_absent(Path(out))
    limited = resolve_task(
        task,
        timeout=timeout,
        startup_timeout=startup_timeout,
        total_timeout=total_timeout,
        memory_gb=memory_gb,
        horizon_days=horizon_days,
        unscored_days=unscored_days,
    )

    def open_data(scratch: Path) -> Source:
        from tickgate.running.sources import open_or_synthesise
        from tickgate_gateway.data.source import Span

        return open_or_synthesise(data, limited, Span(first, last, warmup_days, gap_days), scratch)

    if connect:
        predictor = Host(with_port(connect)) if isinstance(connect, str) else connect
    return launch(
        "zero" if predictor is None else predictor,
        open_data,
        out,
        lockstep=lockstep or bool(connect),
        fit=days is not None and not connect,
        kaggle_input=kaggle_input,
        progress=progress,
    )


def launch(
    predictor: Any,
    open_data: Callable[[Path], Source],
    out: PathArgument | None,
    *,
    lockstep: bool = False,
    fit: bool = False,
    kaggle_input: PathArgument | None = None,
    progress: bool = False,
    quiet: bool = False,
) -> Run:
    kaggle_input = input_folder(kaggle_input)
    with private_folder() as scratch:
        workspace = Workspace(scratch)
        hosting: AbstractContextManager[Host]
        if isinstance(predictor, Host):
            name, hosting = predictor.address, nullcontext(predictor)
        elif isinstance(predictor, str | os.PathLike):
            Spec.parse(name := os.fspath(predictor))
            hosting = hosts.in_own_process(name, workspace, os.fspath(kaggle_input or ""), quiet)
        elif kaggle_input:
            raise UsageError("kaggle_input needs a predictor given as a file, whose paths can be redirected.")
        else:
            name = getattr(predictor, "__qualname__", type(predictor).__name__).rpartition("<locals>.")[2]
            hosting = hosts.in_this_process(predictor, workspace)
        with hosting as host:
            from tickgate.running.session import record_run

            source = open_data(scratch)
            history = source.history() if fit else None
            if history is not None:
                history.serialize(workspace.history)
            return record_run(
                source, host, name, out, lockstep=lockstep, fit=history is not None, progress=progress
            )
