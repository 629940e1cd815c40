import subprocess
import sys
import threading

import numpy as np
import pytest

import tickgate
from support import wait_for, write_predictor
from tickgate_server.memory import MemoryGauge

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a peak be reset")
MB = 1_000_000


def test_each_day_has_its_own_peak_whatever_the_starting_process_once_held(train):
    np.ones(700 * MB // 8)
    model = write_predictor(
        "if step == 3: np.ones(sizes[date] * 125_000)", top="sizes = [380, 0, 150, 300, 0, 0]"
    )
    peaks = tickgate.run(model, train).resources["memory_bytes"].to_numpy() / MB
    assert peaks - peaks[-1] == pytest.approx([380, 0, 150, 300, 0, 0], abs=30)
    assert peaks[-1] < 250


def test_a_grandchild_counts_even_if_it_has_ended_by_the_reading():
    gauge = MemoryGauge()
    alone = gauge.read()
    code = "import sys; held = b'x' * 900_000_000; print(flush=True); sys.stdin.read()"
    command = ["sh", "-c", '"$0" -c "$1"; true', sys.executable, code]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        wait_for(lambda: gauge.read() > alone + 600 * MB)
    assert alone + 600 * MB < gauge.read() < alone + 1000 * MB
    wait_for(lambda: gauge.read() < alone + 100 * MB)


FORKS = """
import multiprocessing, time
from tickgate_server.memory import MemoryGauge
held, gauge = b"x" * 300_000_000, MemoryGauge()
with multiprocessing.get_context("fork").Pool(3):
    gauge.sample()
    print(gauge.read())
"""


def test_memory_that_forks_share_counts_once():
    assert 300 * MB < int(subprocess.check_output([sys.executable, "-c", FORKS])) < 400 * MB


def test_the_sampling_thread_ends_with_its_gauge():
    before = set(threading.enumerate())
    closed, dropped = MemoryGauge(), MemoryGauge()
    threads = set(threading.enumerate()) - before
    assert len(threads) == 2
    closed.close()
    del dropped
    wait_for(lambda: not any(thread.is_alive() for thread in threads))
