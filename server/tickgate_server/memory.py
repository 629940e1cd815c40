"""Each day's peak of memory, in the predictor's process and its children together."""

import os
import resource
import sys
import threading
import time
import weakref
from contextlib import suppress
from io import FileIO

import psutil

_SAMPLE_SECONDS = 0.025
_REST = 30  # a look at the children is followed by a pause this many times as long
_SMALL_CHILDREN_BYTES = 8_000_000  # a shell or two: not worth a walk through our own pages


class MemoryGauge:
    """Linux keeps a process's own peak, and lets it be reset. Children have to be sampled, by a thread."""

    def __init__(self) -> None:
        # In a pid namespace, /proc may know this process by another number than getpid().
        self._process = psutil.Process(int(os.readlink("/proc/self")) if sys.platform == "linux" else None)
        # In the caller's own process, those that are there already are not the predictor's.
        self._strangers = set(self._children())
        self._status: FileIO | None = None
        self._reset: FileIO | None = None
        with suppress(OSError):
            self._reset = FileIO("/proc/self/clear_refs", "w")
            self._reset.write(b"5")
            self._status = FileIO("/proc/self/status")
        self._record = _highest_ever()
        self._latest = self._sampled = self._resident = 0
        stopped = threading.Event()
        self.close = weakref.finalize(self, _stop, stopped, self._status, self._reset)
        self.close.atexit = False
        arguments = weakref.ref(self), stopped
        threading.Thread(target=_keep_sampling, args=arguments, name="tickgate-memory", daemon=True).start()

    def read(self) -> int:
        """The peak in bytes since the last reading."""
        sampled, self._sampled = self._sampled, self._latest
        with suppress(ValueError):  # closed while a late predict was still running
            return max(sampled, self._own_peak())
        return sampled

    @property
    def level(self) -> int:
        """What was in use at the last reading, which costs nothing to ask."""
        return max(self._latest, self._resident)

    def _own_peak(self) -> int:
        if self._status and self._reset:
            status = os.pread(self._status.fileno(), 1 << 16, 0)
            self._reset.write(b"5")
            self._resident = _field(status, b"VmRSS:")
            return _field(status, b"VmHWM:")
        self._resident = int(self._process.memory_info().rss)
        previous, self._record = self._record, _highest_ever()
        return self._record if self._record > previous else self._resident

    def _children(self) -> list[psutil.Process]:
        return self._process.children(recursive=True) if _may_have_children() else []

    def sample(self) -> None:
        total = sum(_share(child) for child in self._children() if child not in self._strangers)
        if total > _SMALL_CHILDREN_BYTES:
            total += _share(self._process)
        elif not self._status:
            total += self._process.memory_info().rss
        self._latest, self._sampled = total, max(self._sampled, total)


def _field(status: bytes, name: bytes) -> int:
    start = status.index(name) + len(name)
    return 1024 * int(status[start : status.index(b"kB", start)])


def _keep_sampling(reference: "weakref.ref[MemoryGauge]", stopped: threading.Event) -> None:
    cost = 0.0
    while not stopped.wait(max(_SAMPLE_SECONDS, _REST * cost)) and (gauge := reference()):
        started = time.thread_time()
        with suppress(psutil.Error):
            gauge.sample()
        cost = time.thread_time() - started
        del gauge


def _stop(stopped: threading.Event, *files: FileIO | None) -> None:
    stopped.set()
    for file in filter(None, files):
        file.close()


def _share(process: psutil.Process) -> int:
    """A page that several processes hold, as after a fork, is divided among them."""
    try:
        return int(process.memory_full_info().pss if sys.platform == "linux" else process.memory_info().rss)
    except psutil.Error:
        return 0


def _may_have_children() -> bool:
    try:
        if sys.platform == "linux":
            os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def _highest_ever() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
