"""`tickgate rerun`."""

from typing import Any

import click

import tickgate
from tickgate.cli import run, shared
from tickgate.hosts.container.options import BASE_IMAGE, PIDS


@shared.command
@run.options
@click.option("--requirements", metavar="FILE", help="A pip file, installed in the predictor's image.")
@click.option(
    "--system-packages",
    metavar="NAMES",
    help="Debian packages for that image. [default: libgomp1, if there are requirements]",
)
@click.option(
    "--base-image",
    metavar="IMAGE",
    default=BASE_IMAGE,
    show_default=True,
    help="Any image with Python 3.10 or later and pip.",
)
@click.option("--cpus", type=float, metavar="N", help="The predictor's processors. [default: all]")
@click.option("--pids", default=PIDS, metavar="N", show_default=True, help="Its processes and threads.")
def rerun(**arguments: Any) -> Any:
    """Run a predictor as Kaggle's hidden rerun does, in a container with no labels and no network.

    PREDICTOR is as for `run`. Docker and Compose are needed, and --memory-gb is enforced.
    """
    return tickgate.rerun(**arguments)
