"""What a model was trained on, estimated from the text that it writes unprompted."""
