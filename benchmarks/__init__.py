"""Measurements of speed, memory and accuracy. Each module says how to run it."""
