"""From findings to a decision to release: the summary, the queue and the gate."""
