"""Time and memory of every command and its Python twin, each in a fresh process."""

import argparse
import itertools
import os
import statistics
import sys
import tempfile
from pathlib import Path

import polars as pl
from measuring import TICKGATE, measure, print_header, print_machine, print_row

import tickgate

# Title, command, Python twin. {new} is a folder that does not exist yet.
COMMANDS = [
    ("`--help`; `import tickgate`", "--help", "__name__"),
    ("`synth`, 120 days", "synth {new} --days 120", "synth('{new}', 120)"),
    ("`export`, 120 days", "export {new} --data big", "export('{new}', 'big')"),
    ("`run`, 120 days of train", "run --data big", "run('zero', 'big')"),
    (
        "`run --profile`, 10 days",
        "run --data big --days :9 --profile",
        "run('zero', 'big', days=':9', profile=True)",
    ),
    ("`check zero`", "check zero", "check('zero')"),
    ("`score`, 4.5 million rows", "score {submission} {solution}", "score('{submission}', '{solution}')"),
    ("the same, shuffled CSV", "score shuffled.csv {solution}", "score('shuffled.csv', '{solution}')"),
    (
        "the same, `--metric mae`",
        "score {submission} {solution} --metric mae",
        "score('{submission}', '{solution}', metric='mae')",
    ),
    ("`compare`, 4.5 million rows", "compare a b", "compare('a', 'b')"),
    ("`diff`, 4.5 million rows", "diff a {submission}", "diff('a', '{submission}')"),
    ("`report`, 4.5 million rows", "report a", "report('a')"),
    ("`calibrate`, 4.5 million rows", "calibrate a", "calibrate('a')"),
    ("a blend of two such runs", "calibrate a b", "calibrate('a', 'b')"),
]
BUSY = """
import time, polars as pl
def predict(test, lags):
    until = time.thread_time() + 0.005
    while time.thread_time() < until:
        pass
    return pl.DataFrame({"row_id": test["row_id"], "responder_6": [0.0] * len(test)})
"""
FOLDERS = (f"new-{number}" for number in itertools.count())


def commands(work):
    tickgate.run("noise", work / "big", out=work / "a")
    tickgate.run("constant", work / "big", out=work / "b")
    pl.read_parquet(work / "a/submission.parquet").sample(fraction=1, shuffle=True).write_csv(
        work / "shuffled.csv"
    )
    print_header("command", "s", "peak MB", "Python twin, s", "peak MB")
    for title, command, twin in COMMANDS:
        cells = []
        for start, rest in (
            (TICKGATE, command.split()),
            ([sys.executable, "-c"], [f"import tickgate; tickgate.{twin}"]),
        ):
            names = {
                "new": next(FOLDERS),
                "submission": "a/submission.parquet",
                "solution": "a/solution.parquet",
            }
            cost = measure([*start, *(word.format(**names) for word in rest)], work)
            cells += [f"{cost.seconds:.2f}", f"{cost.megabytes:,.0f}"]
        print_row(title, *cells)
    print(f"\nThe report takes {(work / 'a/report.html').stat().st_size / 1e6:.2f} MB.")


def backtest(work):
    (work / "busy.py").write_text(BUSY)
    command = [*TICKGATE, "backtest", "busy.py", "--data", "big", "--folds", 4, "--fold-days", 2]
    one, two = (measure([*command, "--workers", n, "--out", f"backtest-{n}"], work).seconds for n in (1, 2))
    print(
        f"Backtest, 5 ms a batch, 4 folds of 2 days: {one:.1f} s on one worker, {two:.1f} s on two "
        f"({one / two:.2f}x)."
    )


def containers(work):
    def per_batch(folder):
        record = tickgate.Run(work / folder).record
        return (record.seconds - record.startup_seconds) / record.batches * 1e6

    times = []
    for _ in range(3):
        local, rerun = next(FOLDERS), next(FOLDERS)
        measure([*TICKGATE, "run", "--data", "big", "--days", ":9", "--lockstep", "--out", local], work)
        image = ["--base-image", os.environ["BASE_IMAGE"]] if "BASE_IMAGE" in os.environ else []
        measure([*TICKGATE, "rerun", "--data", "big", "--days", ":9", "--out", rerun, *image], work)
        times.append((per_batch(local), per_batch(rerun)))
    local, rerun = map(statistics.median, zip(*times, strict=True))
    print(f"Containers: {rerun:.0f} µs a batch; local lock-step: {local:.0f} ({rerun / local:.2f}x).")


def main():
    parts = {part.__name__: part for part in (commands, backtest, containers)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts)[:2], help=f"any of: {', '.join(parts)}")
    chosen = parser.parse_args().parts
    print_machine()
    with tempfile.TemporaryDirectory() as folder:
        tickgate.synth(Path(folder, "big"), 120, seed=7)
        for name in chosen:
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
