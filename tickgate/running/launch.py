"""The one way to start a run."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tickgate.hosts.choosing import hosting
from tickgate.hosts.cleanup import private_folder
from tickgate.running.spec import RunSpec
from tickgate_core.workspace import Workspace

if TYPE_CHECKING:
    from tickgate.results.run import Run


def execute(spec: RunSpec) -> Run:
    with private_folder() as scratch, hosting(spec, Workspace(scratch)) as host:
        # Only now, so that the data libraries load here while the predictor's process starts.
        from tickgate.running.recording import record_run
        from tickgate.running.sources import open_data

        return record_run(spec, open_data(spec, scratch), host)
