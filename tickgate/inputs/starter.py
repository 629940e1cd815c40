"""Drafts a task file for data that came without one. It is only shown, for the user to correct."""

import json

import polars as pl

from tickgate_gateway import holds_dates, is_text

_MOST_FEATURES = 30


def starter_task(rows: pl.DataFrame) -> str:
    """From the data's first rows."""
    dates = [column.name for column in rows if holds_dates(column)]
    date = [*dates, *rows.columns][0]
    words = [column.name for column in rows if is_text(column.dtype) and column.name not in (date, *dates)]
    numbers = [column.name for column in rows if column.dtype.is_numeric() and column.name != date]
    *features, target = numbers or ["label"]
    lines = [
        ('metric = "mae"', "or rank_ic, r2, logloss and others"),
        ("# delay = 5", 'when a label is known: so many days later, or a duration such as "15m"'),
        ("[columns]", ""),
        (f"date = {_quoted(date)}", ""),
        (
            f"symbol = {_quoted(words[0])}" if words else '# symbol = "ticker"',
            "a folder's files may give it by their names",
        ),
        (f"target = {_quoted(target)}", "what is to be predicted"),
        (f"features = {_quoted(features[:_MOST_FEATURES])}", "keep only what is known at the time"),
    ]
    return "\n".join(f"{line}  # {comment}" if comment else line for line, comment in lines)


def _quoted(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
