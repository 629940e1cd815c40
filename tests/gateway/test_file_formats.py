"""Cells, dates and formats: what a table makes of a file."""

import datetime as dt
import gzip
import tempfile
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.feather
import pyarrow.parquet
import pytest
from hypothesis import given, settings, strategies as st

import tickgate
from support import run_in_place, write
from tickgate_gateway.data import arrow_file, csv_file, files, parts
from tickgate_gateway.data.indexing import WantedColumns
from tickgate_gateway.data.table import Table


def opened(path, *names, wanted=None, **options):
    table = Table(Path(path), WantedColumns("day", names, all_columns=not names, **options), Path())
    table.settle(table.columns, wanted or {}, whole=["day", "time"])
    return table


def read(path, *names, **options):
    table = opened(path, *names, **options)
    return table.read(table.dates, table.columns).to_dict(as_series=False)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("day\tx\ty\n1\t1,250\t0.5\n2\t999\t1", [1250, 999]),
        ("day;x;y\n1;1.200;0,5\n2;7;1", [1200, 7]),
        ("day;x;y\n1;1.200;0.5\n2;7;1", [1.2, 7]),
        ("day;x;y\n1;1,250;0,5\n2;7;1", [1.25, 7]),
        ("day;x\n1;1.200,5\n2;1.000.000", [1200.5, 1e6]),
        ('day,x\n1,"1,250.5"\n2,NA', [1250.5, None]),
        ("day,x\n1,1.200\n2, 7 ", [1.2, 7]),
        ("day;seen;x\n1;31.01.2024;0,5\n2;01.02.2024;1,250", [0.5, 1.25]),
        ("day,note,x\n1,a|b|c|d|e,1\n2,f|g|h|i|j,2", [1, 2]),
        ("day,x\n1,None\n2,Mild\n3,", ["None", "Mild", None]),
        ("day,x\n1,3M\n2,10Y", ["3M", "10Y"]),
        ("day,x\n1,TRUE\n2,false\n3,NA", [True, False, None]),
    ],
)
def test_cells_that_can_be_read_one_way(content, expected):
    assert read(write("a.csv", content))["x"] == expected


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("day\tx\n1\t999\n2\t1,250", "x holds '1,250', which may be 1250 or 1.25"),
        ("day;x\n1;1.200", "x holds '1.200', which may be 1.2 or 1200"),
        ('day,x\n1,"1,250"', "may be 1250 or 1.25"),
        ("day;x;y;z\n1;1.200;0.5;0,5", "may be 1.2 or 1200"),
        ("day,x\n1,$1.50\n2,$2", "x must hold numbers, but holds '$1.50'. If it is text"),
        ("day;x\n1;0,5\n2;NA\n3;1,5\n4;#DIV/0!", "holds '#DIV/0!'"),
        ("day,x\n1,2\n2,3,4", "the header has 2 cells, and this row 3"),
        ("day,x\n01/02/2024,1", "day holds '01/02/2024'"),
        ("day,x\n2024-02-30,1", "day holds '2024-02-30'"),
        ("day,time\n1,2:30 PM", "time holds '2:30 PM'"),
        ("day\n2024-01-31 09:30+09:00\n2024-01-31 09:00-05:00", "several offsets from UTC"),
        ("day\n2024-11-03 01:30-04:00\n2024-11-03 01:30-05:00", "several offsets from UTC"),
    ],
)
def test_cells_that_are_ambiguous_or_wrong(content, words):
    with pytest.raises(tickgate.DataError) as caught:
        read(write("a.csv", content))
    assert words in str(caught.value)


def test_symbols_and_declared_text_stay_as_written_across_files():
    write("data/a.csv", "day,ticker,code\n1,700,1.10\n")
    options = {"text": ["ticker", "code"], "wanted": {"code": pl.String}}
    assert read("data", **options) == {"day": [1], "ticker": [700], "code": ["1.10"]}
    write("data/b.csv", "day,ticker,code\n2,0700,2\n3,NA,None\n")
    write("data/ticker=007/c.csv", "day,code\n4,\n")
    found = read("data", "ticker", "code", **options)
    assert (found["ticker"], found["code"]) == (["700", "0700", "NA", "007"], ["1.10", "2", "None", None])


def test_late_surprises_in_a_long_csv(monkeypatch):
    monkeypatch.setattr(csv_file, "_BLOCK_BYTES", 256)
    rows = [f'{day},{day}.5,"two\nlines",{day if day > 700 else "NA"}' for day in range(1000)]
    rows[800] = '800,"1,000.5",,800'
    found = read(write("a.csv", "\n".join(["day,x,note,late", *rows[:900], ",,,", *rows[900:]])))
    assert found["x"] == [1000.5 if day == 800 else day + 0.5 for day in range(1000)]
    assert found["late"] == [None] * 701 + list(range(701, 1000))
    assert set(found["note"]) == {"two\nlines", None}


@pytest.mark.parametrize("zone", [None, "America/New_York", dt.timezone(dt.timedelta(hours=5, minutes=30))])
@pytest.mark.parametrize("writer", ["to_csv", "to_parquet", "to_feather"])
def test_a_timestamps_day_is_the_day_in_its_own_zone(zone, writer):
    stamps = pd.to_datetime(["2024-03-09 23:30", "2024-03-10 00:30", "2024-03-10 23:30"])
    getattr(pd.DataFrame({"day": stamps.tz_localize(zone)}), writer)(path := f"a.{writer[3:]}")
    table = opened(path)
    assert table.dates == [dt.date(2024, 3, 9), dt.date(2024, 3, 10)]
    found = table.read(table.dates[1:], ["day"])["day"]
    assert [stamp.replace(tzinfo=None) for stamp in found] == list(stamps[1:])


def test_dates_from_folders_and_times_from_text():
    for day, time in (("2024-02-01", "9:30"), ("2024-01-31", "14:30:00.25")):
        write(f"data/day={day}/part.csv", f"Prices\n\ntime,x\n{time},1\n")
    assert read("data", "time") == {
        "time": [dt.time(14, 30, 0, 250_000), dt.time(9, 30)],
        "day": [dt.date(2024, 1, 31), dt.date(2024, 2, 1)],
    }
    assert files.column_names(Path("data")) == ["time", "x"]
    write("data/day=7/part.csv", "time,x\n9:30,1\n")
    with pytest.raises(tickgate.DataError, match="types that do not mix: Date and Int64"):
        read("data")


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_feather_version_1_half_floats_and_decimals():
    pyarrow.feather.write_feather(pa.table({"day": [1, 2], "x": [0.5, None]}), "a.feather", version=1)
    assert read("a.feather") == {"day": [1, 2], "x": [0.5, None]}
    columns = {"day": [Decimal(1), Decimal(2)], "x": np.float16([0.5, 2]), "y": [Decimal("0.1"), None]}
    columns |= {"count": [Decimal(3), None], "id": [Decimal(10**20 + 1), None]}
    pyarrow.parquet.write_table(pa.table(columns), "a.parquet")
    long_ids = {"count": [3, None], "id": [str(10**20 + 1), None]}
    assert read("a.parquet") == {"day": [1, 2], "x": [0.5, 2], "y": [0.1, None], **long_ids}


def test_a_named_range_index_of_pandas_is_a_column():
    pd.DataFrame({"x": [0.5, 2]}, pd.RangeIndex(10, 14, 2, name="day")).to_parquet("a.parquet")
    assert read("a.parquet") == {"day": [10, 12], "x": [0.5, 2]}


def test_files_that_are_not_read_are_named():
    write("data/a.csv", "day\n1\n")
    write("data/more.zip", "")
    assert "more.zip" in opened("data").notes[0]


@pytest.mark.parametrize("chunks", [5, 50])
def test_shuffled_rows_are_merged_so_that_a_day_is_one_read(chunks, monkeypatch):
    monkeypatch.setattr(arrow_file, "CHUNK_ROWS", 100)
    monkeypatch.setattr(parts, "_MEMORY_BYTES", 0)
    days = np.random.default_rng(0).integers(0, 5 * chunks, 100 * chunks)
    rows = pl.DataFrame({"day": days}).with_row_index()
    rows.write_parquet("a.parquet")
    table = opened("a.parquet")
    assert table.read(table.dates, rows.columns).equals(rows.sort("day", "index"))
    assert {table.scan([day], ["day"]).explain().count("SCAN") for day in table.dates} == {1}
    assert table.paths(table.dates[0]) == ["a.parquet"]


def zipped(rows, path):
    Path(path).write_bytes(gzip.compress(rows.write_csv(separator="\t").encode()))


WRITERS = {
    "polars.parquet": pl.DataFrame.write_parquet,
    "polars.csv": pl.DataFrame.write_csv,
    "polars.arrow": pl.DataFrame.write_ipc,
    "polars.arrows": pl.DataFrame.write_ipc_stream,
    "polars.tsv.gz": zipped,
    "pandas.parquet": lambda rows, path: rows.to_pandas().to_parquet(path),
    "indexed.parquet": lambda rows, path: rows.to_pandas().set_index(rows.columns[0]).to_parquet(path),
    "pandas.csv": lambda rows, path: rows.to_pandas().to_csv(path),
    "german.csv.bz2": lambda rows, path: rows.to_pandas().to_csv(path, sep=";", decimal=",", index=False),
    "pandas.feather": lambda rows, path: rows.to_pandas().to_feather(path),
    "pyarrow.parquet": lambda rows, path: pyarrow.parquet.write_table(
        rows.to_arrow(), path, row_group_size=5
    ),
    "pyarrow.csv": lambda rows, path: pyarrow.csv.write_csv(rows.to_arrow(), path),
    "pyarrow.feather": lambda rows, path: pyarrow.feather.write_feather(rows.to_arrow(), path, chunksize=5),
}
SYMBOLS = st.sampled_from(
    [[3, 1, 20], ["0700", "700", "NA"], ["1.1", "1.10", 'a,"b";\nc'], ["é", "None", "true"]]
)
DAYS = [7, dt.date(2024, 2, 27), dt.datetime(2024, 2, 27, 23, 30)]


def made_up(seed, symbols, first):
    random = np.random.default_rng(seed)
    days = [first + (step if first == 7 else dt.timedelta(step)) for step in (0, 1, 2, 5)]
    rows = pl.DataFrame({"day": days}).join(pl.DataFrame({"ticker": symbols}), how="cross")
    x, y = random.normal(size=(2, rows.height)) * 10.0 ** random.integers(-6, 6)
    x[random.random(rows.height) < 0.2] = np.nan
    rows = rows.with_columns(x=pl.Series(x, nan_to_null=True), y=y, w=random.uniform(0, 2000, rows.height))
    return rows.sample(fraction=1, shuffle=True, seed=seed) if seed % 2 else rows


def copy_x(test, lags):
    return test.select("row_id", y=pl.col("x").fill_null(0))


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=6)
@given(st.integers(0, 1000), SYMBOLS, st.sampled_from(DAYS))
def test_every_writer_and_format_gives_the_same_rows_and_score(name, seed, symbols, first):
    rows, folder = made_up(seed, symbols, first), Path(tempfile.mkdtemp(dir="."))
    expected = np.average((rows["y"] - rows["x"].fill_null(0)) ** 2, weights=rows["w"])
    task = tickgate.Task("day", target="y", features=("x",), symbol="ticker", weight="w", delay=1)
    ids = rows.with_row_index("row_id")
    for role, frame in {"rows": rows, "truth": ids, "guess": copy_x(ids, None).reverse()}.items():
        WRITERS[name](frame, str(folder / f"{role}-{name}"))

    sent = pl.concat(test for test, _ in tickgate.batches(folder / f"rows-{name}", task=task))
    assert sent["ticker", "x"].rows() == rows.sort("day", "ticker")["ticker", "x"].rows()
    scored = tickgate.score(folder / f"guess-{name}", folder / f"truth-{name}", task=task)
    assert scored.score == pytest.approx(expected, rel=1e-12)
    assert run_in_place(copy_x, folder / f"rows-{name}", task=task).score == pytest.approx(
        expected, rel=1e-12
    )


@pytest.mark.parametrize("form", ["parquet", "feather"])
def test_a_counting_index_with_a_name_is_a_column(form):
    getattr(pd.DataFrame({"y": [1.0, 2.0, 3.0]}, pd.RangeIndex(5, 8, name="day")), f"to_{form}")(
        f"rows.{form}"
    )
    assert read(f"rows.{form}")["day"] == [5, 6, 7]


def test_categories_that_polars_saves_as_arrow_arrive_as_their_values():
    names = pl.Series(["b", None, "a"], dtype=pl.Categorical)
    pl.DataFrame({"day": [1, 2, 3], "name": names}).write_ipc("rows.arrow")
    assert read("rows.arrow")["name"] == ["b", None, "a"]
