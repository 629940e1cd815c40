"""A predictor on a thread of the caller's process."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from tickgate.hosts.local import LocalHost
from tickgate.running.spec import RunSpec
from tickgate_core.errors import BaseTickgateError, listed
from tickgate_core.record import Record
from tickgate_core.workspace import Workspace
from tickgate_gateway.host import Host

if TYPE_CHECKING:
    from tickgate_gateway.data.source import Source
    from tickgate_server.service import Server


class ThreadHost(LocalHost):
    def __init__(self, spec: RunSpec, workspace: Workspace, stack: ExitStack) -> None:
        from tickgate_server import notices, state
        from tickgate_server.loading.callables import find_callables

        super().__init__(workspace)
        self._spec, self._stack = spec, stack
        self._server: Server | None = None
        stack.callback(notices.forget)
        stack.callback(state.end, state.begin(spec.task))  # a constructor may ask for the task
        self._predict, self._fit = find_callables(spec.predictor, spec.task, spec.settings)

    def prepare(self, source: Source, folder: Path, record: Record) -> None:
        from tickgate.hosts.carryover import Carryover
        from tickgate_server.debugging import observed
        from tickgate_server.handler import Predictor
        from tickgate_server.loading.callables import followed_by
        from tickgate_server.service import Server

        super().prepare(source, folder, record)
        spec, fit = self._spec, self._fit
        self._carryover = Carryover((self._predict, fit), source, keep_state=spec.keep_state)
        self._stack.callback(self._carryover.end)
        if spec.keep_state and (names := sorted(set(self._carryover.names))):
            record.notes.append(
                f"It kept state from an earlier run ({listed(names)}), and may know the labels."
            )
        wrap = self._stack.enter_context(observed(self.workspace, pdb=spec.pdb, profile=spec.profile))
        predictor = Predictor(self._predict, fit and followed_by(fit, self._carryover.after_fit))
        self._server = Server(wrap(predictor), self.workspace.address, self.workspace)
        self._stack.callback(_stop, self._server)

    def explain(self, error: BaseTickgateError) -> None:
        if self._server and self._server.handler and self._server.handler.error:
            error.__cause__ = self._server.handler.error  # so that a debugger reaches the predictor's frames

    def accept_score(self, score: float | None) -> None:
        self._carryover.accept(score)


@contextmanager
def in_this_process(spec: RunSpec, workspace: Workspace) -> Iterator[Host]:
    with ExitStack() as stack:
        yield ThreadHost(spec, workspace, stack)


def _stop(server: Server) -> None:
    server.finished.set()
    if server.handler and server.handler.stack():
        # A thread cannot be killed. This ends `predict` as soon as it next runs Python code.
        thread = ctypes.c_ulong(server.handler.thread_id)
        ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(SystemExit))
    server.stop()
