"""Debuggers and the profiler, in the predictor's process."""

import gc
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from typing import Any

from tickgate_core.observations import write_paused
from tickgate_core.workspace import Workspace
from tickgate_server.handler import Predictor
from tickgate_server.tracebacks import format_error

_LOOK_SECONDS = 0.05
# The module and function in which a debugger waits for its user. IPython's builds on pdb, and IDEs on pydevd.
_PROMPTS = {("pdb", "interaction"), ("pydevd", "do_wait_suspend")}


@contextmanager
def observed(
    workspace: Workspace | None, *, pdb: bool, profile: bool
) -> Iterator[Callable[[Predictor], Predictor]]:
    """Stop the clock while anyone is in a debugger. Yields what to pass the loaded predictor through."""
    with ExitStack() as stack:

        def wrap(predictor: Predictor) -> Predictor:
            if profile and workspace:
                from tickgate_server.profiling import LineTimer

                predictor = stack.enter_context(closing(LineTimer(workspace))).wrap(predictor)
            if pdb:
                fit = _with_post_mortem(predictor.fit) if predictor.fit else None
                predictor = replace(predictor, predict=_with_post_mortem(predictor.predict), fit=fit)
            return predictor

        if workspace:
            over = threading.Event()
            clock = threading.Thread(
                target=_count_pauses, args=(workspace, over), name="tickgate-clock", daemon=True
            )
            clock.start()
            stack.callback(clock.join)
            stack.callback(over.set)
        yield wrap


def _count_pauses(workspace: Workspace, over: threading.Event) -> None:
    total, then, was_paused = 0.0, time.monotonic(), False
    while not over.wait(_LOOK_SECONDS):
        now, paused = time.monotonic(), _at_a_prompt()
        if paused or was_paused:
            write_paused(workspace, total := total + now - then)
        then, was_paused = now, paused


def _at_a_prompt() -> bool:
    """Looking at the stacks finds a debugger however it was entered."""
    if not any(module in sys.modules for module, _ in _PROMPTS):
        return False
    # On Python 3.11, a collection during this walk lets another thread free the frame that is being read.
    collecting = gc.isenabled()
    gc.disable()
    try:
        return any(
            (frame.f_globals.get("__name__"), frame.f_code.co_name) in _PROMPTS
            for top in sys._current_frames().values()
            for frame, _ in traceback.walk_stack(top)
        )
    finally:
        if collecting:
            gc.enable()


def _with_post_mortem(function: Callable[..., Any]) -> Callable[..., Any]:
    import bdb
    import pdb

    def call(*arguments: Any, **keywords: Any) -> Any:
        try:
            return function(*arguments, **keywords)
        except Exception as error:
            if not isinstance(error, bdb.BdbQuit):  # the user has just left a debugger
                print(f"\n{format_error(error)}", end="", file=sys.stderr, flush=True)
                pdb.post_mortem(error.__traceback__ and error.__traceback__.tb_next)
            raise

    return call
