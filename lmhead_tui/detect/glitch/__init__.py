"""Ranks tokens by how untrained their rows look, from the weights alone."""
