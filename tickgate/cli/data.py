"""Commands that write or examine data."""

from typing import Any

import click

import tickgate
from tickgate.cli import shared
from tickgate.cli.flags import flags
from tickgate.running.options import RunOptions


@shared.command
@click.argument("folder", metavar="DIR")
@click.option("--days", type=int, default=10, show_default=True)
@click.option("--seed", type=int, default=0, show_default=True)
@click.option("--steps", type=int, help="Batches a day. [default: as in the real data]")
@click.option("--symbols", type=int, help="Rows in a full batch. [default: as in the real data]")
@flags(RunOptions, ["task"])
def synth(**arguments: Any) -> Any:
    """Write seeded synthetic data to DIR, as a competition's train."""
    path = tickgate.synth(**arguments)
    return shared.Printed(f"Wrote {path}", path=str(path))


@shared.command
@click.argument("folder", metavar="DIR")
@click.option("--data", required=True, metavar="PATH", help="Train data.")
@flags(RunOptions, ["days", "warmup_days", "task"])
def export(**arguments: Any) -> Any:
    """Write days of train as Kaggle's test, lags and solution files."""
    path = tickgate.export(**arguments)
    return shared.Printed(f"Wrote the test files and solution.parquet in {path}", path=str(path))


@shared.command
@click.option("--data", required=True, metavar="PATH", help="The raw rows.")
@click.option("--task", required=True, metavar="FILE", help="A task file with prepare.")
@click.option("--cuts", metavar="N|all", help="[default: as many as cost ten calls on all the data]")
def audit(**arguments: Any) -> Any:
    """Find out whether a task's prepare sees the future. Exits 1 if it does."""
    return tickgate.audit(**arguments)
