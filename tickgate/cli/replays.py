"""Commands that run a predictor."""

import atexit
import faulthandler
import gc
import os
import threading
from pathlib import Path
from typing import Any

import click

import tickgate
from tickgate.cli import shared
from tickgate_protos.wire import KAGGLE_PORT


@shared.command
@click.argument("predictor", required=False)
@click.option("--data", metavar="PATH", help="Train, or test with lags beside it. [default: synthetic days]")
@shared.days
@click.option("--gap-days", type=int, default=0, metavar="N", help="Hide the N days before --days from fit.")
@click.option("--out", metavar="DIR", help="The run folder. [default: a new one under runs/]")
@click.option("--lockstep", is_flag=True, help="Keep one batch in flight, as Kaggle does.")
@click.option("--connect", metavar="ADDRESS", help="Drive a running server, ours or Kaggle's, in lock-step.")
@click.option("--obituary", hidden=True, help="Where the watcher of the server's container reports its end.")
@shared.kaggle_input
@shared.task
@shared.timeouts
@shared.budget
def run(obituary: str | None, **arguments: Any) -> Any:
    """Replay data to a predictor and score it.

    PREDICTOR is model.py, model.py:name, package.module:name, a Kaggle script or notebook, or a built-in:
    zero (the default), constant[:VALUE], noise[:SEED] or ridge[:PENALTY].
    """
    # No predictor runs in this process, and a replay makes next to no garbage that needs collecting.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # gRPC's newer client engine adds two thread hand-offs to each message, a quarter of a lock-step batch.
    os.environ.setdefault("GRPC_EXPERIMENTS", "-event_engine_client")
    if obituary and arguments["connect"]:
        from tickgate.running.hosts import ContainerHost

        arguments["connect"] = ContainerHost(arguments["connect"], Path(obituary))
    return tickgate.run(**arguments)


@shared.command
@click.argument("predictor")
@click.option("--data", metavar="PATH", help="Sample the last days of this train data. [default: synthetic]")
@click.option("--only", metavar="SCENARIO", help="Run just this scenario, after the ordinary one.")
@click.option("--sample-days", type=int, metavar="N", help="Ordinary days to project from. [default: 6]")
@click.option("--out", metavar="DIR", help="Keep each scenario's run folder here.")
@shared.kaggle_input
@shared.timeouts
@shared.budget
def check(**arguments: Any) -> Any:
    """Find out whether a predictor would survive the hidden test."""
    given = {name: value for name, value in arguments.items() if value is not None}
    result = tickgate.check(**given, on_outcome=click.echo)
    return shared.Printed(result.conclusion(), **result.to_dict())


@shared.command
@click.argument("predictor", default="zero")
@click.option(
    "--address", default=f"127.0.0.1:{KAGGLE_PORT}", show_default=True, help="HOST:PORT or unix:PATH."
)
@click.option("--once", is_flag=True, help="Exit when tickgate's gateway has finished its run.")
@shared.kaggle_input
def serve(predictor: str, address: str, once: bool, kaggle_input: str | None) -> Any:
    """Serve a predictor for one run, to our gateway or Kaggle's."""
    from tickgate.arguments import input_folder, with_port
    from tickgate_server.hosting import host
    from tickgate_server.service import Server

    def wait(server: Server) -> None:
        click.echo(shared.Printed(f"Serving {predictor} on {server.address}"), err=True)
        (server.finished if once else threading.Event()).wait()

    faulthandler.enable()
    host(predictor, with_port(address), wait, input_folder(kaggle_input))
    return shared.Printed("The run is over.", status="ok")


@shared.command
@click.argument("predictors", nargs=-1, required=True)
@click.option(
    "--data", required=True, metavar="PATH", help="Train data; on a cluster, at a path the workers share."
)
@click.option(
    "--folds", type=int, required=True, metavar="N", help="Consecutive folds at the end of the data."
)
@click.option("--fold-days", type=int, required=True, metavar="N", help="Scored days in each.")
@click.option(
    "--warmup-days", type=int, default=0, metavar="N", help="Unscored days replayed before each fold."
)
@click.option("--gap-days", type=int, default=0, metavar="N", help="Days before those that fit does not see.")
@click.option(
    "--out", default="runs/backtest", show_default=True, metavar="DIR", help="Also what to resume from."
)
@click.option("--workers", type=int, metavar="N", help="Runs at once on this machine. [default: its cores]")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler instead.")
@shared.kaggle_input
@shared.task
@shared.timeouts
def backtest(**arguments: Any) -> Any:
    """Run predictors over consecutive folds, and rank them."""
    return tickgate.backtest(**arguments)
