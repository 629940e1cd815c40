"""The gRPC server: our streaming method, Kaggle's unary one, and the health service."""

import contextlib
import json
import socket
import threading
import time
from collections.abc import Iterator
from itertools import chain
from typing import Any
from urllib.parse import unquote

import polars as pl

from tickgate_core.errors import UsageError
from tickgate_core.journal import Journal
from tickgate_core.task import Task
from tickgate_core.workspace import Workspace
from tickgate_protos import kaggle_pb2, wire
from tickgate_protos.environment import grpc_settings
from tickgate_protos.predictor_pb2 import Batches, Location, Reply, Request, Response, Start
from tickgate_server import notices
from tickgate_server.handler import Handler, Predictor
from tickgate_server.kaggle import method
from tickgate_server.memory import MemoryGauge
from tickgate_server.threads import DaemonExecutor

with grpc_settings():
    import grpc

_OPTIONS = [
    ("grpc.max_receive_message_length", wire.MAX_BATCH_BYTES + wire.ENVELOPE_BYTES),
    ("grpc.http2.max_frame_size", 4 * wire.MIB),
    ("grpc.so_reuseport", 0),  # or two servers would share a port in silence
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.max_ping_strikes", 0),  # gateways ping while predict is busy
]
_TAKEN = (
    "This server has already served a run. Its predictor has seen those labels as lags, "
    "so a second score would be false. Start a new server."
)
_READING_SECONDS = 0.002
_SERVING = b"\x08\x01"  # gRPC's HealthCheckResponse, whose own package would dictate our users' versions


class Server:
    """Serves one run at `address`, from construction until `stop`."""

    def __init__(
        self,
        predictor: Predictor,
        address: str,
        workspace: Workspace | None = None,
        gauge: MemoryGauge | None = None,
        task: Task | None = None,  # for Kaggle's gateway, which does not say
    ) -> None:
        self._predictor, self._workspace, self._task = predictor, workspace, task
        self._gauge = gauge or MemoryGauge()
        self._owner: object = None
        self._claim_lock = threading.Lock()
        self.handler: Handler | None = None
        self.finished = threading.Event()
        self._pool = DaemonExecutor(threads=4)
        self._kaggle_worker = DaemonExecutor(threads=1)
        with grpc_settings():
            self._server = grpc.server(self._pool, self._routes(), options=_OPTIONS)
        self.address = self._listen(address)
        self._server.start()

    def stop(self, grace: float = 0) -> None:
        self._server.stop(grace).wait(grace + 1)
        if self.handler:
            self.handler.close()
        notices.forget()
        self._gauge.close()
        self._pool.shutdown()
        self._kaggle_worker.shutdown()

    def _routes(self) -> list[Any]:
        unary = grpc.unary_unary_rpc_method_handler
        services = {
            wire.SERVICE: {
                "Predict": grpc.stream_stream_rpc_method_handler(
                    self._stream, Request.FromString, Response.SerializeToString
                ),
                "Locate": unary(self._locate, None, Location.SerializeToString),
            },
            wire.KAGGLE_SERVICE: {
                "Send": unary(self._send, kaggle_pb2.Call.FromString, kaggle_pb2.Answer.SerializeToString)
            },
            "grpc.health.v1.Health": {"Check": unary(lambda request, context: _SERVING)},
        }
        return [grpc.method_handlers_generic_handler(*service) for service in services.items()]

    def _listen(self, address: str) -> str:
        if address.startswith("unix:"):  # gRPC would take the path from a live server
            with socket.socket(socket.AF_UNIX) as probe, contextlib.suppress(OSError):
                probe.connect(unquote(address.removeprefix("unix:")))
                raise UsageError(f"Another server is listening on {address}.")
        try:
            port = self._server.add_insecure_port(address)
        except RuntimeError as error:
            raise UsageError(
                f"Cannot listen on {address}: it is in use, or is not HOST:PORT or a short unix:PATH."
            ) from error
        return f"{address.removesuffix(':0')}:{port}" if address.endswith(":0") else address

    def _claim(self, gateway: object, context: Any) -> None:
        with self._claim_lock:
            self._owner = self._owner or gateway
        if self._owner != gateway:
            context.abort(grpc.StatusCode.FAILED_PRECONDITION, _TAKEN)

    def _stream(self, requests: Iterator[Request], context: Any) -> Iterator[Response]:
        # gRPC runs the whole stream on one thread, which makes it the predictor's worker thread.
        start = next(requests).start
        self._claim(object(), context)
        context.add_callback(self.finished.set)
        for response in self._run(start, requests):
            response.notices.extend(notices.take())
            yield response
        # The gateway hangs up first. Otherwise this process's exit could overtake the news of a failure.
        for _ in requests:
            pass

    def _run(self, start: Start, requests: Iterator[Request]) -> Iterator[Response]:
        task, workspace = Task.from_dict(json.loads(start.task_json)), self._workspace
        handler = self.handler = Handler(self._predictor, task, start.kaggle_rules, plain=True)
        with contextlib.ExitStack() as stack:
            stack.callback(handler.close)
            yield Response(has_fit=self._predictor.fit is not None)
            journal = None
            if start.ahead and workspace:
                journal = stack.enter_context(contextlib.closing(Journal(workspace.journal)))
            yield from self._answer(requests, handler, journal)

    def _answer(
        self, requests: Iterator[Request], handler: Handler, journal: Journal | None
    ) -> Iterator[Response]:
        flush_at = 0.0  # the first reply goes at once, because it starts the gateway's clock
        for request in requests:
            if request.fit:
                failure = handler.fit(self._history)
                yield Response(replies=[Reply(failure=failure)] if failure else [])
                continue
            if journal and request.all_answered:
                journal.forget()
            replies: list[Reply] = []
            for reply in self._replies(request, handler):
                replies.append(reply)
                if journal:
                    journal.append(reply.SerializeToString())
                if handler.failed or self.finished.is_set():
                    yield Response(replies=replies)
                    return
                if time.monotonic() > flush_at:
                    yield Response(replies=replies)
                    replies, flush_at = [], time.monotonic() + wire.FLUSH_SECONDS
            if replies:
                yield Response(replies=replies)
            flush_at = time.monotonic() + wire.FLUSH_SECONDS

    def _replies(self, request: Request, handler: Handler) -> Iterator[Reply]:
        day_ends, last = set(request.day_ends), max(request.day_ends, default=0)
        read_at = 0.0
        for index, reply in enumerate(chain.from_iterable(map(handler.predict, request.batches))):
            handler.state.is_new_day = index in day_ends
            if handler.state.is_new_day:
                # A reading costs a third of a small day, and a day this quick cannot have taken much memory.
                memory = self._gauge.level
                if index == last or time.monotonic() > read_at + _READING_SECONDS:
                    memory, read_at = self._gauge.read(), time.monotonic()
                reply.memory_bytes = max(1, memory + handler.kept_frames.extra_bytes)
            yield reply

    def _history(self) -> pl.LazyFrame:
        assert self._workspace, "only a server that the gateway started has a history"
        return pl.LazyFrame.deserialize(self._workspace.history)

    def _locate(self, request: bytes, context: Any) -> Location:
        return Location(stack=self.handler.stack() if self.handler else "")

    def _send(self, call: kaggle_pb2.Call, context: Any) -> Any:
        def predict(batch: Batches) -> Reply:
            self._claim(context.peer(), context)  # Kaggle's gateway keeps one connection for its run
            return self._kaggle_worker.submit(self._predict_for_kaggle, batch).result()

        try:
            return method.answer(call, predict)
        except method.CallError as error:
            return context.abort(grpc.StatusCode.UNKNOWN, str(error))

    def _predict_for_kaggle(self, batch: Batches) -> Reply:
        if not self._task:
            raise method.CallError("this server was started for tickgate's own gateway")
        self.handler = self.handler or Handler(self._predictor, self._task)
        return next(self.handler.predict(batch))
