"""A run folder, opened: its score, interval, tables and summary."""
