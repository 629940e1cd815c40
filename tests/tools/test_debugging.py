import contextlib
import io
import time

import numpy as np
import pexpect
import pytest

import tickgate
from support import PATIENCE, TICKGATE, cli, linear, linear_score, write_predictor


@contextlib.contextmanager
def terminal(*arguments):
    """The command in a shell that outlives it, to show how it left the terminal."""
    script = 'trap : INT; "$@"; echo "status $?"; stty -a'
    command = ["-c", script, "sh", *TICKGATE, *map(str, arguments)]
    with pexpect.spawn("/bin/sh", command, timeout=PATIENCE, encoding="utf-8") as shell:
        yield shell


def test_the_debugger_opens_in_the_failing_call_and_stops_every_clock(train_path):
    body = """
    if (date, step) == (0, 2):
        breakpoint()
    if (date, step) == (1, 3):
        doubled = 2 * step
        raise ValueError("no good")
    """
    model = write_predictor(body)
    with terminal("run", model, "--data", train_path, "--pdb", "--timeout", 1.5, "--out", "out") as shell:
        for question, answer in (("p step + 40", "42"), ("p doubled * 111", "666")):
            shell.expect_exact("(Pdb)")
            time.sleep(2)
            shell.sendline(question)
            shell.expect_exact(answer)
            shell.expect_exact("(Pdb)")
            shell.sendline("c")
        shell.expect("status 1")
    run = tickgate.Run("out")
    assert (run.error.kind, run.error.date_id, run.error.time_id) == ("exception", 101, 3)
    assert run.record.latency.max < 1.5


def test_ctrl_c_at_the_prompt_in_fit_leaves_the_terminal_usable(train_path):
    model = write_predictor(top="import readline\ndef fit(history): 1 / 0")
    with terminal("run", model, "--data", train_path, "--days", "103:", "--pdb") as shell:
        shell.expect_exact("(Pdb)")
        shell.sendline("import time; time.sleep(0.5); print(len(history.collect_schema()) * 1001)")
        shell.expect_exact("92092")
        shell.expect_exact("(Pdb)")
        shell.sendintr()
        shell.expect("status 130")
        assert {"echo", "icanon"} <= set(shell.read().split())


def test_a_callables_debugger_reads_this_processs_input(train_path, monkeypatch, capsys):
    def predict(test, lags):
        rows = test.height
        raise KeyError(rows)

    monkeypatch.setattr("sys.stdin", io.StringIO("p f'{rows} rows here'\nq\n"))
    with pytest.raises(tickgate.PredictorError, match="KeyError: 4"):
        tickgate.run(predict, train_path, pdb=True)
    assert "4 rows here" in capsys.readouterr().out


def test_the_profile_blames_the_right_line_in_each_phase(train, train_path):
    square = np.ones((500, 500), dtype=int)  # multiplied by an operator, with no call to be seen

    class Model:
        def fit(self, history):
            time.sleep(0.2)

        def predict(self, test, lags):
            if lags is not None:
                self.product = square @ square
            else:
                time.sleep(0.02)
            return linear(test, lags)

    run = tickgate.run(Model, train_path, days="104:", profile=True)
    assert run.score == pytest.approx(linear_score(train.filter(train["date_id"] >= 104)))
    profile = tickgate.Run(run.folder).profile
    assert profile.calls == {"fit": 1, "first": 2, "rest": 22}
    hottest = {line.phase: line for line in reversed(profile.lines)}
    assert {phase: line.source for phase, line in hottest.items()} == {
        "fit": "time.sleep(0.2)",
        "first": "self.product = square @ square",
        "rest": "time.sleep(0.02)",
    }
    assert hottest["rest"].seconds > 22 * 0.018
    assert "square @ square" in run._repr_html_()


def test_a_run_that_hangs_prints_its_profile_too(train_path):
    model = write_predictor("while step == 2:\n    time.sleep(0.01)")
    done = cli("run", model, "--data", train_path, "--profile", "--timeout", 1)
    assert done.returncode == 1
    assert "model.py:9  time.sleep(0.01)" in done.stdout.partition("Other batches")[2]
