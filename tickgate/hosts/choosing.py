"""Chooses the place where a run's predictor lives."""

from contextlib import AbstractContextManager, nullcontext

from tickgate.hosts.process import in_own_process
from tickgate.hosts.thread import in_this_process
from tickgate.running.spec import RunSpec
from tickgate_core.errors import UsageError
from tickgate_core.workspace import Workspace
from tickgate_gateway.host import Host


def hosting(spec: RunSpec, workspace: Workspace) -> AbstractContextManager[Host]:
    if spec.connect:
        return nullcontext(Host(spec.connect))
    if spec.container:
        from tickgate.hosts.container.host import in_container

        return in_container(spec, workspace)
    if isinstance(spec.predictor, str) or spec.own_process:
        return in_own_process(spec, workspace)
    if spec.stage.kaggle_input:
        raise UsageError("`kaggle_input=` needs a predictor given as a file, whose paths can be redirected.")
    return in_this_process(spec, workspace)
