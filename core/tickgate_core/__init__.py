"""What the gateway and the server share: the errors, the task, competitions, metrics and the run record."""
