"""A PEFT adapter, read on top of its base model."""
