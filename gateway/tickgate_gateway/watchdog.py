"""Waits for the server, and ends the wait when a limit runs out, the predictor dies or the user says so."""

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
)
from tickgate_core.task import Limits
from tickgate_gateway.host import Host
from tickgate_gateway.transport.stream import Client
from tickgate_protos.predictor_pb2 import Notice, Response, Start

_POLL_SECONDS = 0.05
_DEATH_SECONDS = 5  # how long a lost connection waits for word of why


class Watchdog:
    """A stream's own deadline covers the whole run, so a thread keeps the deadline of each wait."""

    def __init__(self, host: Host, limits: Limits) -> None:
        self._host, self._limits = host, limits
        self.started = time.monotonic()
        self._total_deadline = self.started + (limits.total_timeout or math.inf)
        self._client: Client | None = None
        self._serving = False
        self.notices: list[Notice] = []
        self.interrupted = False
        self._wait: tuple[float] | None = None  # the deadline, in an object that is new for each wait

    @contextmanager
    def connect(self, start: Start) -> Iterator[Client]:
        deadline = self.started + (self._limits.startup_timeout or math.inf)
        while not self._host.may_be_listening():
            self._check(deadline)
            time.sleep(0.002)
        client = self._client = Client(self._host.address, start)
        stopped = threading.Event()
        threading.Thread(
            target=self._watch, args=(client, stopped), name="tickgate-watchdog", daemon=True
        ).start()
        try:
            self.receive(deadline)
            self._serving = True
            yield client
        finally:
            stopped.set()
            client.close()

    def receive(self, deadline: float = math.inf) -> Response:
        assert self._client
        if self.interrupted or time.monotonic() > self._total_deadline:
            self._check(deadline)
        self._wait = (deadline,)
        try:
            response = self._client.receive()
            self.notices += response.notices
            return response
        except LostError as lost:
            death = self._host.exit_error(_DEATH_SECONDS)
            raise (death or lost) from None
        finally:
            self._wait = None

    def _watch(self, client: Client, stopped: threading.Event) -> None:
        seen = None
        while not stopped.wait(_POLL_SECONDS):
            previous, seen = seen, self._wait
            # Only a wait that has lasted a whole poll: one that has just begun may have its response already.
            if seen and seen is previous:
                try:
                    self._check(*seen)
                except BaseTickgateError as error:
                    return client.abort(error)
        return None

    def _check(self, deadline: float) -> None:
        limits, now = self._limits, time.monotonic()
        if self.interrupted:
            raise InterruptError("the run was interrupted.")
        if death := self._host.exit_error():
            raise death
        if now > self._total_deadline:
            kind, message = (
                ErrorKind.TOTAL_TIMEOUT,
                f"the run passed its total limit of {limits.total_timeout:g} s.",
            )
        elif now <= deadline:
            return
        elif self._serving:
            kind, message = (
                ErrorKind.TIMEOUT,
                f"predict did not answer within the limit of {limits.timeout:g} s.",
            )
        else:
            kind = ErrorKind.STARTUP_TIMEOUT
            message = f"the predictor did not start serving within {limits.startup_timeout:g} s."
        stack = self._host.locate()
        if stack is None and self._client and self._serving:
            stack = self._client.locate()
        raise LateError(f"{message} It was at:\n{stack}" if stack else message, kind)
