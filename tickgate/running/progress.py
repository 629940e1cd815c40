"""The progress line."""

import os
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from tickgate_core.errors import printable
from tickgate_core.users_code import is_users_file
from tickgate_gateway import Recorder, Replay

_REFRESH_SECONDS = 0.2
_LOCATE_SECONDS = 2  # how long a call runs before the line says where it stands, and how often after that
_FRAME = re.compile(r'File "(.*)", line (\d+), in (.*)')


@contextmanager
def progress_line(replay: Replay, recorder: Recorder, total_rows: int) -> Iterator[None]:
    from tqdm import tqdm

    stopped = threading.Event()

    def refresh() -> None:
        locate_at, place, paused = time.monotonic() + _LOCATE_SECONDS, "", 0.0
        while not stopped.wait(_REFRESH_SECONDS):
            before, paused = paused, replay.link.paused_seconds()
            if paused > before:  # a debugger has the terminal
                continue
            rows, tally, score = replay.rows_done, replay.tally, recorder.score_so_far
            if rows > bar.n:
                locate_at, place = time.monotonic() + _LOCATE_SECONDS, ""
            elif time.monotonic() > locate_at:
                locate_at, place = time.monotonic() + _LOCATE_SECONDS, _innermost(replay.link.locate())
            bar.n = rows
            bar.set_description(f"day {tally.date}" if tally and rows else replay.doing, refresh=False)
            bar.set_postfix_str(place or ("" if score is None else f"score {score:.6f}"))

    with tqdm(desc=replay.doing, total=total_rows, unit=" rows", unit_scale=True, leave=False) as bar:
        thread = threading.Thread(target=refresh, name="tickgate-progress", daemon=True)
        thread.start()
        try:
            yield
        finally:
            stopped.set()
            thread.join()


def _innermost(stack: str) -> str:
    """The last frame in the user's own code."""
    frames = _FRAME.findall(stack)
    own = [frame for frame in frames if is_users_file(frame[0])] or frames
    return printable(f"in {own[-1][2]} ({os.path.basename(own[-1][0])}:{own[-1][1]})") if own else ""
