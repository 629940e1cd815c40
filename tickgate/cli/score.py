"""`tickgate score`."""

from typing import Any

import click

import tickgate
from tickgate.cli import shared
from tickgate.cli.flags import flags
from tickgate.running.options import RunOptions


@shared.command
@click.argument("submission")
@click.argument("solution")
@click.option(
    "--metric",
    metavar="NAME",
    help="r2, mse, rmse, mae, mspe, mape, msle, rmsle, accuracy, logloss, brier, auc, kappa, lwk, qwk, ic, "
    "rank_ic, rank_ic_sharpe, hull_sharpe, or FILE.py:FUNCTION. [default: the task's]",
)
@click.option("--id", metavar="COLUMN", help="[default: the task's, id, or the submission's first column]")
@click.option("--target", metavar="COLUMN", help="[default: the task's, or the column that both files have]")
@click.option("--weight", metavar="COLUMN", help="[default: the task's, if the solution has it]")
@click.option(
    "--costs", metavar="FILE", help="A cost matrix for kappa, as CSV with the classes as its header."
)
@flags(RunOptions, ["task"])
def score(**arguments: Any) -> Any:
    """Score a submission against a solution, beside the best constant."""
    return tickgate.score(**arguments)
