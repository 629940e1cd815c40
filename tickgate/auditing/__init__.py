"""Runs a task's `prepare`, and proves on parts of the raw data that it does not see the future."""
