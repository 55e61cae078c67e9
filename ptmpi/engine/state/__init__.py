"""What lives for the run, the round and the step."""
