"""Writes made-up sensor readings for task.toml: make_data.py FILE.csv"""

import sys

import numpy as np
import polars as pl

random = np.random.default_rng(0)
day, hour, machine = np.indices((20, 24, 30)).reshape(3, -1)
heat, vibration = random.standard_normal((2, len(day)))
risk = 1 / (1 + np.exp(1.5 - heat - 0.5 * vibration))
readings = {
    "day": day + 100,
    "hour": hour,
    "machine": [f"press-{number}" for number in machine],
    "heat": heat,
    "vibration": vibration,
    "failed": (random.random(len(day)) < risk).astype(int),
}
pl.DataFrame(readings).write_csv(sys.argv[1])
