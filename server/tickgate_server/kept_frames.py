"""What the batches that a predictor keeps would take on Kaggle, beyond what they take here.

Here a batch is a light slice of its message. There each is decoded alone, through pyarrow.
"""

import weakref

import polars as pl

_KAGGLE_BYTES_A_COLUMN = 1250  # measured: 149 MB against 43 MB, for 968 batches of 85 columns


class KeptFrames:
    def __init__(self) -> None:
        self.extra_bytes = 0
        self._watched: dict[int, weakref.ref[pl.DataFrame]] = {}

    def watch(self, frame: pl.DataFrame, message_rows: int, message: list[int]) -> None:
        """Count `frame` for as long as it lives. `message` holds its message's bytes and kept batches."""
        own = frame.width * _KAGGLE_BYTES_A_COLUMN + message[0] * frame.height // message_rows
        key = id(frame)

        def count(change: int) -> None:
            # Any one batch keeps its whole message alive, which it would not on Kaggle.
            was_kept = message[1] > 0
            message[1] += change
            self.extra_bytes += change * own - message[0] * ((message[1] > 0) - was_kept)

        def dropped(_: object) -> None:
            del self._watched[key]
            count(-1)

        count(1)
        self._watched[key] = weakref.ref(frame, dropped)
