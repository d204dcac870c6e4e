"""Prove glitch tokens, by asking the model to repeat them."""
