"""Verify glitch tokens, by testing whether the model can repeat them."""
