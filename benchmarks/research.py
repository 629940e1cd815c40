"""Times the ways of `daily.py` side by side, on a panel of 2,500 days, 100 symbols and 10 features."""

import argparse
import importlib.util
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from measuring import HERE, measure, print_header, print_machine, print_row


def write_panel(path, batches=2500, symbols=100, features=10, minutes=False):
    random = np.random.default_rng(0)
    day, name = np.indices((batches, symbols)).reshape(2, -1)
    columns = {f"f{number}": random.normal(size=len(day)) for number in range(features)}
    day = np.datetime64("2024-01-01", "us") + day.astype("m8[m]") if minutes else day
    labels = columns["f0"] / 20 + random.normal(size=len(day))
    pl.DataFrame({"day": day, "name": name, **columns, "y": labels}).write_parquet(path)


def timed(work, repeats, *ways):
    """The median cost of each way. They take turns, so that drift hits all alike."""
    turns = [
        [measure([sys.executable, HERE / "daily.py", *way.split()], work) for way in ways]
        for _ in range(repeats)
    ]
    return [statistics.median_low(costs) for costs in zip(*turns, strict=True)]


def side_by_side(title, theirs, ours, unit="s"):
    print_row(title, f"{theirs:.3g} {unit}", f"{ours:.3g} {unit}", f"{ours / theirs:.2f}")


def sweeps(work, repeats):
    hand, ours, estimator = timed(work, repeats, "sweep_by_hand 0", "sweep 0", "sweep_of_an_estimator 0")
    side_by_side("Ridge, 4 settings by 8 folds of 63 days", hand.seconds, ours.seconds)
    side_by_side("the same, given as `Ridge()`", hand.seconds, estimator.seconds)


def slow_sweep(work, repeats):
    hand, ours = timed(work, 1, "sweep_by_hand 1", "sweep 1")
    side_by_side("the same, with a `fit` of one second on one thread", hand.seconds, ours.seconds)


def replays(work, repeats):
    for title, name in (("a day", "days"), ("a minute, with a label at every batch", "minutes")):
        costs = []
        for batches in (10, 10_010):
            write_panel(work / f"{name}.parquet", batches, minutes=name == "minutes")
            costs.append(timed(work, repeats, f"replay_by_hand {name}.parquet", f"replay {name}.parquet"))
        each = ((long.seconds - short.seconds) * 100 for short, long in zip(*costs, strict=True))
        side_by_side(f"One `select` {title}, for each batch", *each, unit="µs")


def second_run(work, repeats):
    timed(work, 1, "second_run panel.parquet")
    in_place, copy = (np.median(np.loadtxt(work / f"seconds-{way}")[1:]) for way in (True, False))
    side_by_side("A later `tickgate.run(callable)` of 100 days, beside `keep_state=True`", in_place, copy)


def peers(work, repeats):
    if importlib.util.find_spec("river"):
        side_by_side(
            "river's `SP500Stocks`, beside river",
            *(cost.seconds for cost in timed(work, repeats, "shares_with_river", "shares")),
        )
    if importlib.util.find_spec("mlforecast"):
        costs = timed(work, repeats, "refits_with_mlforecast", "refits")
        side_by_side("252 days with a weekly refit, beside mlforecast", *(cost.seconds for cost in costs))


def growth(work, repeats):
    costs = []
    for rows in (100_000, 1_000_000):
        write_panel(work / "minutes.parquet", rows // 2, symbols=2, minutes=True)
        costs += timed(work, 1, "replay minutes.parquet")
    side_by_side("A million one-minute rows, beside 100,000", *(cost.seconds for cost in costs))
    side_by_side("their peak memory", *(cost.megabytes for cost in costs), unit="MB")


def audit(work, repeats):
    write_panel(work / "raw.parquet", 5000, 2000, features=1)
    costs = timed(work, 1, "prepare_once raw.parquet", "audit raw.parquet")
    side_by_side("The audit of ten million raw rows, beside one call", *(cost.seconds for cost in costs))


def main():
    parts = {part.__name__: part for part in (sweeps, slow_sweep, replays, second_run, peers, growth, audit)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=f"any of: {', '.join(parts)}")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    print_machine()
    print_header("path", "by hand, or the peer", "tickgate", "ratio")
    with tempfile.TemporaryDirectory() as folder:
        write_panel(Path(folder, "panel.parquet"))
        for name in arguments.parts:
            parts[name](Path(folder), arguments.repeats)


if __name__ == "__main__":
    main()
