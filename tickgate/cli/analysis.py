"""Commands that read runs and submissions."""

from typing import Any

import click

import tickgate
from tickgate.cli import shared


@shared.command
@click.argument("run")
@click.option("--out", metavar="FILE", help="[default: report.html in the run folder]")
def report(run: str, out: str | None) -> Any:
    """Write a run's report as one HTML file."""
    path = tickgate.report(run, out)
    return shared.Printed(f"Wrote {path}", path=str(path))


@shared.command
@click.argument("runs", nargs=-1, required=True)
def compare(runs: tuple[str, ...]) -> Any:
    """Rank runs over the same rows, and tell differences from noise."""
    return tickgate.compare(*runs)


@shared.command
@click.argument("run")
@click.option(
    "--method", metavar="NAME", help="scale, platt, isotonic or thresholds. [default: by the metric]"
)
@click.option("--fit-days", type=int, metavar="N", help="Fit on the first N scored days. [default: half]")
def calibrate(**arguments: Any) -> Any:
    """Fit a correction on earlier days, and test it on later ones."""
    return tickgate.calibrate(**arguments)


@shared.command
@click.argument("submission")
@click.argument("solution")
@click.option(
    "--metric",
    metavar="NAME",
    help="r2 (the default), mse, rmse, mae, mspe, mape, msle, rmsle, "
    "accuracy, logloss, brier, auc, kappa, lwk, qwk.",
)
@click.option("--id", metavar="COLUMN", help="[default: row_id, id, or the submission's first column]")
@click.option("--target", metavar="COLUMN", help="[default: the column that both files have]")
@click.option("--weight", metavar="COLUMN", help="[default: weight, if the solution has it]")
@click.option(
    "--costs", metavar="FILE", help="A cost matrix for kappa, as CSV with the classes as its header."
)
@shared.task
def score(**arguments: Any) -> Any:
    """Score a submission against a solution, beside the best constant."""
    return tickgate.score(**arguments)
