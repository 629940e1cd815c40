"""The gRPC client. It speaks our streaming method, or Kaggle's unary one to a server that lacks ours."""

import contextlib
import queue
from typing import Any

import grpc
from google.protobuf.message import DecodeError

from tickgate_core.errors import (
    BaseTickgateError,
    ErrorKind,
    InvalidReplyError,
    LostError,
    PredictorError,
    TickgateError,
    UsageError,
)
from tickgate_gateway.replies import parquet_to_arrow
from tickgate_protos import kaggle_pb2, wire
from tickgate_protos.predictor_pb2 import Location, Reply, Request, Response, Start

_OPTIONS = [
    ("grpc.max_receive_message_length", wire.MAX_REPLY_BYTES + wire.ENVELOPE_BYTES),
    ("grpc.enable_retries", 0),  # a retry would run a stateful predictor twice
    ("grpc.enable_http_proxy", 0),
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 200),
    ("grpc.dns_min_time_between_resolutions_ms", 200),
    ("grpc.service_config_disable_resolution", 1),
]
# A network that is cut says nothing. Pings give the kernel something to miss the acknowledgement of,
# within `keepalive_timeout_ms`. The server's own answer may wait: predict can hold the interpreter lock.
_TCP_OPTIONS = [
    ("grpc.keepalive_time_ms", 2000),
    ("grpc.keepalive_timeout_ms", 5000),
    ("grpc.http2.ping_timeout_ms", 2**31 - 1),
    ("grpc.http2.max_pings_without_data", 0),
]
_LOCATE_SECONDS = 2


class Client:
    """One run's connection. `abort` and `locate` may be called from another thread than the rest."""

    def __init__(self, address: str, start: Start) -> None:
        self._address = address
        options = _OPTIONS + ([] if address.startswith("unix:") else _TCP_OPTIONS)
        self._channel = grpc.insecure_channel(address, options)
        self._requests: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._requests.put(Request(start=start).SerializeToString())
        stream = self._channel.stream_stream(f"/{wire.SERVICE}/Predict")
        self._call = stream(iter(self._requests.get, None), wait_for_ready=True)
        self._unary: Any = None
        self._opened = False
        self._aborted: BaseTickgateError | None = None

    def send(self, request: bytes) -> None:
        if self._unary:
            self._call = self._unary.future(_to_kaggle(request))
        else:
            self._requests.put(request)

    def receive(self) -> Response:
        """Wait for the next response, until `abort`."""
        opening, self._opened = not self._opened, True
        try:
            if self._aborted:
                raise self._aborted
            return _from_kaggle(self._call.result()) if self._unary else Response.FromString(next(self._call))
        except StopIteration:
            raise LostError("the server ended the run early.") from None
        except DecodeError:
            raise InvalidReplyError("the reply is not a valid message.") from None
        except (grpc.RpcError, grpc.FutureCancelledError) as error:
            if self._aborted:
                raise self._aborted from None
            if opening and error.code() == grpc.StatusCode.UNIMPLEMENTED:
                self._unary = self._channel.unary_unary(f"/{wire.KAGGLE_SERVICE}/Send")
                return Response()
            raise self._translate(error.code(), error.details() or "", opening) from None

    def abort(self, error: BaseTickgateError) -> None:
        """Make `receive` raise `error`."""
        self._aborted = error
        self._call.cancel()

    def locate(self) -> str:
        """Where the server says that the predictor stands; empty if it cannot say."""
        locate = self._channel.unary_unary(f"/{wire.SERVICE}/Locate")
        with contextlib.suppress(grpc.RpcError, DecodeError):
            return Location.FromString(locate(b"", timeout=_LOCATE_SECONDS)).stack
        return ""

    def close(self) -> None:
        self._requests.put(None)
        self._channel.close()

    def _translate(self, code: Any, details: str, opening: bool) -> TickgateError:
        if opening and code == grpc.StatusCode.FAILED_PRECONDITION:
            return UsageError(f"{self._address} refused the run. {details}", ErrorKind.REFUSED)
        if code == grpc.StatusCode.RESOURCE_EXHAUSTED:
            return InvalidReplyError(
                f"the reply is past the limit of {wire.MAX_REPLY_BYTES >> 20} MiB: {details}"
            )
        missing = wire.KAGGLE_NO_ENDPOINT.format(wire.KAGGLE_ENDPOINT)
        if code == grpc.StatusCode.UNIMPLEMENTED or missing in details:
            return PredictorError(
                f"{self._address} serves no function called predict.", ErrorKind.MISSING_ENDPOINT
            )
        if details.startswith(wire.KAGGLE_EXCEPTION_PREFIX):
            return PredictorError(f"predict raised: {details.removeprefix(wire.KAGGLE_EXCEPTION_PREFIX)}")
        return LostError(f"the connection to the server was lost ({code.name}: {details}).")


def _to_kaggle(request: bytes) -> bytes:
    (batch,) = Request.FromString(request).batches
    lags = kaggle_pb2.Value(arrow=batch.lags) if batch.lags else kaggle_pb2.Value(none=True)
    arguments = [kaggle_pb2.Value(arrow=batch.test), lags]
    return kaggle_pb2.Call(endpoint=wire.KAGGLE_ENDPOINT, arguments=arguments).SerializeToString()


def _from_kaggle(data: bytes) -> Response:
    value = kaggle_pb2.Answer.FromString(data).value
    kind = value.WhichOneof("kind")
    if kind not in ("arrow", "parquet"):
        found = "None" if kind == "none" else "something else"
        raise InvalidReplyError(f"expected a polars or pandas DataFrame, but predict returned {found}.")
    return Response(replies=[Reply(frame=value.arrow or parquet_to_arrow(value.parquet))])
