"""The gRPC server: our streaming method, Kaggle's unary one, and the health service."""

import contextlib
import json
import socket
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import grpc
import polars as pl
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from tickgate_core.competitions import DEFAULT
from tickgate_core.errors import UsageError, shorten
from tickgate_core.journal import Journal
from tickgate_core.task import Task
from tickgate_core.workspace import Workspace
from tickgate_protos import kaggle_pb2, wire
from tickgate_protos.predictor_pb2 import Location, Reply, Request, Response, Start
from tickgate_server import notices
from tickgate_server.handler import Handler, Predictor
from tickgate_server.memory import MemoryGauge
from tickgate_server.threads import DaemonExecutor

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
# gRPC percent-encodes status text, and drops it past 8 KB.
_STATUS_CHARACTERS = 2000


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
        self._predictor = predictor
        self._workspace = workspace
        self._task = task
        self._gauge = gauge or MemoryGauge()
        self._owner: object = None
        self._claim_lock = threading.Lock()
        self.handler: Handler | None = None
        self.finished = threading.Event()
        self._pool = DaemonExecutor(threads=4)
        self._kaggle_worker = DaemonExecutor(threads=1)
        self._server = grpc.server(self._pool, self._routes(), options=_OPTIONS)
        checker = health.HealthServicer()
        checker.set(wire.SERVICE, health_pb2.HealthCheckResponse.SERVING)
        health_pb2_grpc.add_HealthServicer_to_server(checker, self._server)
        self.address = self._listen(address)
        self._server.start()

    def stop(self, grace: float = 0) -> None:
        self._server.stop(grace).wait(grace + 1)
        if self.handler:
            self.handler.close()
        notices.forget()
        self._pool.shutdown()
        self._kaggle_worker.shutdown()

    def _routes(self) -> list[Any]:
        ours = {
            "Predict": grpc.stream_stream_rpc_method_handler(
                self._stream, Request.FromString, Response.SerializeToString
            ),
            "Locate": grpc.unary_unary_rpc_method_handler(self._locate, None, Location.SerializeToString),
        }
        kaggles = grpc.unary_unary_rpc_method_handler(
            self._send, kaggle_pb2.Call.FromString, kaggle_pb2.Answer.SerializeToString
        )
        return [
            grpc.method_handlers_generic_handler(wire.SERVICE, ours),
            grpc.method_handlers_generic_handler(wire.KAGGLE_SERVICE, {"Send": kaggles}),
        ]

    def _listen(self, address: str) -> str:
        is_socket = address.startswith("unix:")
        if is_socket:  # gRPC would take the path from a live server
            with socket.socket(socket.AF_UNIX) as probe, contextlib.suppress(OSError):
                probe.connect(address.removeprefix("unix:"))
                raise UsageError(f"Another server is listening on {address}.")
        try:
            port = self._server.add_insecure_port(address)
        except RuntimeError:
            raise UsageError(
                f"Cannot listen on {address}: it is in use, or is not HOST:PORT or a short unix:PATH."
            ) from None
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
        handler = self.handler = Handler(self._predictor, Task.from_dict(json.loads(start.task_json)))
        workspace = self._workspace
        if start.fit and workspace:
            yield Response()
            failure = handler.fit(lambda: pl.LazyFrame.deserialize(workspace.history))
            if failure:
                yield Response(replies=[Reply(failure=failure)])
                return
        yield Response()
        if start.ahead and workspace:
            with contextlib.closing(Journal(workspace.journal)) as journal:
                yield from self._answer(requests, handler.predict, journal)
        else:
            yield from self._answer(requests, handler.predict, None)

    def _answer(
        self, requests: Iterator[Request], predict: Callable[[bytes, bytes], Reply], journal: Journal | None
    ) -> Iterator[Response]:
        flush_at = 0.0  # the first reply goes at once, because it starts the gateway's clock
        for request in requests:
            replies: list[Reply] = []
            for batch in request.batches:
                if replies and time.monotonic() > flush_at:
                    yield Response(replies=replies)
                    replies = []
                    flush_at = time.monotonic() + wire.FLUSH_SECONDS
                lags = batch.lags
                replies.append(reply := predict(batch.test, lags))
                if journal:
                    if lags:
                        journal.forget()
                    journal.append(reply.SerializeToString())
                if reply.HasField("failure") or self.finished.is_set():
                    yield Response(replies=replies)
                    return
            yield Response(replies=replies, memory_bytes=self._gauge.read() if request.ends_day else 0)
            flush_at = time.monotonic() + wire.FLUSH_SECONDS

    def _locate(self, request: bytes, context: Any) -> Location:
        return Location(stack=self.handler.stack() if self.handler else "")

    def _send(self, call: kaggle_pb2.Call, context: Any) -> kaggle_pb2.Answer:
        def fail(message: str) -> None:
            text = shorten(message.encode("ascii", "replace").decode(), _STATUS_CHARACTERS)
            context.abort(grpc.StatusCode.UNKNOWN, wire.KAGGLE_EXCEPTION_PREFIX + text)

        if call.endpoint != wire.KAGGLE_ENDPOINT:
            fail(wire.KAGGLE_NO_ENDPOINT.format(call.endpoint))
        values = dict(zip(("test", "lags"), call.arguments, strict=False)) | dict(call.keywords)
        test, lags = (values[name].arrow if name in values else b"" for name in ("test", "lags"))
        if not test:
            fail("expected a polars frame as the first argument")
        self._claim(context.peer(), context)  # Kaggle's gateway keeps one connection for its run
        reply = self._kaggle_worker.submit(self._predict_for_kaggle, test, lags).result()
        if reply.HasField("failure"):
            print(reply.failure.message, flush=True)  # Kaggle's gateway shows little of it
            fail(reply.failure.message)
        return kaggle_pb2.Answer(value=kaggle_pb2.Value(arrow=reply.frame))

    def _predict_for_kaggle(self, test: bytes, lags: bytes) -> Reply:
        self.handler = self.handler or Handler(self._predictor, self._task or DEFAULT.task)
        return self.handler.predict(test, lags)
