"""A predictor on a thread of the caller's process."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager

from tickgate.hosts.local import LocalHost
from tickgate.running.spec import RunSpec
from tickgate_core.workspace import Workspace
from tickgate_gateway.host import Host


@contextmanager
def in_this_process(spec: RunSpec, workspace: Workspace) -> Iterator[Host]:
    from tickgate_server.handler import Predictor
    from tickgate_server.loading.callables import find_callables
    from tickgate_server.service import Server

    predictor = Predictor(*find_callables(spec.predictor, spec.task, spec.settings))
    server = Server(predictor, workspace.address, workspace)
    try:
        yield LocalHost(workspace)
    finally:
        server.finished.set()
        if server.handler and server.handler.stack():
            # A thread cannot be killed. This ends `predict` as soon as it next runs Python code.
            thread = ctypes.c_ulong(server.handler.thread_id)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(SystemExit))
        server.stop()
