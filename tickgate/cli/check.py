"""`tickgate check`."""

from typing import Any

import click

import tickgate
from tickgate.cli import shared


@shared.command
@click.argument("predictor")
@shared.data(help="Train: its last days are replayed, and fit gets the others. [default: synthetic]")
@shared.task
@shared.settings
@click.option("--only", metavar="SCENARIO", help="Run just this scenario, after the ordinary one.")
@click.option("--sample-days", type=int, metavar="N", help="How many ordinary days. [default: 6]")
@click.option(
    "--horizon-minutes",
    type=float,
    metavar="N",
    help="Replay the horizon at full size for this long, then estimate. inf replays it all. [default: 5]",
)
@click.option("--out", metavar="DIR", help="Keep each scenario's run folder here.")
@shared.stage
@shared.mounts
@shared.timeouts
@shared.budget
def check(**arguments: Any) -> Any:
    """Find out whether a predictor would survive the hidden test."""
    given = {name: value for name, value in arguments.items() if value is not None}
    result = tickgate.check(**given, on_outcome=lambda outcome: click.echo(shared.with_flags(str(outcome))))
    return shared.Printed(result.conclusion(), **result.to_dict())
