"""Metrics. Each is defined in one place, in `regression`, `classification` or `markets`."""
