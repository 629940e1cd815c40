"""The one replay loop."""

import json
import math
import time
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from tickgate_gateway.client import Client, LostError
from tickgate_gateway.contract import Contract, Values
from tickgate_gateway.data.source import Day, Source
from tickgate_gateway.host import Host
from tickgate_protos import frames, wire
from tickgate_protos.errors import DataError, InvalidReplyError, PredictorError
from tickgate_protos.predictor_pb2 import Reply, Request, Response, Start

_AHEAD_BYTES = wire.MIB  # of batches in one message
_AHEAD_MESSAGES = 3
_POLL_SECONDS = 0.1
_DEATH_SECONDS = 5  # how long a lost connection waits for word of why


class Step(NamedTuple):
    day: Day
    batch: int  # counts from 0 within the day
    values: Values
    seconds: float


class _LateError(PredictorError):
    """A limit ran out while we waited."""


class Replay:
    """Call `steps` once. After a failure, `day` and `batch` are the batch that got no good reply."""

    def __init__(self, source: Source, host: Host, *, lockstep: bool, fit: bool = False) -> None:
        self._source, self._host, self._lockstep, self._fit = source, host, lockstep, fit
        self._limits = source.task.limits
        self._client: Client | None = None
        self._started = time.monotonic()
        self.day: Day | None = None
        self.batch = 0
        self.done = 0
        self.startup_seconds = 0.0
        self.memory_bytes = 0  # as the server reported it at the end of the latest day

    def steps(self) -> Generator[Step, None, None]:
        days = self._source.days()
        try:
            with ThreadPoolExecutor(1, "tickgate-data") as reader:
                upcoming = reader.submit(next, days, None)
                client = self._connect()
                while day := upcoming.result():
                    self.day, self.batch = day, 0
                    upcoming = reader.submit(next, days, None)
                    yield from self._play(day, client)
                    self.day = None
        finally:
            if self._client:
                self._client.close()

    def _connect(self) -> Client:
        limit = self._limits.startup_timeout or math.inf
        deadline = self._started + limit
        late = f"the predictor did not start serving within {limit:g} s.", "startup_timeout"
        while not self._host.may_be_listening():
            self._check_alive(deadline, late)
            time.sleep(0.002)
        start = Start(task_json=json.dumps(self._source.task.to_dict()), fit=self._fit)
        client = self._client = Client(self._host.address, Request(start=start))
        self._wait(client, deadline, late)
        if self._fit:
            for reply in self._wait(client, math.inf, late)[0].replies:
                raise _failure(reply)
        self.startup_seconds = time.monotonic() - self._started
        return client

    def _play(self, day: Day, client: Client) -> Iterator[Step]:
        contract = Contract(day)
        try:
            for reply, seconds in self._exchange(day, client):
                yield self._accept(day, contract, reply, seconds)
        except (LostError, _LateError, KeyboardInterrupt):
            # The day's last batch stays open, so that the failure always has a batch to name.
            for reply in self._host.recover(self.done)[: max(0, day.batches - self.batch - 1)]:
                yield self._accept(day, contract, reply, reply.seconds)
            raise

    def _exchange(self, day: Day, client: Client) -> Iterator[tuple[Reply, float]]:
        """Send the day and yield its replies. The next day waits until this returns."""
        requests = _requests(day, 0 if self._lockstep else _AHEAD_BYTES)
        ready = next(requests, None)
        in_flight: deque[int] = deque()  # for each message, the number of batches sent once it was
        sent = 0
        timeout = self._limits.timeout or math.inf
        late = f"predict did not answer within the limit of {timeout:g} s.", "timeout"
        while self.batch < day.batches:
            since = time.monotonic()
            while ready and len(in_flight) < (1 if self._lockstep else _AHEAD_MESSAGES):
                client.send(ready)
                in_flight.append(sent := sent + len(ready.batches))
                ready = next(requests, None)  # encoded while the server works
            if not self._lockstep:  # the late batch may have started just after the last response
                since = time.monotonic() + 2 * wire.FLUSH_SECONDS
            response, arrived = self._wait(client, since + timeout if self.done else math.inf, late)
            if not 0 < len(response.replies) <= sent - self.batch:
                found = f"{len(response.replies)} replies to {sent - self.batch} batches"
                raise InvalidReplyError(f"the server sent {found}.")
            self.memory_bytes = min(response.memory_bytes, 1 << 60)
            for reply in response.replies:
                yield reply, max(0.0, arrived - since) if self._lockstep else reply.seconds
            while in_flight and in_flight[0] <= self.batch:
                in_flight.popleft()

    def _accept(self, day: Day, contract: Contract, reply: Reply, seconds: float) -> Step:
        if reply.HasField("failure"):
            raise _failure(reply, lags_were_none=self.batch > 0)
        timeout = self._limits.timeout
        if self.done and timeout and seconds > timeout:
            raise PredictorError(f"predict took {seconds:.3g} s, past the limit of {timeout:g} s.", "timeout")
        step = Step(day, self.batch, contract.accept(self.batch, reply.frame), seconds)
        self.batch += 1
        self.done += 1
        return step

    def _wait(self, client: Client, deadline: float, late: tuple[str, str]) -> tuple[Response, float]:
        self._check_total()
        try:
            while not (event := client.receive(max(0, min(_POLL_SECONDS, deadline - time.monotonic())))):
                self._check_alive(deadline, late)
        except LostError as lost:
            death = self._host.death(_DEATH_SECONDS)
            raise (LostError(death.message, death.kind) if death else lost) from None
        return event

    def _check_alive(self, deadline: float, late: tuple[str, str]) -> None:
        if death := self._host.death():
            raise LostError(death.message, death.kind)
        self._check_total()
        if time.monotonic() > deadline:
            raise self._late(*late)

    def _check_total(self) -> None:
        limit = self._limits.total_timeout
        if limit and time.monotonic() - self._started > limit:
            raise self._late(f"the run passed its total limit of {limit:g} s.", "total_timeout")

    def _late(self, message: str, kind: str) -> _LateError:
        stack = self._host.locate()
        if stack is None and self._client and kind != "startup_timeout":
            stack = self._client.locate()
        return _LateError(f"{message} It was at:\n{stack}" if stack else message, kind)


def _requests(day: Day, fill_bytes: int) -> Iterator[Request]:
    """The day's batches, as many to a message as come to `fill_bytes`, and at least one."""
    request, size = Request(), 0
    for index, test in enumerate(frames.encode_slices(day.test, day.bounds)):
        lags = b"" if index else frames.encode(day.lags)
        if (batch_size := len(test) + len(lags)) > wire.MAX_BATCH_BYTES:
            raise DataError(
                f"a batch of this day takes {batch_size >> 20} MiB with its lags, "
                f"past the limit of {wire.MAX_BATCH_BYTES >> 20} MiB."
            )
        request.batches.add(test=test, lags=lags)
        request.ends_day = index == day.batches - 1
        size += batch_size
        if size >= fill_bytes or request.ends_day:
            yield request
            request, size = Request(), 0


def _failure(reply: Reply, lags_were_none: bool = False) -> PredictorError:
    kind, message = reply.failure.kind, reply.failure.message
    if kind == InvalidReplyError.kind:
        return InvalidReplyError(message)
    if lags_were_none and "NoneType" in message:
        message += (
            "lags is None on this batch: it comes only with a day's first. "
            "Keep it, or call tickgate.current_lags()."
        )
    return PredictorError(message, "exit" if kind == "exit" else "exception")
