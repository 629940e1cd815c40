"""What the gateway and the server share: messages, the frame codec, the task and the errors."""
