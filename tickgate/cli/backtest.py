"""`tickgate backtest`."""

from typing import Any

import click

import tickgate
from tickgate.cli import shared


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
