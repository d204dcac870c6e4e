"""Faults, and sound edits that look like faults, to apply to any model. The tests use them too."""
