"""What the gateway and the server share: messages, the frame codec, the task and the errors."""

import os

# gRPC logs ordinary disconnections on standard error. We report the ones that matter ourselves.
os.environ.setdefault("GRPC_VERBOSITY", "NONE")
