"""The names and the version of a run folder's format."""

FORMAT_VERSION = 1
RECORD = "run.json"
KAGGLE_RESULT = "result.json"
FAILED_BATCH = "failed_batch"
TABLES = ("submission", "solution", "batches")


def table_name(table: str, *, whole: bool) -> str:
    return f"{table}.parquet" if whole else f"{table}.partial.parquet"
