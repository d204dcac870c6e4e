"""One vector's clusters."""
