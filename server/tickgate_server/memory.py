"""The predictor's memory, read once a day."""

import resource
import sys

import psutil


def _high_water_mark() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


class MemoryGauge:
    def __init__(self) -> None:
        self._mark = _high_water_mark()

    def read(self) -> int:
        """The peak since the last reading if it set a record, otherwise the resident size now."""
        previous, self._mark = self._mark, _high_water_mark()
        return self._mark if self._mark > previous else psutil.Process().memory_info().rss
