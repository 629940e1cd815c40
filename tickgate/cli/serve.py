"""`tickgate serve`."""

import faulthandler
import threading
from dataclasses import replace
from typing import Any

import click

from tickgate.cli import shared
from tickgate_protos.wire import KAGGLE_PORT


@shared.command
@click.argument("predictor", default="zero")
@click.option(
    "--address", default=f"127.0.0.1:{KAGGLE_PORT}", show_default=True, help="HOST:PORT or unix:PATH."
)
@click.option("--once", is_flag=True, help="Exit when tickgate's gateway has finished its run.")
@shared.stage
@shared.task
@shared.settings
def serve(predictor: str, address: str, once: bool, **options: Any) -> Any:
    """Serve a predictor for one run, to our gateway or Kaggle's."""
    from tickgate.hosts.cleanup import private_folder
    from tickgate.hosts.stage import build_stage
    from tickgate.running.spec import RunSpec
    from tickgate_protos.wire import with_port
    from tickgate_server.hosting import host
    from tickgate_server.service import Server

    def wait(server: Server) -> None:
        click.echo(shared.Printed(f"Serving {predictor} on {server.address}"), err=True)
        (server.finished if once else threading.Event()).wait()

    faulthandler.enable()
    spec = RunSpec.of(predictor, **options)
    with private_folder() as scratch:
        stage = build_stage(spec, None, scratch, scratch).without_mounts()
        host(replace(spec.launch(spec.task), stage=stage), with_port(address), wait)
    return shared.Printed("The run is over.", status="ok")
