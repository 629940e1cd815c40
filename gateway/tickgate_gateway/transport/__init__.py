"""Requests and replies over gRPC: our stream, or Kaggle's unary method."""
