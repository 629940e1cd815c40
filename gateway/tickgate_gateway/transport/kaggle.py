"""Kaggle's method: one call for each batch."""

import io
from typing import Any

import numpy as np

from tickgate_core.errors import InvalidReplyError
from tickgate_core.task import Task
from tickgate_gateway.replies import parquet_to_arrow
from tickgate_gateway.transport.connection import Transport
from tickgate_protos import wire
from tickgate_protos.kaggle_pb2 import Answer, Call, Value
from tickgate_protos.predictor_pb2 import Reply, Request, Response

_MAX_SCALAR_BYTES = 256


class KaggleTransport(Transport):
    def __init__(self, channel: Any, task: Task) -> None:
        super().__init__(channel)
        self._task = task
        self._method = channel.unary_unary(f"/{wire.KAGGLE_SERVICE}/Send")

    def send(self, request: bytes) -> None:
        (batch,) = Request.FromString(request).batches
        lags = [Value(arrow=frame) for frame in batch.lags] or [Value(none=True)] * self._task.lag_frames
        call = Call(endpoint=wire.KAGGLE_ENDPOINT, arguments=[Value(arrow=batch.test), *lags])
        self._call = self._method.future(call.SerializeToString())

    def _next_response(self) -> Response:
        return Response(replies=[self._reply(Answer.FromString(self._call.result()).value)])

    def _reply(self, value: Value) -> Reply:
        kind, task = value.WhichOneof("kind"), self._task
        if kind == "arrow":
            return Reply(frame=value.arrow)
        if kind == "parquet":
            return Reply(frame=parquet_to_arrow(value.parquet, len(task.predictions) + 1))
        if task.calling.reply == "number":
            if kind in ("integer", "real"):
                return Reply(number=getattr(value, kind))
            if kind == "numpy_scalar":
                return Reply(number=_scalar(value.numpy_scalar))
            if kind in ("pandas_series", "polars_series"):
                return Reply(frame=parquet_to_arrow(getattr(value, kind), 1, task.predictions))
        found = "None" if kind == "none" else "something else"
        raise InvalidReplyError(f"expected {task.calling.reply_in_words}, but predict returned {found}.")


def _scalar(data: bytes) -> float:
    """The header is read first, because it could promise an array of any size."""
    try:
        file = io.BytesIO(data[:_MAX_SCALAR_BYTES])
        np.lib.format.read_magic(file)
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
        if shape or dtype.kind not in "biuf":
            raise ValueError(f"it has the shape {shape} and the type {dtype}")
        return float(np.frombuffer(file.read(), dtype, 1)[0])
    except (ValueError, TypeError, SyntaxError) as error:
        raise InvalidReplyError(f"the reply is not a NumPy number: {error}") from error
