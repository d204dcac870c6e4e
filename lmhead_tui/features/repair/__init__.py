"""Mend what an audit found, with no training, and try each step on the model first."""
