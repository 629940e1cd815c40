"""The command line. It only parses, calls the Python API and prints."""

import faulthandler
import threading
from typing import Any

import click

import tickgate
from tickgate.cli.command import Command, Printed
from tickgate.running.options import ServeOptions
from tickgate.system.tuning import tune_for_a_gateway


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="tickgate")
def main() -> None:
    """Replay market data to a predictor over gRPC, enforce the contract, and score it.

    Exit status: 0 success, 1 the predictor failed, 2 bad arguments or data, 130 interrupted.
    """


main.command_class = Command


@main.command
def run(**options: Any) -> Any:
    """Replay data to a predictor and score it."""
    tune_for_a_gateway()
    return tickgate.run(**options)


@main.command
def rerun(**options: Any) -> Any:
    """Run a predictor as Kaggle's hidden rerun does, in a Docker container with no labels and no network."""
    tune_for_a_gateway()
    return tickgate.rerun(**options)


@main.command
def check(**options: Any) -> Any:
    """Find out whether a predictor would survive the hidden test."""
    if not options["predictor"]:
        raise click.UsageError("Name the predictor to check.")
    result = tickgate.check(**options, on_outcome=lambda outcome: click.echo(str(outcome)))
    return Printed(result.conclusion(), **result.to_dict())


@main.command
def backtest(**options: Any) -> Any:
    """Run predictors over consecutive folds, and rank them."""
    tune_for_a_gateway()
    return tickgate.backtest(**options)


@main.command(twin=ServeOptions)
def serve(**arguments: Any) -> Any:
    """Serve a predictor for one run, to our gateway or Kaggle's."""
    from tickgate.api.serving import serve

    options = ServeOptions(**arguments)

    def wait(bound: str, finished: threading.Event) -> None:
        click.echo(Printed(f"Serving {options.predictor} on {bound}"), err=True)
        (finished if options.once else threading.Event()).wait()

    faulthandler.enable()
    serve(options, wait)
    return Printed("The run is over.", status="ok")


@main.command
def audit(**options: Any) -> Any:
    """Find out whether a task's prepare sees the future. Exits 1 if it does."""
    return tickgate.audit(**options)


@main.command
def report(**options: Any) -> Any:
    """Write a run's report as one HTML file."""
    path = tickgate.report(**options)
    return Printed(f"Wrote {path}", path=str(path))


@main.command
def compare(runs: tuple[str, ...]) -> Any:
    """Rank runs over the same rows, and tell differences from noise."""
    return tickgate.compare(*runs)


@main.command
def diff(**options: Any) -> Any:
    """Compare a run, row by row, with another or with offline predictions."""
    return tickgate.diff(**options)


@main.command
def calibrate(run: str, others: tuple[str, ...], **options: Any) -> Any:
    """Fit a correction, or a blend of several runs, on earlier days, and test it on later ones."""
    return tickgate.calibrate(run, *others, **options)


@main.command
def score(**options: Any) -> Any:
    """Score a submission against a solution, beside the best constant."""
    return tickgate.score(**options)


@main.command
def synth(**options: Any) -> Any:
    """Write seeded synthetic data to FOLDER, as a competition's train."""
    path = tickgate.synth(**options)
    return Printed(f"Wrote {path}", path=str(path))


@main.command
def export(**options: Any) -> Any:
    """Write days of train as Kaggle's test, lags and solution files."""
    path = tickgate.export(**options)
    return Printed(f"Wrote the test files and solution.parquet in {path}", path=str(path))
