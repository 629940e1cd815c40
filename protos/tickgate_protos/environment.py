"""Settings that gRPC takes only from the environment, and reads only as it starts."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

GRPC_SETTINGS = {
    "GRPC_VERBOSITY": "NONE",  # it logs ordinary disconnections; we report the ones that matter
    "GRPC_ENABLE_FORK_SUPPORT": "0",  # its handlers hang a predictor's pool of processes
}


@contextmanager
def grpc_settings() -> Iterator[None]:
    """Set them for the block alone, so that neither the predictor nor its children inherit them."""
    added = {name: value for name, value in GRPC_SETTINGS.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)
