"""Start-up time and memory at real train's size: 47 million rows in ten files. Needs 18 GB of disk."""

import sys
import tempfile
from pathlib import Path

import polars as pl
import pyarrow.parquet as pq
from measuring import TICKGATE, measure, print_header, print_machine, print_row

import tickgate
from tickgate_core.competitions.jane_street import synthetic_day

DAYS, FILES, GROUP_ROWS = 1699, 10, 270_000
# Stops at the first batch, so the command's time is an upper bound on the time to it.
FIRST_BATCH = """
import sys, tickgate
try:
    tickgate.run("stop.py", "train.parquet", days=sys.argv[1])
except tickgate.PredictorError as error:
    assert error.time_id == 0
"""


def write_train(folder):
    """Symbols grow from 18 to 39 over the files, and row groups cut through days, as in the real ones."""
    rows = 0
    for number in range(FILES):
        days = [synthetic_day(n, symbols=round(18 + number * 21 / 9), steady=True) for n in range(8)]
        dates = range(number * 170, min(DAYS, number * 170 + 170))
        part = pl.concat(days[date % 8].with_columns(date_id=pl.lit(date, pl.Int16)) for date in dates)
        path = folder / f"partition_id={number}" / "part-0.parquet"
        path.parent.mkdir(parents=True)
        pq.write_table(part.to_arrow(), path, GROUP_ROWS, use_dictionary=False, compression="zstd")
        rows += part.height
    return rows


def main():
    print_machine()
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        print(f"{write_train(work / 'train.parquet'):,} rows")
        (work / "stop.py").write_text("def predict(test, lags):\n    raise SystemExit")
        print_header(
            "last days", "to the first batch, s", "whole replay, s", "µs a batch", "gateway's peak MB"
        )
        for days in (12, 120):
            span, out = f"{DAYS - days}:", work / str(days)
            start = min(measure([sys.executable, "-c", FIRST_BATCH, span], work) for _ in range(3))
            whole = measure([*TICKGATE, "run", "--data", "train.parquet", "--days", span, "--out", out], work)
            per_batch = (whole.seconds - start.seconds) / tickgate.Run(out).batches * 1e6
            print_row(
                days,
                f"{start.seconds:.2f}",
                f"{whole.seconds:.1f}",
                f"{per_batch:.0f}",
                f"{whole.megabytes:.0f}",
            )


if __name__ == "__main__":
    main()
