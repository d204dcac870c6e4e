"""Training examples as the model sees them, from files or from a trainer's batches."""
