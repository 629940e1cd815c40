"""From data to batches, through a call and the contract, to a score in a run folder."""
