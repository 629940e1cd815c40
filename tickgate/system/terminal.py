"""The user's terminal."""

import sys
import termios
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from tickgate_core.observations import read_paused
from tickgate_core.workspace import Workspace


def is_watched() -> bool:
    """Whether anyone would see a progress line."""
    return sys.stderr.isatty() or "ipykernel" in sys.modules


@contextmanager
def terminal_restored(workspace: Workspace) -> Iterator[None]:
    """A predictor that is killed at a debugger's prompt leaves the terminal without its echo."""
    before = None
    with suppress(termios.error):  # there is no terminal
        before = termios.tcgetattr(0)
    try:
        yield
    finally:
        if before and read_paused(workspace):
            with suppress(termios.error):
                termios.tcsetattr(0, termios.TCSANOW, before)
