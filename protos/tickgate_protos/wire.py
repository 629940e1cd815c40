"""Names and limits that both ends of a connection agree on."""

SERVICE = "tickgate.v1.Predictor"
KAGGLE_SERVICE = "kaggle_evaluation_client.KaggleEvaluationService"
KAGGLE_ENDPOINT = "predict"
KAGGLE_PORT = 50051
# Kaggle's gateway recognises these two failures by their status text.
KAGGLE_EXCEPTION_PREFIX = "Exception calling application: "
KAGGLE_NO_ENDPOINT = "No listener for {} was registered"

MIB = 1 << 20
MAX_BATCH_ROWS = 500_000
MAX_BATCH_BYTES = 256 * MIB
MAX_REPLY_BYTES = 16 * MIB
# Room for the message around a frame of the largest size.
ENVELOPE_BYTES = MIB

# The server sends finished replies before it starts a batch, once the oldest has waited this long.
FLUSH_SECONDS = 0.02


def with_port(address: str) -> str:
    return address if ":" in address else f"{address}:{KAGGLE_PORT}"
