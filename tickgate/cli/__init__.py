"""The command line. It only parses, calls the Python API and prints."""

import click

from tickgate.cli import analysis, data, running, score

COMMANDS = [
    command
    for module in (running, analysis, score, data)
    for command in vars(module).values()
    if isinstance(command, click.Command)
]


@click.group(commands=COMMANDS, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="tickgate")
def main() -> None:
    """Replay market data to a predictor over gRPC, enforce the contract, and score it.

    Exit status: 0 success, 1 the predictor failed, 2 bad arguments or data, 130 interrupted.
    """
