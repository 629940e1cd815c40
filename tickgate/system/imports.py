"""Loads what will be needed at the end of a command, while it waits for a predictor anyway."""

from importlib import import_module
from threading import Thread


def import_meanwhile(*modules: str) -> None:
    Thread(target=lambda: list(map(import_module, modules)), name="tickgate-import").start()
