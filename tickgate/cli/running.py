"""Commands that run a predictor."""

import atexit
import faulthandler
import gc
import threading
from typing import Any

import click

import tickgate
from tickgate.cli.flags import flags
from tickgate.cli.shared import Printed, command
from tickgate.running.options import BacktestOptions, CheckOptions, PredictorOptions, RerunOptions, RunOptions
from tickgate_protos.environment import GRPC_SETTINGS
from tickgate_protos.wire import KAGGLE_PORT


@command
@click.argument("predictor", required=False)
@flags(RunOptions)
def run(**arguments: Any) -> Any:
    """Replay data to a predictor and score it.

    PREDICTOR is model.py, model.py:name, package.module:name, a Kaggle script or notebook, or a built-in:
    zero (the default), constant[:VALUE], noise[:SEED], last or ridge[:PENALTY]. A name may be that of a
    scikit-learn or river model.
    """
    # No predictor runs in this process, and a replay makes next to no garbage that needs collecting.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # gRPC's newer client engine adds two thread hand-offs to each message, a quarter of a lock-step batch.
    GRPC_SETTINGS["GRPC_EXPERIMENTS"] = "-event_engine_client"
    return tickgate.run(**arguments)


@command
@click.argument("predictor", required=False)
@flags(RerunOptions)
def rerun(**arguments: Any) -> Any:
    """Run a predictor as Kaggle's hidden rerun does, in a container with no labels and no network.

    PREDICTOR is as for `run`. Docker is needed.
    """
    return tickgate.rerun(**arguments)


@command
@click.argument("predictor")
@flags(CheckOptions)
def check(**arguments: Any) -> Any:
    """Find out whether a predictor would survive the hidden test."""
    result = tickgate.check(**arguments, on_outcome=lambda outcome: click.echo(str(outcome)))
    return Printed(result.conclusion(), **result.to_dict())


@command
@click.argument("predictors", nargs=-1, required=True)
@flags(BacktestOptions, sweeps=True)
def backtest(**arguments: Any) -> Any:
    """Run predictors over consecutive folds, and rank them."""
    return tickgate.backtest(**arguments)


@command
@click.argument("predictor", default="zero")
@click.option(
    "--address", default=f"127.0.0.1:{KAGGLE_PORT}", show_default=True, help="HOST:PORT or unix:PATH."
)
@click.option("--once", is_flag=True, help="Exit when tickgate's gateway has finished its run.")
@flags(PredictorOptions)
def serve(predictor: str, address: str, once: bool, **arguments: Any) -> Any:
    """Serve a predictor for one run, to our gateway or Kaggle's."""
    from tickgate.api.serving import serve

    def wait(bound: str, finished: threading.Event) -> None:
        click.echo(Printed(f"Serving {predictor} on {bound}"), err=True)
        (finished if once else threading.Event()).wait()

    faulthandler.enable()
    serve(predictor, address, PredictorOptions(**arguments), wait)
    return Printed("The run is over.", status="ok")
