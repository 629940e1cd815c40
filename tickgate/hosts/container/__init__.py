"""A predictor in a container that has no network, and can write to none of this machine's files."""
