"""Settings for a process that is ours alone: it runs gateways, and no predictor."""

import atexit
import gc

from tickgate_protos.environment import GRPC_SETTINGS


def tune_for_a_gateway() -> None:
    # A replay makes next to no garbage that needs collecting.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # gRPC's newer client engine adds two thread hand-offs to each message, a quarter of a lock-step batch.
    GRPC_SETTINGS["GRPC_EXPERIMENTS"] = "-event_engine_client"
