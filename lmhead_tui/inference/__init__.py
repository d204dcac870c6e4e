"""Load and run a whole model. No other package does, and `opening.py` is the way in."""
