"""The one replay loop."""

import json
import math
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain

import polars as pl

from tickgate_core.calendar import Date
from tickgate_core.errors import (
    BaseTickgateError,
    ErrorKind,
    InterruptError,
    InvalidReplyError,
    LateError,
    LostError,
    PredictorError,
    Raised,
    UsageError,
    counted,
    option,
)
from tickgate_core.journal import read_journal
from tickgate_core.record import DayRecord, Record
from tickgate_gateway.contract import Contract
from tickgate_gateway.host import Host
from tickgate_gateway.link import Link
from tickgate_gateway.source import Source
from tickgate_gateway.tally import Tally
from tickgate_gateway.transport.requests import Message, requests
from tickgate_protos import wire
from tickgate_protos.predictor_pb2 import Reply, Request, Response, Start

_AHEAD_MESSAGES = 8
_NOTICEABLE_SECONDS = 0.1  # a shorter call cannot have stood in a debugger
_PRIMED_BYTES = 24 * wire.MIB


@dataclass(frozen=True)
class ReplayOptions:
    separate_frames: bool = False  # even batches that are sent ahead are each encoded on their own
    kaggle_rules: bool = False
    # It gets each day's peak of memory, and may raise to stop the run.
    on_day: Callable[[int], None] | None = None
    stop: threading.Event | None = None


class Replay:
    """Call `play` once. What the server has to say goes into `record`."""

    def __init__(self, source: Source, host: Host, record: Record, options: ReplayOptions) -> None:
        self._source, self._host, self._record, self._options = source, host, record, options
        self._lockstep = record.lockstep
        self._timeout = source.task.limits.timeout or math.inf
        self._contract = Contract(source.task)
        self._batches_before = self._rows_before = 0  # in the blocks that are over
        self._paused = 0.0  # seconds in a debugger that have been taken off a call
        self._in_flight: deque[int] = deque()  # for each request, the batches that it takes the block to
        self._since = 0.0  # when the wait for the next response began
        self.link = Link(host, source.task, options.stop or threading.Event())
        self.doing = "waiting for the predictor"
        self.tally: Tally | None = None

    @property
    def rows_done(self) -> int:
        tally = self.tally
        return self._rows_before + (tally.rows if tally else 0)

    def interrupt(self) -> None:
        """Make `play` raise at its next wait. A signal handler may call this."""
        self.link.stop.set()

    def play(self, add: Callable[[list[DayRecord], dict[str, pl.DataFrame]], None]) -> None:
        """Each block's results go to `add`, also those before a failure, on another thread than this."""

        def keep(tally: Tally) -> None:
            if tally.batches:
                add(*tally.results())

        task, options = self._source.task, self._options
        start = Start(task_json=json.dumps(task.to_dict()), ahead=not self._lockstep)
        start.kaggle_rules = options.kaggle_rules
        blocks = (
            (Tally(block), _primed(requests(block, self._lockstep, options.separate_frames)))
            for block in self._source.blocks()
        )
        kept: Future[None] | None = None
        # While one block is played, the one before it is written and the one after it is read.
        with ThreadPoolExecutor(1, "tickgate-data") as helper:
            upcoming = helper.submit(next, blocks, None)
            try:
                with self.link.connect(start) as greeting:
                    self._begin(greeting)
                    while ready := upcoming.result():
                        if kept:
                            kept.result()
                        played, (self.tally, unsent) = self.tally, ready
                        self._batches_before += played.batches if played else 0
                        self._rows_before += played.rows if played else 0
                        kept = helper.submit(keep, played) if played else None
                        upcoming = helper.submit(next, blocks, None)
                        self._play(self.tally, unsent)
            except BaseTickgateError as error:
                if self.tally:
                    self.tally.place(error)
                raise
            finally:
                upcoming.cancel()
                if kept:
                    kept.result()
                if self.tally:
                    keep(self.tally)

    def _begin(self, greeting: Response) -> None:
        self._take_notices(greeting)
        if greeting.has_fit:
            self._fit(None)
        elif self._record.refit_days:
            raise UsageError(
                f"{option('refit_days')} calls fit(history), which this predictor lacks. "
                "Its parameter must have that name."
            )
        self._record.startup_seconds = self.link.now()
        self.doing, self._paused = "first batch", self.link.paused_seconds()

    def _fit(self, today: Date | None) -> None:
        """Before the replay, or on the morning of `today`."""
        self.doing, history = "fitting", self._source.history(today)
        self._host.offer_history(history.rows)
        self.link.send(Request(fit=True).SerializeToString())
        response = self.link.receive()
        days = counted(history.days, "day") if history.days else "no days"
        got = f"fit got {days} of history: those of train before {'the replay' if today is None else today}."
        more = f"For more, start later with {option('days')}."
        for reply in response.replies:
            error = _failure(reply)
            error.hints |= {"history": got, "start later": more}
            raise error
        self._take_notices(response)
        if not history.days:
            self._record.notes.append(f"{got} {more} Otherwise the replay begins with an untrained model.")

    def _refit(self, today: Date) -> None:
        started = self.link.now()
        self._fit(today)
        self._record.refit_seconds += self.link.now() - started
        self._paused = self.link.paused_seconds()

    def _play(self, tally: Tally, unsent: Iterator[Message]) -> None:
        in_flight, window = self._in_flight, 1 if self._lockstep else _AHEAD_MESSAGES
        try:
            for message in unsent:
                while len(in_flight) >= (window if message.refit_on is None else 1):
                    self._receive(tally)
                if message.refit_on is not None:
                    self._refit(message.refit_on)
                if not in_flight:
                    self._since = self.link.now()
                in_flight.append(message.stop)
                self.link.send(message.data)
            while in_flight:
                self._receive(tally)
        except (LostError, LateError, InterruptError):
            self._recover(tally)
            raise

    def _receive(self, tally: Tally) -> None:
        link, in_flight = self.link, self._in_flight
        # Sent ahead, a late batch may have started a little after the last response.
        allowed = self._timeout + (0 if self._lockstep else 2 * wire.FLUSH_SECONDS)
        response = link.receive(self._since + allowed if self._batches_before or tally.batches else math.inf)
        waited, replies, owed = link.now() - self._since, response.replies, in_flight[-1] - tally.batches
        if not 0 < len(replies) <= owed:
            raise InvalidReplyError(f"the server sent {len(replies)} replies to {owed} batches.")
        days_before = len(tally.memory_bytes)
        self._accept(tally, replies, waited if self._lockstep else None)
        self._take_notices(response)
        while in_flight and in_flight[0] <= tally.batches:
            in_flight.popleft()
        if on_day := self._options.on_day:
            for peak in filter(None, tally.memory_bytes[days_before:]):
                on_day(peak)
        self._since = link.now()

    def _recover(self, tally: Tally) -> None:
        """Take from the journal the replies that a lost predictor had made but not sent."""
        if self._in_flight and (workspace := self._host.workspace):
            saved = read_journal(workspace.journal, self._batches_before + tally.batches)
            # The last batch that was sent stays open, so that the failure always has a batch to name.
            owed = max(0, self._in_flight[-1] - tally.batches - 1)
            self._accept(tally, [Reply.FromString(reply) for reply in saved[:owed]], None)

    def _accept(self, tally: Tally, replies: Sequence[Reply], waited: float | None) -> None:
        first, contract, timings = tally.batches, self._contract, tally.seconds
        try:
            for index, reply in enumerate(replies, first):
                if reply.HasField("failure"):
                    raise _failure(reply)
                seconds = reply.seconds
                if seconds > _NOTICEABLE_SECONDS:
                    seconds -= (paused := min(seconds, self.link.paused_seconds() - self._paused))
                    self._paused += paused
                if seconds > self._timeout and (index or self._batches_before):
                    raise self._late(seconds)
                contract.read(tally, index, reply)
                timings.append(seconds if waited is None else waited)
                if index in tally.block.day_ends:
                    tally.memory_bytes.append(min(reply.memory_bytes, 1 << 60))
        finally:
            contract.check_values(tally, first)
        if waited and (first or self._batches_before) and waited > self._timeout:
            timings.pop()
            raise self._late(waited)

    def _late(self, seconds: float) -> LateError:
        return LateError(f"predict took {seconds:.3g} s, past the limit of {self._timeout:g} s.")

    def _take_notices(self, response: Response) -> None:
        for notice in response.notices:
            (self._record.kaggle_rejects if notice.kaggle_rejects else self._record.notes).append(notice.text)
        if self._options.kaggle_rules and self._record.kaggle_rejects:
            raise _rejection(self._record.kaggle_rejects[0])


def _primed(messages: Iterator[Message]) -> Iterator[Message]:
    """Encode an ordinary block at once, and only the start of a larger one."""
    ready, size = [], 0
    while size < _PRIMED_BYTES and (message := next(messages, None)):
        ready.append(message)
        size += len(message.data)
    return chain(ready, messages)


def _rejection(why: str) -> PredictorError:
    return PredictorError(f"Kaggle would reject it: {why}", ErrorKind.REJECTED)


def _failure(reply: Reply) -> PredictorError:
    failure = reply.failure
    if failure.kind == ErrorKind.INVALID_REPLY:
        return InvalidReplyError(failure.message)
    if failure.kind == ErrorKind.REJECTED:
        return _rejection(failure.message)
    kind = ErrorKind.EXIT if failure.kind == ErrorKind.EXIT else ErrorKind.EXCEPTION
    return PredictorError(failure.message, kind, Raised(failure.exception, failure.subject))
