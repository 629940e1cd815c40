import polars as pl
import pytest

import tickgate
from support import linear, run_in_place

VALUE = pl.col("responder_6")
WRONG = {
    "none": (lambda reply: None, "returned None. Is a `return` missing"),
    "array": (lambda reply: reply.to_numpy(), "returned a ndarray"),
    "lazy": (lambda reply: reply.lazy(), "collect"),
    "extra column": (lambda reply: reply.with_columns(extra=1), "has 'row_id', 'responder_6', 'extra'"),
    "misspelt column": (lambda reply: reply.rename({"responder_6": "responder6"}), "'responder6'"),
    "no columns": (lambda reply: pl.DataFrame(), "no columns"),
    "short": (lambda reply: reply[1:], "expected 5 rows, but received 4"),
    "empty": (lambda reply: reply.clear(), "expected 5 rows, but received 0"),
    "long": (lambda reply: pl.concat([reply, reply]), "received 10. A join is the usual cause"),
    "huge": (lambda reply: reply.sample(2_000_000, with_replacement=True), "2,000,000 rows .* 16 MiB"),
    "order": (lambda reply: reply.reverse(), "ids are right, but their order is wrong"),
    "other ids": (lambda reply: reply.with_columns(pl.col("row_id") + 1), "not those of the batch"),
    "fractional ids": (lambda reply: reply.with_columns(pl.col("row_id") + 0.5), "not those of the batch"),
    "nan": (lambda reply: reply.with_columns(VALUE * float("nan")), "NaN, null or infinite in 5 of 5 rows"),
    "infinite": (lambda reply: reply.with_columns(VALUE / 0), "NaN, null or infinite"),
    "null": (lambda reply: reply.with_columns(VALUE.shift(1)), "in 1 of 5 rows"),
    "text": (lambda reply: reply.with_columns(VALUE.cast(pl.String)), "expected numbers in 'responder_6'"),
    "nested": (lambda reply: reply.with_columns(pl.concat_list(VALUE)), "Flatten"),
    "objects": (lambda reply: reply.to_pandas().assign(responder_6=object()), "cannot be sent"),
}


@pytest.mark.parametrize("case", WRONG)
def test_a_wrong_reply_is_named_with_its_batch(case, train_path):
    spoil, message = WRONG[case]

    def predict(test, lags):
        reply = linear(test, lags)
        return spoil(reply) if (test["date_id"][0], test["time_id"][0]) == (2, 7) else reply

    with pytest.raises(tickgate.InvalidReplyError, match=message) as caught:
        run_in_place(predict, train_path)
    assert (caught.value.date_id, caught.value.time_id) == (102, 7)
    assert caught.value.run.batches == 2 * 12 + 7
