"""Our own method: one stream for the whole run."""

import queue
from typing import Any

from tickgate_core.errors import ErrorKind, LostError, TickgateError, UsageError
from tickgate_gateway.transport.connection import Transport
from tickgate_protos import wire
from tickgate_protos.predictor_pb2 import Response


class StreamTransport(Transport):
    def __init__(self, channel: Any) -> None:
        super().__init__(channel)
        self._requests: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        stream = channel.stream_stream(f"/{wire.SERVICE}/Predict")
        self._call = stream(iter(self._requests.get, None), wait_for_ready=True)
        self._answered = False

    def send(self, request: bytes) -> None:
        self._requests.put(request)

    def close(self) -> None:
        self._requests.put(None)
        super().close()

    def _next_response(self) -> Response:
        if (data := next(self._call, None)) is None:
            raise LostError("the server ended the run early.")
        self._answered = True
        return Response.FromString(data)

    def _translate(self, status: str, details: str) -> TickgateError:
        if status == "FAILED_PRECONDITION" and not self._answered:
            return UsageError(f"The server refused the run. {details}", ErrorKind.REFUSED)
        return super()._translate(status, details)
