"""The plan of a repair, its proof, and the way to write it."""
