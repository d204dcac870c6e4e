"""The plan of a repair, its trial, and the way to write it."""
