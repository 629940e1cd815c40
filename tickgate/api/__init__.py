"""The functions that users call to start a run, or to get its frames."""
