import contextlib
import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import polars as pl
import pytest

import tickgate
from support import (
    PATIENCE,
    TICKGATE,
    background,
    cli,
    cli_json,
    is_gone,
    linear,
    run_in_place,
    serving,
    wait_for,
    write,
    write_predictor,
)

AT_THE_BATCH = "if (date, step) == (1, 7): "
FAULTS = {
    "exception": ("1 / 0", "exception", ["ZeroDivisionError", 'model.py", line', "1 / 0"]),
    "sys.exit": ("sys.exit(3)", "exit", ["SystemExit: 3"]),
    "os._exit": ("os._exit(0)", "exit", ["exited with status 0"]),
    "segfault": ("ctypes.string_at(0)", "crash", ["SIGSEGV", "ctypes.string_at(0)"]),
    "kill": ("os.kill(os.getpid(), signal.SIGKILL)", "crash", ["SIGKILL", "memory"]),
    "hang": ("time.sleep(1000)", "timeout", ["limit of 2 s", "time.sleep(1000)"]),
    "hang holding the lock": (
        "ctypes.PyDLL(None).sleep(1000); re.match('(a+)+$', 'a' * 99 + 'b')",
        "timeout",
        ["PyDLL"],
    ),
}


@pytest.mark.parametrize(
    ("fault", "mode"),
    [
        *(pytest.param(fault, [], id=f"{fault}-ahead") for fault in FAULTS),
        # A fault reaches the gateway as a reply, as a lost connection or as silence.
        *(
            pytest.param(fault, ["--lockstep"], id=f"{fault}-lockstep")
            for fault in ("exception", "segfault", "hang")
        ),
    ],
)
def test_a_fault_names_its_batch_and_cause_and_keeps_the_work_so_far(fault, mode, train, train_path):
    code, kind, words = FAULTS[fault]
    model = write_predictor(AT_THE_BATCH + code, top="open('pid', 'w').write(str(os.getpid()))")
    timeout = 2 if kind == "timeout" else 60
    options = ["--data", train_path, "--out", "run", "--timeout", timeout, *mode]
    done = cli("run", model, *options, fresh=bool(mode))

    record = json.loads(Path("run/run.json").read_text())
    assert (done.returncode, record["status"], record["score"]) == (1, "failed", None)
    assert [record["error"][key] for key in ("kind", "date_id", "time_id")] == [kind, 101, 7]
    assert done.stderr.count("date_id 101, time_id 7") == 1
    assert all(word in done.stderr for word in words), done.stderr
    assert "tickgate_server" not in done.stderr
    before = train.filter(pl.col("date_id").cast(int) * 100 + pl.col("time_id") < 10107)
    assert pl.read_parquet("run/submission.partial.parquet")["row_id"].to_list() == list(range(before.height))
    assert not Path("run/submission.parquet").exists()
    failing = pl.read_parquet("run/failed_batch/test.parquet")
    assert failing["feature_06"].equals(train.filter(date_id=101, time_id=7)["feature_06"])
    assert is_gone(int(Path("pid").read_text()))


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("import no_such_module", ["ModuleNotFoundError", 'model.py", line 1']),
        ("def predict(:", ["SyntaxError", "line 1"]),
        ("raise SystemExit", ["exited without serving"]),
        ("x = 1", ["ended without serving"]),
        ("predict = 3", ["must be callable"]),
        ("def predict(test): pass", ["takes (test, lags)"]),
    ],
)
def test_a_predictor_that_cannot_load_says_why(source, words, train_path):
    error = cli_json("run", write("model.py", source), "--data", train_path, status=1)["error"]
    assert error["kind"] == "startup"
    assert all(word in error["message"] for word in words), error["message"]


def test_the_first_batch_is_exempt_from_the_timeout(train_path):
    model = write_predictor("if (date, step) == (0, 0): time.sleep(2.5)")
    assert tickgate.run(model, train_path, timeout=2).record.latency.first > 2


def test_the_second_batch_is_not(train_path):
    with pytest.raises(tickgate.PredictorError, match="date_id 100, time_id 1: predict did not answer"):
        tickgate.run(write_predictor("if step == 1: time.sleep(1000)"), train_path, timeout=2)


def test_the_timeout_is_for_each_batch_not_for_each_message(train_path):
    assert tickgate.run(write_predictor("time.sleep(0.25)"), train_path, days=100, timeout=2).batches == 12


def test_the_start_up_and_total_limits(train_path):
    error = cli_json(
        "run",
        write("slow.py", "import time\ntime.sleep(1000)"),
        "--data",
        train_path,
        "--startup-timeout",
        1,
        status=1,
    )["error"]
    assert error["kind"] == "startup_timeout"
    model = write_predictor("time.sleep(1000)")
    assert (
        cli_json("run", model, "--data", train_path, "--total-timeout", 2, status=1)["error"]["kind"]
        == "total_timeout"
    )


def test_a_hang_behind_connect_is_located_by_the_server(train_path):
    with serving(write_predictor(AT_THE_BATCH + "time.sleep(1000)")) as address:
        error = cli_json("run", "--connect", address, "--data", train_path, "--timeout", 2, status=1)["error"]
    assert (error["kind"], error["time_id"]) == ("timeout", 7)
    assert "time.sleep(1000)" in error["message"]


def test_a_hang_in_the_callers_process_is_located_and_stopped(train_path):
    stopped = threading.Event()

    def predict(test, lags):
        try:
            while test["time_id"][0] == 3:
                time.sleep(0.01)
        except SystemExit:
            stopped.set()
            raise
        return linear(test, lags)

    with pytest.raises(tickgate.PredictorError, match=r"(?s)time_id 3.*test_failures\.py.*in predict"):
        run_in_place(predict, train_path, timeout=2)
    assert stopped.wait(PATIENCE)


def test_a_script_can_exit_although_its_predictor_never_returns(train_path):
    model = write_predictor("if step == 3: time.sleep(1000)")
    script = f"import model, tickgate; tickgate.run(model.predict, {str(train_path)!r}, timeout=2)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=PATIENCE)
    assert f'{model}", line' in done.stderr
    assert "LateError: at date_id 100, time_id 3" in done.stderr


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_stopped_gateway_leaves_no_process_and_no_run_that_looks_whole(how, train_path, tmp_path_factory):
    model = write_predictor(
        """
        if (date, step) == (1, 7):
            child = subprocess.Popen(["sleep", "1000"])
            open("draft", "w").write(f"{os.getpid()} {child.pid}")
            os.rename("draft", "pids")
            time.sleep(1000)
        """
    )
    scratch = tmp_path_factory.mktemp("tmp")
    command = [*TICKGATE, "run", model, "--data", train_path, "--out", "run"]
    with background(*command, stderr=subprocess.PIPE, env=os.environ | {"TMPDIR": str(scratch)}) as gateway:
        wait_for(Path("pids").exists)
        gateway.send_signal(how)
        _, stderr = gateway.communicate(timeout=PATIENCE)
    wait_for(lambda: all(is_gone(int(pid)) for pid in Path("pids").read_text().split()))
    wait_for(lambda: not any(scratch.iterdir()))
    run = tickgate.Run("run")
    assert (run.status, run.score) == ("failed", None)
    assert not Path("run/submission.parquet").exists()
    if how != signal.SIGKILL:
        assert (gateway.returncode, run.batches) == (130, 12 + 7)
        assert stderr == "tickgate: failed at date_id 101, time_id 7: the run was interrupted.\n"


def test_an_earlier_run_is_never_overwritten(train_path):
    run_in_place(linear, train_path, out="run")
    before = Path("run/run.json").read_bytes()
    done = cli("run", "--data", train_path, "--out", "run")
    assert (done.returncode, Path("run/run.json").read_bytes()) == (2, before)
    assert "already exists" in done.stderr
    assert len({run_in_place(linear, train_path).folder for _ in range(3)}) == 3


def test_a_full_disk_leaves_no_half_written_result():
    data = tickgate.synth("data", days=3, steps=200)

    # Not `preexec_fn`, which forks: that is unsafe once gRPC has run in this process.
    small_files = ["sh", "-c", 'ulimit -f 100; exec "$@"', "sh"]

    done = cli("run", "noise", "--data", data, "--out", "run", "--lockstep", through=small_files)
    assert done.returncode == 2
    assert "could not be written" in done.stderr
    assert "Traceback" not in done.stderr
    assert sorted(path.name for path in Path("run").iterdir()) == ["result.json", "run.json"]
    assert tickgate.Run("run").error.kind == "output"

    assert cli("synth", "more", through=small_files).returncode == 2
    assert not any(Path("more").iterdir())


def test_a_predictors_error_cannot_steer_the_terminal(train_path):
    done = cli("run", write_predictor(r"raise ValueError('\x1b[2J\udc80')"), "--data", train_path)
    assert r"ValueError: \x1b[2J\udc80" in done.stderr
    assert "\x1b" not in done.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["missing.py"], "no predictor file missing.py"),
        (["zeros"], "not a predictor"),
        (["--days", "1-3"], "FIRST:LAST"),
        (["--timeout", "0"], "above 0"),
        (["--warmup-days", "6"], "leave none"),
        (["zero", "--connect", "127.0.0.1:1"], "tickgate serve"),
    ],
)
def test_bad_arguments_exit_with_2(arguments, words, train_path):
    assert words in cli_json("run", "--data", train_path, *arguments, status=2)["error"]["message"]
    assert not Path("runs").exists()


def test_ctrl_c_in_the_middle_of_a_write_loses_nothing_and_is_no_exception(monkeypatch):
    from tickgate_gateway.output import GrowingParquet

    data, append = tickgate.synth("data", days=3, steps=500), GrowingParquet.append
    written = threading.Event()

    def interrupted_append(file, frame):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        append(file, frame)
        written.set()

    def predict(test, lags):
        assert test["date_id"][0] == 0 or written.wait(PATIENCE)
        return linear(test, lags)

    monkeypatch.setattr(GrowingParquet, "append", interrupted_append)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt) as caught, contextlib.suppress(Exception):
            run_in_place(predict, data, lockstep=True)
    finally:
        restored = signal.signal(signal.SIGINT, previous)
    assert restored is signal.default_int_handler
    assert 500 <= caught.value.run.batches == caught.value.run.by_batch.height < 1500
    assert caught.value.run.submission.height == caught.value.run.rows
