"""Commands that read runs."""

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
@click.argument("other", metavar="RUN_OR_FILE")
@click.option(
    "--tolerance",
    type=float,
    metavar="X",
    help="Count a gap up to X as none. [default: a millionth of the predictions' size]",
)
@click.option("--column", metavar="NAME", help="The file's column of predictions, if that is not plain.")
def diff(**arguments: Any) -> Any:
    """Compare a run, row by row, with another or with offline predictions."""
    return tickgate.diff(**arguments)


@shared.command
@click.argument("runs", nargs=-1, required=True)
@click.option(
    "--method", metavar="NAME", help="scale, shrink, platt, isotonic or thresholds. [default: by the metric]"
)
@click.option("--fit-days", type=int, metavar="N", help="Fit on the first N scored days. [default: half]")
@click.option("--metric", metavar="NAME|FILE.py:FUNCTION", help="[default: the runs' own]")
def calibrate(runs: tuple[str, ...], **arguments: Any) -> Any:
    """Fit a correction, or a blend of several runs, on earlier days, and test it on later ones."""
    return tickgate.calibrate(*runs, **arguments)
