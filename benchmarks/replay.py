"""Time per batch of each way to replay, beside a bare loop and Kaggle's harness.

A time per batch is a whole command's time, less its time on one batch, over the batches between. So it holds
reading, checking and writing, and leaves out imports. Each time is the median of the repeats.
"""

import argparse
import contextlib
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl
from measuring import HERE, TICKGATE, Cost, measure, print_header, print_machine, print_row, require_loopback

import tickgate
from tickgate_core.competitions.jane_street import synthetic_day

ADDRESS = "127.0.0.1:50051"  # Kaggle's package knows no other port
BASIC = ("kaggle_harness", "bare_loop", "run")


@dataclass
class Case:
    title: str
    predictor: str = "demo"
    ways: tuple = BASIC
    days: int = 10
    steps: int = 968
    symbols: int = 39
    extra_features: int = 0
    train: str | None = None  # read train in this format, not the export that Kaggle's harness needs
    features: str = "synthetic"  # or "scattered nulls", or "real"


CASES = {
    "demo": Case("Kaggle's demo", ways=(*BASIC, "python_api", "lockstep", "their_gateway", "their_server")),
    "train": Case("the same, from train", ways=BASIC[1:], train="parquet"),
    "csv": Case("the same, from CSV (the loop reads Parquet)", ways=BASIC[1:], train="csv", days=5),
    "nulls": Case("scattered nulls", ways=(*BASIC[1:], "lockstep"), features="scattered nulls"),
    "real": Case("real features", ways=(*BASIC[1:], "lockstep"), features="real"),
    "zero": Case("zeros without `select`", "zero", (*BASIC[1:], "python_api", "lockstep")),
    "pandas": Case("pandas replies", "pandas", days=5),
    "lightgbm": Case("LightGBM, 200 trees", "lightgbm", (*BASIC, "python_api")),
    "workers": Case("2 ms a batch, 30 days", "busy", (*BASIC[1:], "workers"), days=30),
    "chatty": Case("prints on every batch", "chatty", BASIC[1:], days=5),
    "1-row": Case("batches of 1 row", symbols=1, days=5),
    "5000-rows": Case("batches of 5,000 rows", symbols=5000, steps=40),
    "500-features": Case("500 features", extra_features=421, days=2),
    "120-days": Case("120 days", ways=BASIC[1:], days=120),
}
NAMES = {
    "kaggle_harness": "Kaggle's harness",
    "bare_loop": "bare loop",
    "run": "`tickgate run`",
    "python_api": "`tickgate.run(...)`",
    "lockstep": "`--lockstep`",
    "workers": "`--workers 2`",
    "their_gateway": "Kaggle's gateway, our server",
    "their_server": "our gateway, Kaggle's server",
}


def with_features(day, kind):
    names = [name for name in tickgate.JANE_STREET.features if day.schema[name] == pl.Float32]
    if kind == "scattered nulls":
        holes = np.random.default_rng(day["date_id"][0]).random((len(names), day.height)) < 0.03
        return day.with_columns(
            day[name].set(pl.Series(hole), None) for name, hole in zip(names, holes, strict=True)
        )
    if kind == "real":
        real = pl.read_parquet(Path(os.environ["TICKGATE_REAL_DATA"], "train-fragments/*.parquet"))
        return day.with_columns(real[names].cast(pl.Float32).head(day.height))
    return day


def write_data(case, folder):
    """Kaggle's layout for everyone, and a task file if the columns are not Jane Street's."""
    folder.mkdir()
    extra = [f"extra_{number}" for number in range(case.extra_features)]
    task = replace(tickgate.JANE_STREET, features=(*tickgate.JANE_STREET.features, *extra))
    train = folder / "source"
    train.mkdir()
    for date in range(case.days):
        day = synthetic_day(date, 1, case.steps, case.symbols, steady=True)
        day = day.with_columns((pl.col("feature_00") + n).alias(name) for n, name in enumerate(extra))
        day = with_features(day, case.features)
        form = case.train or "parquet"
        getattr(day, f"write_{form}")(train / f"{date}.{form}")
    tickgate.export(folder, train, task=task)
    if extra:
        columns = {name: getattr(task, name) for name in ("date", "time", "symbol", "weight", "target")}
        columns |= {"features": task.features, "labels": task.labels}
        lines = [f"{name} = {json.dumps(value)}" for name, value in columns.items()]
        (folder / "task.toml").write_text("\n".join(['metric = "r2"', "clip = [-5, 5]", "[columns]", *lines]))


def train_lightgbm(path):
    import lightgbm

    day = synthetic_day(0, seed=2)
    data = lightgbm.Dataset(
        day[list(tickgate.JANE_STREET.features)].to_numpy(), day["responder_6"].to_numpy()
    )
    lightgbm.train({"verbose": -1}, data, 200).save_model(path)


@contextlib.contextmanager
def serving(command, work, env):
    with subprocess.Popen(command, cwd=work, env=env, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", 50051)):
                    break
                time.sleep(0.05)
            yield
        finally:
            server.kill()


def run_once(way, case, folder, work, env):
    task = [folder / "task.toml"] if case.extra_features else []
    predictor = f"{HERE / 'predictors.py'}:{case.predictor}"
    options = ["--data", folder / "source" if case.train else folder, *(["--task", *task] if task else [])]

    def contender(name, *more):
        return [sys.executable, HERE / "contenders.py", name, case.predictor, folder, *more]

    if way == "workers" and folder.name == "one":  # a single batch cannot be split
        way = "run"
    server, command = {
        "run": (None, [*TICKGATE, "run", predictor, *options]),
        "lockstep": (None, [*TICKGATE, "run", predictor, "--lockstep", *options]),
        "workers": (None, [*TICKGATE, "run", predictor, "--workers=2", "--remembers-days=0", *options]),
        "bare_loop": (None, contender("bare_loop_on_train" if case.train == "parquet" else way)),
        "python_api": (None, contender("python_api", *task)),
        "their_gateway": ([*TICKGATE, "serve", predictor], contender("kaggle_gateway")),
        "their_server": (contender("kaggle_server"), [*TICKGATE, "run", "--connect", ADDRESS, *options]),
    }.get(way, (None, contender(way)))
    with serving(server, work, env) if server else contextlib.nullcontext():
        return measure(command, work, env)


def run_case(case, work, arguments):
    env = os.environ | ({"PYTHONPATH": str(arguments.kaggle.resolve())} if arguments.kaggle else {})
    ways = [way for way in case.ways if arguments.kaggle or not way.startswith(("kaggle", "their"))]
    write_data(case, work / "full")
    write_data(replace(case, days=1, steps=1), work / "one")
    if case.predictor == "lightgbm":
        train_lightgbm(work / "lightgbm.txt")
    costs = {(way, size): [] for way in ways for size in ("one", "full")}
    for _ in range(1 if case.days > 20 else arguments.repeats):  # in turns, so that drift hits all alike
        for way, size in costs:
            costs[way, size].append(run_once(way, case, work / size, work, env))
    median: dict[tuple, Cost] = {key: statistics.median_low(values) for key, values in costs.items()}
    batches = case.days * case.steps - 1
    per_batch = {way: (median[way, "full"].seconds - median[way, "one"].seconds) / batches for way in ways}
    for way in ways:
        speedup = f"{per_batch['kaggle_harness'] / per_batch[way]:.1f}x" if "kaggle_harness" in ways else "-"
        full, one = median[way, "full"], median[way, "one"]
        print_row(
            case.title if way == ways[0] else "",
            NAMES[way],
            f"{per_batch[way] * 1e6:,.0f}",
            speedup,
            f"{per_batch[way] / per_batch['bare_loop']:.2f}",
            f"{full.seconds:.2f}",
            f"{one.seconds:.2f}",
            f"{full.megabytes:,.0f}",
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "cases",
        nargs="*",
        default=["demo"],
        help=f"all, or any of: {', '.join(CASES)}",
    )
    parser.add_argument(
        "--kaggle", type=Path, help="the folder that holds kaggle_evaluation, set to loopback"
    )
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    if arguments.kaggle:
        require_loopback(arguments.kaggle)
    print_machine()
    print_header(
        "case", "way", "µs a batch", "against Kaggle", "of bare loop", "whole, s", "one batch, s", "peak MB"
    )
    for name in CASES if arguments.cases == ["all"] else arguments.cases:
        if CASES[name].features != "real" or "TICKGATE_REAL_DATA" in os.environ:
            with tempfile.TemporaryDirectory() as work:
                run_case(CASES[name], Path(work), arguments)


if __name__ == "__main__":
    main()
