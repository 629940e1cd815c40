"""The wire protocol: messages, frames as bytes, and the limits that both ends keep."""
