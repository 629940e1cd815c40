"""Temporary folders, child processes, signals and the terminal."""
