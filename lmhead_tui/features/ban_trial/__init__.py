"""Generate with and without a ban list, to see what it does and that the model still stops."""
