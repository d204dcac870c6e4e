"""The whole vocabulary."""
