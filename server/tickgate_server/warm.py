"""A process that has loaded the libraries, and forks a predictor's process whenever a gateway asks.

It imports none of the user's modules and computes nothing, so it has no state and no pool of threads that a
fork could inherit. `hosts/forking.py` starts it.
"""

import atexit
import ctypes
import gc
import importlib
import io
import os
import pickle
import select
import signal
import socket
import sys
import threading
import warnings
from contextlib import suppress
from types import ModuleType
from typing import Any, NoReturn

from tickgate_core.users_code import is_users_file
from tickgate_server import namespace
from tickgate_server.__main__ import main

_MOST_REQUEST_BYTES = 1 << 16
_CLOSING_ORDER: Any = {io.TextIOWrapper: 0, io.BufferedWriter: 2, io.BufferedRandom: 2, io.FileIO: 3}


def serve_forks(descriptor: str) -> None:
    gc.disable()
    namespace.is_allowed()  # once for all the forks, and while this process is still small
    _load(["numpy", "tickgate_server.hosting", "grpc._server", "tickgate_core.metrics.catalog"])
    if not (arguments := _wait_to_be_forked(socket.socket(fileno=int(descriptor)))):
        os._exit(0)
    inherited = set(sys.modules)
    main(*arguments)
    _exit_quickly([module for name, module in sys.modules.items() if name not in inherited])


def _exit_quickly(modules: list[ModuleType]) -> NoReturn:
    """Python's own exit would take the libraries apart as well, which costs more than a short run does."""
    vars(threading)["_shutdown"]()
    atexit._run_exitfuncs()
    for module in modules:
        if is_users_file(str(getattr(module, "__dict__", {}).get("__file__") or "<built-in>")):
            vars(module).clear()
    gc.collect()
    # Only objects from after the fork are listed. A file that may wrap another is closed before it.
    files = [thing for thing in gc.get_objects() if issubclass(type(thing), io.IOBase)]
    for file in sorted(files, key=lambda file: _CLOSING_ORDER.get(type(file), 1)):
        with suppress(Exception):
            file.close()
    ctypes.CDLL(None).fflush(None)
    os._exit(0)


def _wait_to_be_forked(control: socket.socket) -> list[str] | None:
    """In a fork, returns the arguments of `main`. Here it returns once the caller and every fork are gone.

    A request for a fork brings five descriptors: the three standard ones, one for `main`, and one on which we
    tell the fork's id and later its exit status, a line each.
    """
    reports: dict[int, int] = {}  # by the id of each fork
    wake, alarm = socket.socketpair()
    alarm.setblocking(False)
    signal.set_wakeup_fd(alarm.fileno())
    signal.signal(signal.SIGCHLD, lambda *_: None)
    watched = [control, wake]
    while reports or control in watched:
        if wake in select.select(watched, [], [])[0]:
            wake.recv(4096)
            _report_ends(reports)
            continue
        request, descriptors, _, _ = socket.recv_fds(control, _MOST_REQUEST_BYTES, 5)
        if not request:
            watched.remove(control)
            continue
        libraries, arguments = pickle.loads(request)
        _load(libraries)
        if not descriptors:
            continue
        folder, workspace, mounts = arguments
        *streams, channel, report = descriptors
        if not (child := _fork()):
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            for own in (control, wake, alarm):
                own.close()
            for descriptor in (report, *reports.values()):
                os.close(descriptor)
            _start_afresh(streams, folder)
            return [workspace, str(channel), mounts]
        reports[child] = report
        _say(report, child)
        for descriptor in (*streams, channel):
            os.close(descriptor)
    return None


def _fork() -> int:
    """The fork gets a group of its own, so that all that it starts can be ended with it."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of threads: an allocator's and BLAS's, which both allow for forks
        child = os.fork()
    if not child:
        os.setsid()
    return child


def _load(libraries: list[str]) -> None:
    """One that fails to load is left for the predictor, whose own import then says why."""
    for name in (name for name in libraries if name not in sys.modules):
        with suppress(Exception):
            importlib.import_module(name)
    gc.freeze()


def _report_ends(reports: dict[int, int]) -> None:
    for child in list(reports):
        ended, status = os.waitpid(child, os.WNOHANG)
        if ended:
            _say(reports[child], os.waitstatus_to_exitcode(status))
            os.close(reports.pop(child))


def _say(descriptor: int, number: int) -> None:
    with suppress(ConnectionError):  # the gateway has given up
        os.write(descriptor, b"%d\n" % number)


def _start_afresh(streams: list[int], folder: str) -> None:
    """Python reseeds `random` by itself."""
    for number, (name, descriptor) in enumerate(zip(("stdin", "stdout", "stderr"), streams, strict=True)):
        os.dup2(descriptor, number)
        os.close(descriptor)
        old = getattr(sys, name)  # it has noted what kind of file it was
        file: Any = io.FileIO(number, "w" if number else "r", closefd=False)
        if not (number and old.write_through):
            file = (io.BufferedWriter if number else io.BufferedReader)(file)
        new = io.TextIOWrapper(file, old.encoding, old.errors, line_buffering=bool(number))
        new.reconfigure(write_through=old.write_through)
        vars(sys).update({name: new, f"__{name}__": new})
    os.chdir(folder)
    importlib.invalidate_caches()
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed()
