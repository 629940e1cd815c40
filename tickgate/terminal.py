"""Leaves the terminal as it was found."""

import termios
from collections.abc import Iterator
from contextlib import contextmanager, suppress


@contextmanager
def terminal_restored() -> Iterator[None]:
    """A predictor that is killed at a debugger's prompt leaves the terminal without its echo."""
    before = None
    with suppress(termios.error):  # there is no terminal
        before = termios.tcgetattr(0)
    try:
        yield
    finally:
        with suppress(termios.error):
            if before and termios.tcgetattr(0) != before:
                termios.tcsetattr(0, termios.TCSANOW, before)
