import io
from pathlib import Path

import grpc
import polars as pl
import pyarrow as pa
import pytest

import tickgate
from support import (
    PATIENCE,
    TICKGATE,
    background,
    cli,
    cli_json,
    linear_score,
    serving,
    wait_for,
    write_predictor,
)

SEND = "/kaggle_evaluation_client.KaggleEvaluationService/Send"


def test_a_server_serves_one_run_and_refuses_a_second(train, train_path):
    with serving(write_predictor()) as address:
        assert cli_json("run", "--connect", address, "--data", train_path)["score"] == pytest.approx(
            linear_score(train)
        )
        error = cli_json("run", "--connect", address, "--data", train_path, status=2)["error"]
    assert error["kind"] == "refused"
    assert "seen those labels" in error["message"]


def test_health_and_refusals_do_not_wait_behind_predict(train_path):
    with (
        serving(write_predictor("open('busy', 'w').close(); time.sleep(1000)")) as address,
        background(*TICKGATE, "run", "--connect", address, "--data", train_path),
        grpc.insecure_channel(address) as channel,
    ):
        wait_for(Path("busy").exists)
        answer = channel.unary_unary("/grpc.health.v1.Health/Check")(b"", timeout=PATIENCE)
        assert answer == bytes([1 << 3, 1])  # field 1, the status, is 1: SERVING
        with pytest.raises(tickgate.UsageError, match="already served"):
            tickgate.run(data=train_path, connect=address)


def test_a_predictor_that_holds_the_interpreter_lock_is_not_taken_for_a_lost_connection(train_path):
    with serving(write_predictor("if step == 3: ctypes.PyDLL(None).sleep(10)")) as address:
        assert tickgate.run(data=train_path, days=100, connect=address).batches == 12


@pytest.mark.parametrize("address", ["127.0.0.1:0", "unix:socket"])
def test_an_address_in_use_is_not_shared(address):
    with serving(address=address) as bound:
        done = cli("serve", "--address", bound)
    assert done.returncode == 2
    assert bound in done.stderr


def field(number, payload):
    """A length-delimited protobuf field, written by hand so that our own stubs prove nothing."""
    size, length = len(payload), b""
    while size > 127:
        length, size = length + bytes([size & 127 | 128]), size >> 7
    return bytes([number << 3 | 2]) + length + bytes([size]) + payload


def kaggle_call(test, name=b"predict"):
    table, sink = test.to_arrow(), io.BytesIO()
    with pa.ipc.new_stream(sink, table.schema, options=pa.ipc.IpcWriteOptions(compression="lz4")) as writer:
        writer.write_table(table)
    return field(1, name) + field(2, field(10, sink.getvalue())) + field(2, b"\x28\x01")


def test_kaggles_wire_format(train):
    test = train.with_row_index("row_id").filter(date_id=100, time_id=0)
    model = write_predictor("assert lags is None\nif step: raise ValueError('é' * 50_000)")
    with serving(model) as address, grpc.insecure_channel(address) as channel:
        send = channel.unary_unary(SEND)
        answer = send(kaggle_call(test))
        stream = answer[answer.index(b"\xff\xff\xff\xff") :]
        assert answer == field(1, field(10, stream))
        assert (
            pa.ipc.open_stream(stream).read_all()["responder_6"].to_pylist()
            == (-0.03 * test["feature_06"]).to_list()
        )

        for call, words in [
            (kaggle_call(test.with_columns(pl.col("time_id") + 1)), "predict raised"),
            (kaggle_call(test, b"other"), "No listener for other was registered"),
        ]:
            with pytest.raises(grpc.RpcError) as caught:
                send(call)
            assert caught.value.details().startswith(f"Exception calling application: {words}")

        with (
            grpc.insecure_channel(address, [("grpc.use_local_subchannel_pool", 1)]) as second,
            pytest.raises(grpc.RpcError, match="already served"),
        ):
            second.unary_unary(SEND)(kaggle_call(test))
