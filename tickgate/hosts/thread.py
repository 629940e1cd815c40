"""A callable that runs in place, on a thread of the caller's process."""

from __future__ import annotations

import ctypes
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import tickgate_server as server
from tickgate.hosts.host import Host
from tickgate.results.profile import keep_profile
from tickgate_core.errors import BaseTickgateError
from tickgate_core.launch import Launch
from tickgate_core.record import Record
from tickgate_core.workspace import Workspace

if TYPE_CHECKING:
    from tickgate.stage.staging import Staging


class ThreadHost(Host):
    shares_this_process = True
    workspace: Workspace

    def __init__(self, workspace: Workspace, cleanup: ExitStack) -> None:
        super().__init__(workspace.address, workspace)
        self._cleanup = cleanup
        self._server: server.Server | None = None

    def start(self, launch: Launch, staging: Staging | None, record: Record) -> None:
        record.stage = "in place"
        record.trusted.append("all that the callable has learned before, and any file, since it ran in place")
        self._server = self._cleanup.enter_context(server.host_in_place(launch, self.workspace))
        self._cleanup.callback(_stop, self._server)

    def finish(self, folder: Path, record: Record, error: BaseTickgateError | None) -> None:
        if error and self._server and self._server.handler and self._server.handler.error:
            error.__cause__ = self._server.handler.error  # so that a debugger reaches the predictor's frames
        keep_profile(self.workspace, folder)


def _stop(serving: server.Server) -> None:
    serving.finished.set()
    if serving.handler and serving.handler.stack():
        # A thread cannot be killed. This ends `predict` as soon as it next runs Python code.
        thread = ctypes.c_ulong(serving.handler.thread_id)
        ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(SystemExit))
