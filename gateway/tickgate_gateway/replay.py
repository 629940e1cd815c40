"""The one replay loop."""

import json
import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain

import polars as pl

from tickgate_core.errors import (
    BaseTickgateError,
    ErrorKind,
    InterruptError,
    InvalidReplyError,
    LateError,
    LostError,
    PredictorError,
    Raised,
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
    on_day: Callable[[int], None] | None = (
        None  # gets each day's peak of memory, and may raise to stop the run
    )


class Replay:
    """Call `play` once. What the server has to say goes into `record`."""

    def __init__(self, source: Source, host: Host, record: Record, options: ReplayOptions) -> None:
        self._source, self._host, self._record, self._options = source, host, record, options
        self._lockstep = record.lockstep
        self._timeout = source.task.limits.timeout or math.inf
        self._contract = Contract(source.task)
        self._batches_before = self._rows_before = 0  # in the blocks that are over
        self._paused = 0.0  # seconds in a debugger that have been taken off a call
        self.link = Link(host, source.task)
        self.doing = "waiting for the predictor"
        self.tally: Tally | None = None

    @property
    def rows_done(self) -> int:
        tally = self.tally
        return self._rows_before + (tally.rows if tally else 0)

    def interrupt(self) -> None:
        """Make `play` raise at its next wait. A signal handler may call this."""
        self.link.interrupted = True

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
            self._fit()
        self._record.startup_seconds = self.link.now()
        self.doing, self._paused = "first batch", self.link.paused_seconds()

    def _fit(self) -> None:
        self.doing, history = "fitting", self._source.history()
        self._host.offer_history(history.rows)
        self.link.send(Request(fit=True).SerializeToString())
        response = self.link.receive()
        days = counted(history.days, "day") if history.days else "no days"
        got = f"fit got {days} of history: those of train before the replay."
        more = f"For more, start later with {option('days')}."
        for reply in response.replies:
            error = _failure(reply)
            error.hints |= {"history": got, "start later": more}
            raise error
        self._take_notices(response)
        if not history.days:
            self._record.notes.append(f"{got} {more} Until then the score is that of an untrained model.")

    def _play(self, tally: Tally, unsent: Iterator[Message]) -> None:
        link, window = self.link, 1 if self._lockstep else _AHEAD_MESSAGES
        # Sent ahead, a late batch may have started a little after the last response.
        allowed = self._timeout + (0 if self._lockstep else 2 * wire.FLUSH_SECONDS)
        in_flight: deque[Message] = deque()
        message = next(unsent, None)
        try:
            while message or in_flight:
                since = link.now()
                # A day's labels leave only once all of the day before has been answered.
                while message and len(in_flight) < window and not (in_flight and in_flight[-1].ends_day):
                    in_flight.append(message)
                    link.send(message.data)
                    message = next(unsent, None)
                response = link.receive(
                    since + allowed if self._batches_before or tally.batches else math.inf
                )
                waited, replies, owed = (
                    link.now() - since,
                    response.replies,
                    in_flight[-1].stop - tally.batches,
                )
                if not 0 < len(replies) <= owed:
                    raise InvalidReplyError(f"the server sent {len(replies)} replies to {owed} batches.")
                self._accept(tally, replies, waited if self._lockstep else None)
                self._take_notices(response)
                while in_flight and in_flight[0].stop <= tally.batches:
                    if in_flight.popleft().ends_day:
                        self._end_day(tally, min(response.memory_bytes, 1 << 60))
        except (LostError, LateError, InterruptError):
            # The last batch that was sent stays open, so that the failure always has a batch to name.
            owed = in_flight[-1].stop - tally.batches if in_flight else 0
            if workspace := self._host.workspace:
                saved = read_journal(workspace.journal, self._batches_before + tally.batches)
                self._accept(tally, [Reply.FromString(reply) for reply in saved[: max(0, owed - 1)]], None)
            raise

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
        finally:
            contract.check_values(tally, first)
        if waited and (first or self._batches_before) and waited > self._timeout:
            timings.pop()
            raise self._late(waited)

    def _late(self, seconds: float) -> LateError:
        return LateError(f"predict took {seconds:.3g} s, past the limit of {self._timeout:g} s.")

    def _end_day(self, tally: Tally, memory_bytes: int) -> None:
        tally.memory_bytes.append(memory_bytes)
        if self._options.on_day and memory_bytes:
            self._options.on_day(memory_bytes)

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
