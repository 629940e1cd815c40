"""Kaggle's unary method, served by the same handler as ours."""

import io
from collections.abc import Callable

from tickgate_core.errors import shorten
from tickgate_protos import wire
from tickgate_protos.kaggle_pb2 import Answer, Call, Value
from tickgate_protos.predictor_pb2 import Batches, Reply

# gRPC percent-encodes status text, and drops it past 8 KB.
_STATUS_CHARACTERS = 2000


class CallError(Exception):
    """Its text is the status by which Kaggle's gateway knows a failed call."""

    def __init__(self, message: str) -> None:
        text = shorten(message.encode("ascii", "replace").decode(), _STATUS_CHARACTERS)
        super().__init__(wire.KAGGLE_EXCEPTION_PREFIX + text)


def answer(call: Call, predict: Callable[[Batches], Reply]) -> Answer:
    if call.endpoint != wire.KAGGLE_ENDPOINT:
        raise CallError(wire.KAGGLE_NO_ENDPOINT.format(call.endpoint))
    keywords = [call.keywords[name] for name in ("test", "lags") if name in call.keywords]
    test, *lags = [value.arrow for value in (*call.arguments, *keywords)] or [b""]
    if not test:
        raise CallError("expected a polars frame as the first argument")
    reply = predict(Batches(test=test, lags=filter(None, lags)))
    if reply.HasField("failure"):
        print(reply.failure.message, flush=True)  # Kaggle's gateway shows little of it
        raise CallError(reply.failure.message)
    if not reply.HasField("number"):
        return Answer(value=Value(arrow=reply.frame))
    import numpy as np

    np.save(scalar := io.BytesIO(), np.float64(reply.number))  # the wire's own floats have only 32 bits
    return Answer(value=Value(numpy_scalar=scalar.getvalue()))
