"""`tickgate check`."""

from typing import Any

import click

import tickgate
from tickgate.cli import shared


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
