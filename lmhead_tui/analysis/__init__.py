"""The run from a checkpoint to a cached analysis."""
