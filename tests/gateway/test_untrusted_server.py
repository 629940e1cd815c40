"""The gateway against servers of the tests' own, which say whatever they like."""

import contextlib
import io
import itertools
import random
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import polars as pl
import pyarrow as pa
import pytest

import tickgate
from support import linear, run_in_place
from tickgate.inputs.data import parse_data
from tickgate_core.calendar import Span
from tickgate_gateway.contract import Contract
from tickgate_gateway.replies import parquet_to_arrow
from tickgate_gateway.tally import Tally
from tickgate_protos.predictor_pb2 import Failure, Reply, Request, Response


def as_ipc(frame, compression=None):
    table, sink = frame.to_arrow(), io.BytesIO()
    with pa.ipc.new_stream(
        sink, table.schema, options=pa.ipc.IpcWriteOptions(compression=compression)
    ) as writer:
        writer.write_table(table)
    return sink.getvalue()


def good_frame(batch):
    return as_ipc(linear(pl.read_ipc_stream(batch.test), None))


def response(*frames, **fields):
    return Response(replies=[Reply(frame=frame, **fields) for frame in frames]).SerializeToString()


@contextlib.contextmanager
def fake_server(answer):
    """`answer(batch)` yields raw messages."""

    def stream(requests, context):
        next(requests)
        yield b""
        for request in requests:
            for batch in request.batches:
                yield from answer(batch)

    method = grpc.stream_stream_rpc_method_handler(stream, Request.FromString)
    routes = grpc.method_handlers_generic_handler("tickgate.v1.Predictor", {"Predict": method})
    server = grpc.server(ThreadPoolExecutor(2), [routes])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield f"127.0.0.1:{port}"
    finally:
        server.stop(0).wait()


def bomb():
    zeros = np.zeros(10_000_000)
    return as_ipc(pl.DataFrame({"row_id": zeros, "responder_6": zeros}), "zstd")


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (lambda batch: [b"\xff\xff\xff"], "not a valid message"),
        (lambda batch: [response(b"nonsense")], "not a valid Arrow frame"),
        (lambda batch: [response(b"")], "not a valid Arrow frame"),
        (lambda batch: [response(good_frame(batch)[:-40])], "not a valid Arrow frame"),
        (lambda batch: [response(bytes(20 << 20))], "past the limit of 16 MiB"),
        (lambda batch: [response(bomb())], "unpacks to more"),
        (lambda batch: itertools.repeat(b"", 100_000), "0 replies to 1 batches"),
        (lambda batch: [response(*[good_frame(batch)] * 2)], "2 replies to 1 batches"),
        (lambda batch: [response(good_frame(batch))] * 2, "not those of the batch"),
    ],
)
def test_a_hostile_reply_is_a_failed_run(answer, words, train_path):
    with fake_server(answer) as address, pytest.raises(tickgate.InvalidReplyError, match=words) as caught:
        tickgate.run(data=train_path, connect=address)
    assert caught.value.date_id == 100
    assert tickgate.Run(caught.value.run.folder).status == "failed"


def test_the_gateway_keeps_the_clock_and_names_the_kind_itself(train_path):
    def slow(batch):
        time.sleep(0.02)
        yield response(good_frame(batch), seconds=float("nan"))

    with fake_server(slow) as address:
        assert tickgate.run(data=train_path, days=100, connect=address).by_batch["seconds"].min() >= 0.02

    failure = Failure(kind="interrupted", message="x" * 1_000_000)
    with (
        fake_server(
            lambda batch: [Response(replies=[Reply(failure=failure)]).SerializeToString()]
        ) as address,
        pytest.raises(tickgate.PredictorError) as caught,
    ):
        tickgate.run(data=train_path, connect=address)
    assert caught.value.kind == "exception"
    assert len(caught.value.message.rpartition("\n")[0]) <= 20_000


@pytest.mark.parametrize("lockstep", [True, False])
def test_only_lock_step_sends_nothing_early(lockstep, train_path, monkeypatch):
    from tickgate_gateway.link import Link

    unanswered, peak = [], []
    send, receive = Link.send, Link.receive

    def sending(client, data):
        for batch in Request.FromString(data).batches:
            assert not (lockstep and unanswered), "a batch and its labels left before the last reply"
            unanswered.extend(batch.sizes or [0])
        peak.append(len(unanswered))
        send(client, data)

    def receiving(client, *deadline):
        received = receive(client, *deadline)
        del unanswered[: len(received.replies)]
        return received

    monkeypatch.setattr(Link, "send", sending)
    monkeypatch.setattr(Link, "receive", receiving)
    run_in_place(linear, train_path, lockstep=lockstep)
    assert max(peak) == (1 if lockstep else 6 * 12)


def mutate(data, chance):
    data = bytearray(data)
    for _ in range(chance.choice([1, 1, 2, 8])):
        at = chance.randrange(len(data))
        data[at : at + chance.choice([0, 1, 1, 1, 4, 8])] = chance.choice(
            [chance.randbytes(1), chance.randbytes(1), b"\xff\xff\xff\x7f", b"\xff" * 8, bytes(4), b""]
        )
    return bytes(data)


@pytest.mark.parametrize("form", [None, "lz4", "zstd", "parquet"])
def test_fuzzed_frames_are_refused_or_read_as_pyarrow_reads_them(form, train_path, tmp_path):
    block = next(parse_data(train_path).open(tickgate.JANE_STREET, Span(), tmp_path).blocks())
    reply, chance, refused = linear(block.batch(0), None), random.Random(0), 0
    good = reply.to_pandas().to_parquet(index=False) if form == "parquet" else as_ipc(reply, form)
    contract, tally = Contract(block.task), Tally(block)

    def accept(data):
        contract.read(tally, 0, Reply(frame=data))
        tally.seconds[:] = [0]
        contract.check_values(tally, 0)
        return tally.values[: tally.rows, 0]

    for _ in range(1500):
        accept(as_ipc(reply))  # so that reading in place is fuzzed too
        data = mutate(good, chance)
        try:
            data = parquet_to_arrow(data) if form == "parquet" else data
            values = accept(data)
        except tickgate.InvalidReplyError:
            refused += 1
        else:
            table = pa.ipc.open_stream(data).read_all()
            assert table["row_id"].to_pylist() == reply["row_id"].to_list()
            assert table["responder_6"].to_pylist() == values.tolist()
    assert 0 < refused < 1500


def test_fuzzed_messages_end_in_a_result(train_path):
    chance, outcomes = random.Random(0), set()
    with fake_server(lambda batch: [mutate(response(good_frame(batch)), chance)]) as address:
        for _ in range(25):
            try:
                outcomes.add(tickgate.run(data=train_path, days=100, connect=address).status)
            except tickgate.PredictorError as error:
                outcomes.add(tickgate.Run(error.run.folder).status)
    assert "failed" in outcomes
