"""Mend what an audit found, with no training, and prove it."""
