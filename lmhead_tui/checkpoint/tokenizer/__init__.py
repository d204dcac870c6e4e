"""The tokenizer that goes with a checkpoint."""
