"""Hull and MITSUI at their real length, beside Kaggle's harness on the same exported files."""

import argparse
import os
import statistics
import sys
import tempfile
from pathlib import Path

from measuring import TICKGATE, measure, print_header, print_machine, print_row, require_loopback

import tickgate
from tickgate_core.competitions import COMPETITIONS

DAYS = {"hull": 9000, "mitsui": 1900}
REPLIES = {"hull": "1.0", "mitsui": "pl.DataFrame({f'target_{n}': n / 1000 for n in range(424)})"}
SUBMISSION = """
import os
import polars as pl
from kaggle_evaluation.{} import {} as Server

def predict(test, *lags):
    return {}

server = Server(predict)
server.serve() if os.getenv("KAGGLE_IS_COMPETITION_RERUN") else server.run_local_gateway(("export",))
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in DAYS:
        parser.add_argument(f"--{name}", type=Path, help="the folder that holds its kaggle_evaluation")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    print_machine()
    print_header("competition", "way", "s", "against Kaggle", "peak MB")
    for name, days in DAYS.items():
        if not (package := getattr(arguments, name)):
            continue
        require_loopback(package)
        with tempfile.TemporaryDirectory() as folder:
            work = Path(folder)
            tickgate.export(work / "export", tickgate.synth(work / "data", days, task=name))
            (work / "submission.py").write_text(SUBMISSION.format(*COMPETITIONS[name].server, REPLIES[name]))
            ways = {
                "Kaggle's harness": (
                    [sys.executable, "submission.py"],
                    {"PYTHONPATH": str(package.resolve())},
                ),
                "`tickgate run`, test files": ([*TICKGATE, "run", "submission.py", "--data", "export"], {}),
                "`tickgate run`, train": ([*TICKGATE, "run", "submission.py", "--data", "data"], {}),
            }
            turns = [
                [measure(command, work, os.environ | env) for command, env in ways.values()]
                for _ in range(arguments.repeats)
            ]
        costs = [statistics.median_low(costs) for costs in zip(*turns, strict=True)]
        for way, cost in zip(ways, costs, strict=True):
            title = f"{name}, {days:,} days" if cost is costs[0] else ""
            print_row(
                title,
                way,
                f"{cost.seconds:.2f}",
                f"{costs[0].seconds / cost.seconds:.1f}x",
                f"{cost.megabytes:.0f}",
            )


if __name__ == "__main__":
    main()
