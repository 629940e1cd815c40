"""The one replay loop."""

import json
import math
import time
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import NamedTuple

from tickgate_core.errors import (
    ErrorKind,
    InterruptError,
    InvalidReplyError,
    LateError,
    LostError,
    PredictorError,
)
from tickgate_core.record import Record
from tickgate_gateway.contract import Contract, Values
from tickgate_gateway.data.source import Day, Source
from tickgate_gateway.host import Host
from tickgate_gateway.transport.requests import Message, requests
from tickgate_gateway.transport.stream import Client
from tickgate_gateway.watchdog import Watchdog
from tickgate_protos import wire
from tickgate_protos.predictor_pb2 import Reply, Start

_AHEAD_BYTES = wire.MIB  # of batches in one message
_AHEAD_MESSAGES = 8
_PRIMED_BYTES = 24 * wire.MIB


class Step(NamedTuple):
    day: Day
    batch: int  # counts from 0 within the day
    values: Values
    seconds: float
    memory_bytes: int  # as the server reports it with a day's last batch, else 0


class Replay:
    """Call `steps` once. After a failure, `day` and `batch` are the batch that got no good reply."""

    def __init__(self, source: Source, host: Host, record: Record, *, kaggle_rules: bool = False) -> None:
        self._source, self._host, self._record = source, host, record
        self._lockstep, self._kaggle_rules = record.lockstep, kaggle_rules
        self._timeout = source.task.limits.timeout or math.inf
        self._watchdog = Watchdog(host, source.task.limits)
        self._done = 0
        self.day: Day | None = None
        self.batch = 0

    def interrupt(self) -> None:
        """Make `steps` raise at its next wait. A signal handler may call this."""
        self._watchdog.interrupted = True

    def steps(self) -> Generator[Step, None, None]:
        fill_bytes = 0 if self._lockstep else _AHEAD_BYTES
        days = ((day, _primed(requests(day, fill_bytes))) for day in self._source.days())
        fit = self._host.offer_history(self._source)
        start = Start(task_json=json.dumps(self._source.task.to_dict()), fit=fit, ahead=not self._lockstep)
        # Tomorrow is read and encoded during today, and sent only after today's last reply.
        with ThreadPoolExecutor(1, "tickgate-data") as reader:
            upcoming = reader.submit(next, days, None)
            with self._watchdog.connect(start) as client:
                self._take_notices()
                for reply in self._watchdog.receive().replies if fit else ():
                    raise _failure(reply)
                self._record.startup_seconds = time.monotonic() - self._watchdog.started
                while ready := upcoming.result():
                    (self.day, unsent), self.batch = ready, 0
                    steps = self._play(self.day, unsent, client)
                    yield next(steps)  # the server gets its work before the reader competes with us
                    upcoming = reader.submit(next, days, None)
                    yield from steps
                    self._take_notices()

    def _take_notices(self) -> None:
        while self._watchdog.notices:
            notice = self._watchdog.notices.pop(0)
            (self._record.kaggle_rejects if notice.kaggle_rejects else self._record.notes).append(notice.text)
            if notice.kaggle_rejects and self._kaggle_rules:
                raise PredictorError(f"Kaggle would reject it: {notice.text}", ErrorKind.REJECTED)

    def _play(self, day: Day, unsent: Iterator[Message], client: Client) -> Iterator[Step]:
        contract = Contract(day)
        window = 1 if self._lockstep else _AHEAD_MESSAGES
        # Sent ahead, a late batch may have started a little after the last response.
        allowed = self._timeout + (0 if self._lockstep else 2 * wire.FLUSH_SECONDS)
        in_flight: deque[int] = deque()
        message = next(unsent, None)
        try:
            while message or in_flight:
                since = time.monotonic()
                while message and len(in_flight) < window:
                    in_flight.append(message.stop)
                    client.send(message.data)
                    message = next(unsent, None)
                response = self._watchdog.receive(since + allowed if self._done else math.inf)
                waited, replies, owed = time.monotonic() - since, response.replies, in_flight[-1] - self.batch
                if not 0 < len(replies) <= owed:
                    raise InvalidReplyError(f"the server sent {len(replies)} replies to {owed} batches.")
                for reply in replies:
                    seconds = waited if self._lockstep else reply.seconds
                    memory = min(response.memory_bytes, 1 << 60) if self.batch == day.batches - 1 else 0
                    yield self._accept(day, contract, reply, seconds, memory)
                while in_flight and in_flight[0] <= self.batch:
                    in_flight.popleft()
        except (LostError, LateError, InterruptError):
            # The day's last batch stays open, so that the failure always has a batch to name.
            recovered = self._host.recover(self._done)[: max(0, day.batches - self.batch - 1)]
            for reply in map(Reply.FromString, recovered):
                yield self._accept(day, contract, reply, reply.seconds, 0)
            raise

    def _accept(self, day: Day, contract: Contract, reply: Reply, seconds: float, memory: int) -> Step:
        if reply.HasField("failure"):
            raise _failure(reply, lags_were_none=self.batch > 0)
        if self._done and seconds > self._timeout:
            raise LateError(f"predict took {seconds:.3g} s, past the limit of {self._timeout:g} s.")
        step = Step(day, self.batch, contract.accept(self.batch, reply.frame), seconds, memory)
        self.batch += 1
        self._done += 1
        return step


def _primed(messages: Iterator[Message]) -> Iterator[Message]:
    """Encode an ordinary day at once, and only the start of a larger one."""
    ready, size = [], 0
    while size < _PRIMED_BYTES and (message := next(messages, None)):
        ready.append(message)
        size += len(message.data)
    return chain(ready, messages)


def _failure(reply: Reply, lags_were_none: bool = False) -> PredictorError:
    kind, message = reply.failure.kind, reply.failure.message
    if kind == InvalidReplyError.kind:
        return InvalidReplyError(message)
    if lags_were_none and "NoneType" in message:
        message += (
            "lags is None on this batch: it comes only with a day's first. "
            "Keep it, or call tickgate.current_lags()."
        )
    return PredictorError(message, ErrorKind.EXIT if kind == "exit" else ErrorKind.EXCEPTION)
