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
@click.option(
    "--method", metavar="NAME", help="scale, platt, isotonic or thresholds. [default: by the metric]"
)
@click.option("--fit-days", type=int, metavar="N", help="Fit on the first N scored days. [default: half]")
def calibrate(**arguments: Any) -> Any:
    """Fit a correction on earlier days, and test it on later ones."""
    return tickgate.calibrate(**arguments)
