"""`tickgate backtest`."""

from typing import Any

import click

import tickgate
from tickgate.cli import shared


def _sweeps(context: click.Context, option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, list[Any]]:
    values: dict[str, list[Any]] = {}
    for name, text in map(shared.split_setting, pairs):
        together = shared.literal(f"[{text}]")  # a comma within brackets or quotes parts nothing
        each = together if isinstance(together, list) and together else map(shared.literal, text.split(","))
        values.setdefault(name, []).extend(each)
    return values


@shared.command
@click.argument("predictors", nargs=-1, required=True)
@shared.data(required=True, help="Train data; on a cluster, at a path the workers share.")
@click.option(
    "--folds", type=int, required=True, metavar="N", help="Consecutive folds at the end of the data."
)
@click.option("--fold-days", type=int, required=True, metavar="N", help="Scored days in each.")
@click.option(
    "--days", metavar="FIRST:LAST", help="Put the folds at the end of these, and hold out the rest."
)
@click.option(
    "--warmup-days", type=int, default=0, metavar="N", help="Unscored days replayed before each fold."
)
@click.option("--gap-days", type=int, default=0, metavar="N", help="Days before those that fit does not see.")
@click.option(
    "--out",
    default="runs/backtest",
    show_default=True,
    metavar="DIR",
    help="Earlier results there are moved aside.",
)
@click.option("--resume", is_flag=True, help="Keep the finished runs in --out, and run the others.")
@click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="NAME=VALUE,...",
    callback=_sweeps,
    help="A keyword for the predictors' class or function. Several values are a sweep.",
)
@click.option("--workers", type=int, metavar="N", help="Runs at once on this machine. [default: its cores]")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler instead.")
@shared.task
@shared.stage
@shared.mounts
@shared.timeouts
@shared.budget
def backtest(**arguments: Any) -> Any:
    """Run predictors over consecutive folds, and rank them."""
    return tickgate.backtest(**arguments)
