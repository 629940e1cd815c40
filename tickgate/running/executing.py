"""The one way to start a run."""

from __future__ import annotations

import sys
from contextlib import ExitStack
from typing import TYPE_CHECKING

from tickgate.hosts.host import Host
from tickgate.hosts.preloading import libraries_of
from tickgate.hosts.process import ProcessHost, ProcessOptions
from tickgate.hosts.thread import ThreadHost
from tickgate.running.spec import RunSpec
from tickgate.system.cleanup import private_folder
from tickgate_core.workspace import Workspace

if TYPE_CHECKING:
    from tickgate.results.run import Run


def execute(spec: RunSpec) -> Run:
    with private_folder() as scratch, ExitStack() as cleanup:
        host = _host(spec, Workspace(scratch), cleanup)
        # Only now, so that the data libraries load here while the predictor's process starts.
        from tickgate.running.recording import record_run

        return record_run(spec, spec.data.open(spec.task, spec.span, scratch), host, scratch)


def _host(spec: RunSpec, workspace: Workspace, cleanup: ExitStack) -> Host:
    if spec.predictor.kind == "server":
        return Host(spec.predictor.source)
    if spec.container:
        from tickgate.hosts.container.host import ContainerHost

        return ContainerHost(workspace, cleanup, spec.container, progress=spec.progress)
    if spec.predictor.kind == "callable":
        return ThreadHost(workspace, cleanup)
    mounts = spec.stage.mounts and spec.predictor.kind != "built-in"
    libraries = libraries_to_fork_with(spec)
    return ProcessHost(workspace, cleanup, ProcessOptions(mounts, spec.output, spec.variables, libraries))


def libraries_to_fork_with(spec: RunSpec) -> list[str] | None:
    """`None` for a fresh process: what is judged by Kaggle's limits, or watched, starts as it would there."""
    is_plain = not (spec.kaggle_rules or spec.pdb or spec.profile or spec.predictor.is_submission)
    return libraries_of(spec.predictor) if is_plain and sys.platform == "linux" else None
