"""Which tensor was read, with the model's figures."""
