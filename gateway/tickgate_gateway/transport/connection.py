"""What the two transports share: the channel, and the meaning of its failures."""

import contextlib
from abc import ABC, abstractmethod
from typing import Any

from google.protobuf.message import DecodeError

from tickgate_core.errors import (
    BaseTickgateError,
    ErrorKind,
    InvalidReplyError,
    LostError,
    PredictorError,
    TickgateError,
)
from tickgate_protos import wire
from tickgate_protos.environment import grpc_settings
from tickgate_protos.predictor_pb2 import Location, Response

with grpc_settings():
    import grpc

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
# A cut network is silent, so we ping, and the kernel gives up on a ping that is not acknowledged within
# `keepalive_timeout_ms`. The server's own answer has no limit, as predict may hold the interpreter lock.
_TCP_OPTIONS = [
    ("grpc.keepalive_time_ms", 2000),
    ("grpc.keepalive_timeout_ms", 5000),
    ("grpc.http2.ping_timeout_ms", 2**31 - 1),
    ("grpc.http2.max_pings_without_data", 0),
]
_LOCATE_SECONDS = 2


def open_channel(address: str) -> Any:
    with grpc_settings():
        return grpc.insecure_channel(
            address, _OPTIONS + ([] if address.startswith("unix:") else _TCP_OPTIONS)
        )


class Transport(ABC):
    """One run's calls. `abort` and `locate` may be called from another thread than the rest."""

    def __init__(self, channel: Any) -> None:
        self._channel = channel
        self._call: Any = None
        self._aborted: BaseTickgateError | None = None

    @abstractmethod
    def send(self, request: bytes) -> None:
        """`request` is a serialised `Request`."""

    def receive(self) -> Response:
        """Wait for the next response, until `abort`."""
        try:
            if self._aborted:
                raise self._aborted
            return self._next_response()
        except DecodeError as error:
            raise InvalidReplyError("the reply is not a valid message.") from error
        except (grpc.RpcError, grpc.FutureCancelledError) as error:
            if self._aborted:
                raise self._aborted from None
            raise self._translate(error.code().name, error.details() or "") from error

    def abort(self, error: BaseTickgateError) -> None:
        """Make `receive` raise `error`."""
        self._aborted = error
        if self._call:
            self._call.cancel()

    def locate(self) -> str:
        """Where the server says that the predictor stands; empty if it cannot say."""
        with contextlib.suppress(grpc.RpcError, DecodeError, ValueError):  # the last, once it is closed
            locate = self._channel.unary_unary(f"/{wire.SERVICE}/Locate")
            return Location.FromString(locate(b"", timeout=_LOCATE_SECONDS)).stack
        return ""

    def close(self) -> None:
        self._channel.close()

    @abstractmethod
    def _next_response(self) -> Response: ...

    def _translate(self, status: str, details: str) -> TickgateError:
        if status == "RESOURCE_EXHAUSTED":
            limit = wire.MAX_REPLY_BYTES // wire.MIB
            return InvalidReplyError(f"the reply is past the limit of {limit} MiB: {details}")
        if status == "UNIMPLEMENTED" or wire.KAGGLE_NO_ENDPOINT.format(wire.KAGGLE_ENDPOINT) in details:
            return PredictorError("the server has no function called predict.", ErrorKind.MISSING_ENDPOINT)
        if details.startswith(wire.KAGGLE_EXCEPTION_PREFIX):
            return PredictorError(f"predict raised: {details.removeprefix(wire.KAGGLE_EXCEPTION_PREFIX)}")
        return LostError(f"the connection to the server was lost ({status}: {details}).")
