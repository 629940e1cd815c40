"""The places where a predictor can run: a thread, a process or a container."""
