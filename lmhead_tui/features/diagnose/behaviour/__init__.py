"""Run the model, and keep what it did, for the rules that ask whether it works."""
