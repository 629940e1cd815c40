"""`prepare` and its audit. Many features share one function, since the audit lists every column at fault."""

import datetime
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import tickgate
from support import cli, cli_json, write
from tickgate import Task

CLOSE, DATE, STEP, Y = map(pl.col, ("close", "date", "step", "y"))
FORWARD = (CLOSE.shift(-5) / CLOSE - 1).over("ticker")
RETURN = CLOSE.pct_change().over("ticker")
TASK = Task("date", None, "y", ("x",), "ticker", metric="rank_ic", delay=5)


@pytest.fixture(scope="module")
def bars():
    """One share lists late, one ends early, one misses a day, and two volumes are missing."""
    days = pl.date_range(datetime.date(2022, 1, 3), datetime.date(2023, 3, 31), eager=True)
    rows = (
        days.filter(days.dt.weekday() < 6)
        .to_frame("date")
        .join(pl.DataFrame({"ticker": [*"ABCDEF"]}), how="cross")
    )
    random, day = np.random.default_rng(0), DATE.rank("dense")
    rows = rows.with_columns(
        step=random.normal(0, 0.02, len(rows)), volume=random.lognormal(10, 1, len(rows))
    )
    rows = rows.select("date", "ticker", "volume", close=100 * pl.col("step").cum_sum().over("ticker").exp())
    absent = {"A": day < 40, "B": day > 250, "C": day == 100}
    rows = rows.filter(~pl.any_horizontal((pl.col("ticker") == name) & when for name, when in absent.items()))
    return rows.with_columns(pl.when(~pl.int_range(pl.len()).is_in([700, 1500])).then("volume"))


LEAKS = {
    "z_score": (((CLOSE - CLOSE.mean()) / CLOSE.std()).over("ticker"), "whole sample"),
    "filled_backwards": (pl.col("volume").backward_fill().over("ticker"), "gap"),
    "interpolated": (pl.col("volume").interpolate().over("ticker"), "gap"),
    "warm_up_filled": (CLOSE.rolling_mean(5).backward_fill().over("ticker"), "gap"),
    "quarter": ((CLOSE.last() / CLOSE.first()).over("ticker", DATE.dt.truncate("1q")), "quarter"),
    "week": (CLOSE.max().over("ticker", DATE.dt.truncate("1w")), "week"),
    "centred": (CLOSE.rolling_mean(5, center=True).over("ticker"), "centred"),
    "renamed": (Y, "under another name"),
    "label_too_soon": (Y.shift(1).over("ticker"), "before it arrives"),
    "others_labels": ((Y.sum().over("date") - Y) / 5, "before it arrives"),
}
SOUND = {
    "rolling": CLOSE.rolling_mean(20).over("ticker"),
    "deviation": STEP.rolling_std(10).over("ticker"),
    "exponential": CLOSE.ewm_mean(span=12).over("ticker"),
    "rank_in_batch": STEP.rank().over("date"),
    "label_in_time": Y.shift(5).over("ticker"),
    "expanding": (CLOSE.cum_sum() / CLOSE.cum_count()).over("ticker"),
    "filled_forwards": pl.col("volume").forward_fill().over("ticker"),
    "narrow": (CLOSE.cast(pl.Float32) - CLOSE.cast(pl.Float32).mean()).over("date"),
    "month_so_far": CLOSE.cum_max().over("ticker", DATE.dt.truncate("1mo")),
    "weekday": DATE.dt.weekday().cast(pl.String),
}


def in_polars(raw):
    rows = raw.with_columns(y=FORWARD, step=RETURN)
    return rows.with_columns(**{name: leak for name, (leak, _) in LEAKS.items()}, **SOUND)


def in_pandas(raw):
    rows = raw.to_pandas()
    close, volume = (rows.groupby("ticker")[name] for name in ("close", "volume"))
    rows["y"], rows["step"] = close.shift(-5) / rows.close - 1, close.pct_change()
    label, step = (rows.groupby("ticker")[name] for name in ("y", "step"))
    quarter, month, week = (rows.groupby(["ticker", rows.date.dt.to_period(unit)]).close for unit in "QMW")
    return (
        rows.assign(
            z_score=(rows.close - close.transform("mean")) / close.transform("std"),
            filled_backwards=volume.bfill(),
            interpolated=volume.transform(lambda one: one.interpolate(limit_area="inside")),
            warm_up_filled=close.transform(lambda one: one.rolling(5).mean().bfill()),
            quarter=quarter.transform("last") / quarter.transform("first"),
            week=week.transform("max"),
            centred=close.transform(lambda one: one.rolling(5, center=True).mean()),
            renamed=rows.y,
            label_too_soon=label.shift(1),
            others_labels=(rows.groupby("date").y.transform("sum") - rows.y) / 5,
            rolling=close.transform(lambda one: one.rolling(20).mean()),
            deviation=step.transform(lambda one: one.rolling(10).std()),
            exponential=close.transform(lambda one: one.ewm(span=12).mean()),
            rank_in_batch=rows.groupby("date").step.rank(),
            label_in_time=label.shift(5),
            expanding=close.transform(lambda one: one.expanding().mean()),
            filled_forwards=volume.ffill(),
            narrow=(rows.close - rows.groupby("date").close.transform("mean")).astype("float32"),
            month_so_far=month.cummax(),
            weekday=pd.Categorical(rows.date.dt.day_name()),
        )
        .set_index(["ticker", "date"])
        .sort_index()
    )


@pytest.mark.parametrize("prepare", [in_polars, in_pandas])
def test_each_leak_is_named_with_its_cause_and_no_sound_feature_is(bars, prepare):
    result = tickgate.audit(bars, task=replace(TASK, features=(*LEAKS, *SOUND), prepare=prepare))
    found = {finding.column: finding for finding in result.findings}
    assert list(found) == list(LEAKS)
    assert {name: words in found[name].cause for name, (_, words) in LEAKS.items()} == dict.fromkeys(
        LEAKS, True
    )
    assert (found["centred"].reads_ahead, found["centred"].at_the_time) == (2, "null")
    assert found["filled_backwards"].row == {"date": str(bars["date"][700]), "ticker": bars["ticker"][700]}
    assert result.cost <= 10


def with_label(raw):
    return raw.with_columns(x=RETURN, y=FORWARD)


@pytest.mark.parametrize(
    ("prepare", "kind", "words"),
    [
        (lambda raw: with_label(raw).drop_nulls("y"), "rows", "drop_nulls()"),
        (
            lambda raw: with_label(raw).filter((CLOSE.last() > CLOSE.first()).over("ticker")),
            "rows",
            "did well",
        ),
        (lambda raw: with_label(raw).filter(pl.len().over("ticker") > 280), "rows", "lasted"),
        (
            lambda raw: with_label(raw).with_columns(y=(CLOSE.shift(-6) / CLOSE).over("ticker")),
            "label",
            "delay = 6",
        ),
        (lambda raw: with_label(raw).with_columns(pl.col("y") / pl.col("y").std()), "label", "No delay"),
        (lambda raw: with_label(raw).with_columns(x=np.random.rand(len(raw))), "unstable", "seed"),
        (lambda raw: with_label(pl.read_parquet("copy.parquet")), "ignores_argument", "its argument"),
        (
            lambda raw: with_label(raw).with_columns(x=pd.read_parquet("bars.parquet").close.mean()),
            "reads_data",
            "by its path",
        ),
        (lambda raw: with_label(raw).with_columns(x=raw["close"][1800]), "raises", "cannot be audited"),
    ],
)
def test_faults_of_rows_labels_and_the_whole_function(bars, prepare, kind, words):
    bars.write_parquet("bars.parquet")
    bars.write_parquet("copy.parquet")
    (finding,) = tickgate.audit("bars.parquet", task=replace(TASK, prepare=prepare)).findings
    assert finding.kind == kind and words in str(finding)


def test_a_function_that_holds_the_whole_table_does_not_pass(bars):
    def prepare(raw):
        return with_label(raw).with_columns(x=CLOSE / bars["close"].max())

    assert [one.kind for one in tickgate.audit(bars, task=replace(TASK, prepare=prepare)).findings] == [
        "reads_data"
    ]


def test_a_function_that_raises_on_little_data_is_tried_on_more(bars):
    def prepare(raw):
        assert len(raw) > 300
        return with_label(raw).lazy()

    result = tickgate.audit(bars, task=replace(TASK, prepare=prepare))
    assert result.passed and result.skipped and result.cuts > 10 and not result.unproven_delays


def test_labels_in_the_raw_data_are_hidden_until_they_arrive(bars):
    def prepare(raw):
        return raw.with_columns(
            x=pl.col("y").shift(5).over("ticker"), soon=pl.col("y").shift(4).over("ticker")
        )

    result = tickgate.audit(with_label(bars), task=replace(TASK, features=("x", "soon"), prepare=prepare))
    assert ([finding.column for finding in result.findings], result.unproven_delays) == (["soon"], ["y"])


def test_every_batch_finds_a_peek_on_one_row(bars):
    def prepare(raw):
        return with_label(raw).with_columns(
            x=pl.when(datetime.date(2022, 2, 17) == DATE).then(CLOSE.shift(-1).over("ticker"))
        )

    task, rows = replace(TASK, prepare=prepare), bars.filter(datetime.date(2022, 4, 1) > DATE)
    few, every = (tickgate.audit(rows, task=task, cuts=cuts) for cuts in (2, "all"))
    assert (few.passed, few.cuts) == (True, 2) and "few rows" in str(few), str(few)
    assert (every.findings[0].cut, every.cuts) == ("2022-02-17", every.batches - 1)


@pytest.mark.parametrize(
    ("delay", "label", "right"), [("15m", "right", None), ("10m", "right", "15m"), ("15m", "left", None)]
)
def test_bars_that_are_made_of_ticks_must_be_stamped_at_their_end(delay, label, right):
    stamps = pl.datetime_range(
        datetime.datetime(2024, 1, 1), datetime.datetime(2024, 1, 3), "1m", time_zone="UTC", eager=True
    )
    ticks = pl.DataFrame(
        {"date": stamps, "close": np.random.default_rng(0).normal(size=len(stamps)).cumsum()}
    )

    def prepare(raw):
        rows = raw.group_by_dynamic("date", every="5m", closed="right", label=label).agg(CLOSE.last())
        return rows.with_columns(x=CLOSE.diff(), y=CLOSE.shift(-3) - CLOSE)

    findings = tickgate.audit(
        ticks, task=Task("date", None, "y", ("x",), delay=delay, prepare=prepare)
    ).findings
    assert (
        [one.delay for one in findings] == [right] * bool(right)
        if label == "right"
        else findings[0].kind == "rows"
    )


def test_every_command_works_from_a_wide_table_of_prices(bars):
    bars.pivot("ticker", index="date", values="close").write_csv("prices.csv", separator=";")
    source = """
        import polars as pl
        def prepare(raw):
            print(len(raw), file=open("calls", "a"))
            rows = raw.unpivot(index="date", variable_name="ticker", value_name="close").drop_nulls()
            close = pl.col("close")
            rows = rows.with_columns(x=close.pct_change().over("ticker"))
            return rows.with_columns(y=(close.shift(-5) / close - 1).over("ticker"))
    """
    write("project/features.py", source)
    columns = "[columns]\ndate = 'date'\nsymbol = 'ticker'\ntarget = 'y'\nfeatures = ['x']"
    write("project/task.toml", f"metric = 'rank_ic'\ndelay = 5\nprepare = 'features.py:prepare'\n{columns}")
    options = ["--task", "project/task.toml", "--data", "prices.csv"]
    by_hand = tickgate.run("ridge", with_label(bars), task=TASK, days="2023-03-01:")
    record = cli_json("run", "ridge", *options, "--days=2023-03-01:")
    assert record["score"] == pytest.approx(by_hand.score, rel=1e-9) and "no look-ahead" in record["notes"][0]
    calls = Path("calls").read_text()
    backtest = cli_json("backtest", "ridge", "zero", *options, "--folds=2", "--fold-days=20")
    assert backtest["status"] == "ok"
    assert "raw data" in backtest["trusted"][0]
    assert Path("calls").read_text() == 2 * calls
    assert cli_json("check", "zero", *options, "--only=unseen-symbol", "--cuts=1")["status"] == "ok"
    tickgate.export("export", "prices.csv", task="project/task.toml", days="2023-03-01:")
    assert tickgate.run("ridge", "export", task="project/task.toml").score == pytest.approx(by_hand.score)

    write("project/features.py", source.replace("close.pct_change()", "close.pct_change().shift(-1)"))
    assert [finding["column"] for finding in cli_json("audit", *options, status=1)["findings"]] == ["x"]
    refused = cli("run", "zero", *options)
    assert refused.returncode == 2 and "x: at date 2022-01-03" in refused.stderr
    assert "does not look ahead" in cli("run", "zero", *options, "--cuts=0").stdout


def test_without_prepare_the_label_is_no_feature_and_the_report_names_its_likes(bars):
    rows = with_label(bars).with_columns(copy=pl.col("y").round(7), near=pl.col("y") + pl.col("x") / 2)
    with pytest.raises(tickgate.DataError, match="the feature copy equals the label y"):
        tickgate.run("zero", rows, task=replace(TASK, features=("x", "copy")))
    run = tickgate.run("noise", rows, task=replace(TASK, features=("x", "near")))
    assert "that no feature looks ahead; the labels' delay" in str(run)
    near = rows.select(pl.corr("near", "y")).item()
    assert f"near {near:+.3f}, x" in tickgate.report(run).read_text()


@pytest.fixture(scope="module")
def minutes():
    start = datetime.datetime(2024, 1, 1)
    stamps = pl.datetime_range(start, start + datetime.timedelta(3), "5m", eager=True)
    return pl.DataFrame({"date": stamps, "close": np.random.default_rng(0).normal(size=len(stamps)).cumsum()})


@pytest.mark.parametrize(
    "moved",
    [
        DATE + datetime.timedelta(minutes=5),
        DATE.dt.replace_time_zone("UTC").dt.convert_time_zone("Asia/Tokyo"),
    ],
    ids=["stamped at the end", "in another zone"],
)
def test_times_that_are_moved_forward_hide_no_leak(minutes, moved):
    def prepare(raw):
        return raw.with_columns(moved, x=CLOSE.diff(), next=CLOSE.shift(-1), y=CLOSE.shift(-3) - CLOSE)

    result = tickgate.audit(
        minutes, task=Task("date", None, "y", ("x", "next"), delay="10m", prepare=prepare)
    )
    assert [(one.column, one.delay) for one in result.findings] == [("next", None), ("y", "15m")]


def test_times_that_only_prepare_reads_cannot_be_audited(minutes):
    def prepare(raw):
        return raw.with_columns(
            DATE.dt.combine(pl.col("clock")), x=CLOSE.last().over("date"), y=CLOSE.shift(-1)
        )

    with pytest.raises(tickgate.DataError, match="as the task's time"):
        tickgate.audit(
            minutes.with_columns(DATE.dt.date(), clock=DATE.dt.time()),
            task=Task("date", None, "y", ("x",), delay="5m", prepare=prepare),
        )


def test_a_duration_must_cover_the_longest_gap_in_the_calendar(minutes):
    def prepare(raw):
        return raw.with_columns(x=CLOSE, y=CLOSE.shift(-3) - CLOSE)

    halted = minutes.filter(~pl.int_range(pl.len()).is_between(200, 205))
    (finding,) = tickgate.audit(
        halted, task=Task("date", None, "y", ("x",), delay="15m", prepare=prepare)
    ).findings
    assert finding.delay == "45m"


def test_a_raw_label_under_another_name_is_hidden_too_and_rare_values_are_tried(bars):
    def prepare(raw):
        tomorrow = CLOSE.pct_change().shift(-1).over("ticker")
        return raw.with_columns(
            y="ahead", x=pl.col("ahead").shift(1).over("ticker"), jump=(tomorrow > 0.06).fill_null(False)
        )

    raw = bars.with_columns(ahead=FORWARD)
    result = tickgate.audit(raw, task=replace(TASK, features=("x", "jump"), prepare=prepare))
    assert [finding.column for finding in result.findings] == ["x", "jump"]


def test_a_file_that_prepare_saves_is_made_from_all_the_data(bars):
    def prepare(raw):
        raw.write_parquet("saved.parquet")
        return raw.with_columns(x=RETURN, y=FORWARD)

    assert tickgate.audit(bars, task=replace(TASK, prepare=prepare)).passed
    assert pl.read_parquet("saved.parquet").equals(bars)


def test_prepare_can_import_its_neighbours_and_itself_when_it_is_called(bars):
    write("project/helper.py", "DAYS = 5")
    write("project/colorsys.py", "raise RuntimeError('this is not the standard one')")
    source = """
    import pickle, polars as pl
    def prepare(raw):
        import colorsys, helper
        pickle.dumps(prepare)  # as a pool of processes would
        return raw.with_columns(x="close", y=pl.col("close").shift(-helper.DAYS).over("ticker"))
    """
    assert tickgate.audit(
        bars, task=replace(TASK, prepare=write("project/features.py", source) + ":prepare")
    ).passed


def test_the_raw_data_is_withheld_since_prepare_may_move_its_dates(bars):
    def prepare(raw):
        return raw.with_columns(DATE + datetime.timedelta(1), x=RETURN, y=FORWARD)

    bars.write_parquet("raw.parquet")
    with pytest.raises(tickgate.PredictorError, match=r"raw\.parquet is withheld"):
        tickgate.run(
            lambda test, lags: pl.read_parquet("raw.parquet"),
            "raw.parquet",
            task=replace(TASK, prepare=prepare),
            days="2023-03-01:",
        )


@pytest.fixture
def labelled_bars():
    when = pd.date_range("2024-01-01", periods=600, freq="10min", tz="UTC")
    close = pd.Series(np.random.default_rng(0).normal(size=len(when)).cumsum())
    return pd.DataFrame({"when": when, "close": close, "y": close.shift(-6) - close})


def audit_of_bars(raw, prepare):
    return tickgate.audit(raw, task=Task("when", None, "y", ("x",), delay="1h", prepare=prepare))


@pytest.mark.parametrize("bars_back", [5, 6])
def test_bars_that_are_stamped_at_their_end_get_a_raw_label_no_sooner(labelled_bars, bars_back):
    def prepare(raw):
        return raw.with_columns(pl.col("when").dt.offset_by("10m"), x=Y.shift(bars_back))

    assert audit_of_bars(labelled_bars, prepare).passed == (bars_back == 6)


def test_raw_midnights_are_days_that_cannot_be_cut_into_hours(labelled_bars):
    def prepare(raw):
        return raw.with_columns(pl.col("when") + pl.col("since"), x=CLOSE.last().over("when"))

    days = labelled_bars.when.dt.normalize()
    with pytest.raises(tickgate.DataError, match="several batches of one raw when"):
        audit_of_bars(labelled_bars.assign(when=days, since=labelled_bars.when - days), prepare)


def test_prepare_may_not_return_times_whose_offset_would_be_lost(labelled_bars):
    def prepare(raw):
        rows = raw.to_pandas()
        return rows.assign(when=rows.when.dt.tz_convert("+05:30"), x=rows.close)

    with pytest.raises(tickgate.DataError, match="Use UTC, or a named zone"):
        audit_of_bars(labelled_bars, prepare)
