"""`tickgate run`."""

import atexit
import gc
from typing import Any

import click

import tickgate
from tickgate.cli import shared
from tickgate_protos.environment import GRPC_SETTINGS

# Also those of `rerun`.
options = shared.options(
    click.argument("predictor", required=False),
    shared.data(
        help="Train, or test with lags beside it. Give it twice to name test and lags. [default: synthetic]"
    ),
    shared.days,
    click.option("--gap-days", type=int, default=0, metavar="N", help="Hide the N days before --days."),
    shared.task,
    shared.settings,
    click.option("--out", metavar="DIR", help="The run folder. [default: a new one under runs/]"),
    shared.stage,
    shared.timeouts,
    shared.budget,
)


@shared.command
@options
@shared.mounts
@click.option("--lockstep", is_flag=True, help="Keep one batch in flight, as Kaggle does.")
@click.option("--connect", metavar="ADDRESS", help="Drive a running server, ours or Kaggle's, in lock-step.")
@click.option("--workers", type=int, metavar="N", help="Split the days among N processes.")
@click.option(
    "--remembers-days", type=int, metavar="K", help="With --workers: the days that can affect a prediction."
)
@click.option("--scheduler", metavar="ADDRESS", help="With --workers: use this Dask scheduler.")
@click.option("--pdb", is_flag=True, help="Open the debugger where the predictor raises.")
@click.option("--profile", is_flag=True, help="Print the predictor's hottest lines.")
def run(**arguments: Any) -> Any:
    """Replay data to a predictor and score it.

    PREDICTOR is model.py, model.py:name, package.module:name, a Kaggle script or notebook, or a built-in:
    zero (the default), constant[:VALUE], noise[:SEED] or ridge[:PENALTY].
    """
    # No predictor runs in this process, and a replay makes next to no garbage that needs collecting.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # gRPC's newer client engine adds two thread hand-offs to each message, a quarter of a lock-step batch.
    GRPC_SETTINGS["GRPC_EXPERIMENTS"] = "-event_engine_client"
    return tickgate.run(**arguments)
