"""The link to the server. A wait ends when a limit runs out, the predictor dies or the user says so."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from tickgate_core.errors import (
    BaseTickgateError,
    ErrorKind,
    InterruptError,
    LateError,
    LostError,
    PredictorError,
)
from tickgate_core.observations import read_paused
from tickgate_core.task import Task
from tickgate_gateway.host import Host
from tickgate_gateway.transport.connection import Transport, open_channel
from tickgate_gateway.transport.kaggle import KaggleTransport
from tickgate_gateway.transport.stream import StreamTransport
from tickgate_protos.predictor_pb2 import Request, Response, Start

_POLL_SECONDS = 0.05
_SUSPENDED_SECONDS = 0.5  # a longer gap between two readings of the clock means that we were not running
_EXIT_SECONDS = 5  # how long a lost connection waits to learn why


class Link:
    """A stream's own deadline covers the whole run, so a thread watches the deadline of each wait."""

    def __init__(self, host: Host, task: Task, stop: threading.Event) -> None:
        self._host, self._task, self._limits = host, task, task.limits
        self._transport: Transport | None = None
        self._serving = False
        self._wait: tuple[float] | None = None  # the deadline, in an object that is new for each wait
        self._clock_lock = threading.Lock()
        self._origin = self._read_at = time.monotonic()
        self._in_debugger = 0.0
        self.stop = stop

    def now(self) -> float:
        """Seconds since the start, less the time that the gateway was suspended or a debugger was open."""
        with self._clock_lock:
            previous, self._read_at = self._read_at, time.monotonic()
            # A predictor in this process can also keep us from running, and that time is its own.
            if self._read_at - previous > _SUSPENDED_SECONDS and not self._host.shares_this_process:
                self._origin += self._read_at - previous
            return self._read_at - self._origin - self._in_debugger

    def paused_seconds(self) -> float:
        """How long the predictor has stood in a debugger so far. No limit counts that time."""
        return read_paused(self._host.workspace) if self._host.workspace else 0.0

    @contextmanager
    def connect(self, start: Start) -> Iterator[Response]:
        """Yields the server's answer to `start`."""
        deadline = self.now() + (self._limits.startup_timeout or math.inf)
        while (workspace := self._host.workspace) and not workspace.socket.exists():
            self._check(deadline)
            time.sleep(0.002)
        channel, stopped = open_channel(self._host.address), threading.Event()
        stream = self._transport = StreamTransport(channel)
        threading.Thread(target=self._watch, args=(stopped,), name="tickgate-watchdog", daemon=True).start()
        try:
            try:
                self.send(Request(start=start).SerializeToString())
                greeting = self.receive(deadline)
            except PredictorError as error:
                if error.kind != ErrorKind.MISSING_ENDPOINT:
                    raise
                self._transport, greeting = KaggleTransport(channel, self._task), Response()
            self._serving = True
            yield greeting
        finally:
            stopped.set()
            stream.close()

    def send(self, request: bytes) -> None:
        assert self._transport
        self._transport.send(request)

    def receive(self, deadline: float = math.inf) -> Response:
        assert self._transport
        if self.stop.is_set() or self.now() > (self._limits.total_timeout or math.inf):
            self._check(deadline)
        self._wait = (deadline,)
        try:
            return self._transport.receive()
        except LostError as lost:
            if ended := self._host.exit_error(_EXIT_SECONDS):
                raise ended from lost
            raise
        finally:
            self._wait = None

    def locate(self) -> str:
        """The predictor's stack, as its server reports it."""
        return self._transport.locate() if self._transport and self._serving else ""

    def _watch(self, stopped: threading.Event) -> None:
        seen = None
        while not stopped.wait(_POLL_SECONDS):
            self.now()
            previous, seen = seen, self._wait
            # Only a wait that has lasted a whole poll: one that has just begun may have its response already.
            if seen and seen is previous and self._transport:
                try:
                    self._check(*seen)
                except BaseTickgateError as error:
                    self._transport.abort(error)
                    return

    def _check(self, deadline: float) -> None:
        self._in_debugger = self.paused_seconds()
        limits, now = self._limits, self.now()
        if self.stop.is_set():
            raise InterruptError("the run was interrupted.")
        if ended := self._host.exit_error():
            raise ended
        if now > (limits.total_timeout or math.inf):
            kind = ErrorKind.TOTAL_TIMEOUT
            message = f"the run passed its total limit of {limits.total_timeout:g} s."
        elif now <= deadline:
            return
        elif self._serving:
            kind = ErrorKind.TIMEOUT
            message = f"predict did not answer within the limit of {limits.timeout:g} s."
        else:
            kind = ErrorKind.STARTUP_TIMEOUT
            message = f"the predictor did not start serving within {limits.startup_timeout:g} s."
        stack = self._host.locate() or self.locate()
        raise LateError(f"{message} It was at:\n{stack}" if stack else message, kind)
