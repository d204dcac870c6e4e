"""Load a whole model, for the features that run it."""
